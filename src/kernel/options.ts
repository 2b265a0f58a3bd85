import { PerdureError } from './errors.js';
import { isRecord } from './json.js';
import { didYouMean } from './suggest.js';

/** Checks on the options of a definition. Types catch these mistakes too, but agent files are run without a type check. */
export function misconfigured(subject: string, problem: string): PerdureError {
  return new PerdureError('invalid_config', `${subject}: ${problem}`);
}

/** A misspelt option would be ignored in silence, and it may be the one that asks for approval. */
export function checkKeys(
  subject: string,
  options: unknown,
  known: readonly string[],
  refuse: typeof misconfigured = misconfigured,
): void {
  if (!isRecord(options)) throw refuse(subject, 'expected an object of options.');
  const unknown = Object.keys(options).find((key) => !known.includes(key));
  if (unknown === undefined) return;
  throw refuse(
    subject,
    `unknown option "${unknown}".${didYouMean(unknown, known) || ` Options: ${known.join(', ')}.`}`,
  );
}

/** The rule for tools' names that every provider accepts. Agents follow it too, since they can be tools. */
export function checkName(kind: string, name: unknown): void {
  if (typeof name === 'string' && /^[\w-]{1,64}$/.test(name)) return;
  throw misconfigured(
    `The ${kind} ${JSON.stringify(name) ?? 'without a name'}`,
    'a name is 1 to 64 letters, digits, "_" or "-".',
  );
}

export function checkAliases(subject: string, aliases: unknown): void {
  if (aliases === undefined) return;
  if (!Array.isArray(aliases))
    throw misconfigured(subject, `"aliases" must be a list of earlier names, as in ['refund'].`);
  for (const alias of aliases) checkName('alias', alias);
}

/** The keys that a verb had in earlier code. */
export function earlierKeys(subject: string, was: unknown): string[] | undefined {
  if (was === undefined) return undefined;
  const keys = [was].flat();
  if (keys.every((key): key is string => typeof key === 'string' && key !== '')) return keys;
  throw misconfigured(subject, '"was" must be its earlier key, or a list of them.');
}

export function checkChoice(subject: string, option: string, value: unknown, choices: readonly string[]): void {
  if (value === undefined || choices.some((choice) => choice === value)) return;
  throw misconfigured(subject, `"${option}" is ${JSON.stringify(value)}, but must be one of ${choices.join(', ')}.`);
}

export function checkPositive(subject: string, values: object): void {
  for (const [option, value] of Object.entries(values)) {
    if (value === undefined || (typeof value === 'number' && value > 0)) continue;
    throw misconfigured(subject, `"${option}" is ${String(value)}, but must be a number above 0.`);
  }
}
