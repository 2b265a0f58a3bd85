/** What a form holds, by the names of its fields. A blank field is undefined. */
export type Values = Record<string, string | undefined>;

export function valuesOf(form: HTMLFormElement): Values {
  return Object.fromEntries(
    [...new FormData(form)].filter(([, value]) => String(value).trim()).map(([name, value]) => [name, String(value)]),
  );
}

export function parseJson(label: string, text = ''): unknown {
  try {
    return JSON.parse(text);
  } catch (cause) {
    throw new Error(`${label} must be JSON. ${cause instanceof Error ? cause.message : ''}`, { cause });
  }
}

export function parseNumber(text: string | undefined): number | undefined {
  return text === undefined ? undefined : Number(text);
}

export function parseList(text: string | undefined): string[] | undefined {
  return text?.split(',').flatMap((part) => part.trim() || []);
}
