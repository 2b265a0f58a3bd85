import type { Liquid, LiquidOptions } from 'liquidjs';
import { messageOf, PerdureError } from '../kernel/errors.js';
import type { Fields } from '../kernel/events.js';

const MOST_CHARS = 1_000_000;

export const STRICT_LIQUID: LiquidOptions = {
  strictVariables: true,
  strictFilters: true,
  // So that `if` and `default` can ask whether a variable was given.
  lenientIf: true,
  ownPropertyOnly: true,
  timezoneOffset: 0,
  templates: {},
  renderLimit: 2000,
};

let loading: Promise<Liquid> | undefined;

function engine(): Promise<Liquid> {
  loading ??= import('liquidjs').then(({ Liquid }) => {
    const liquid = new Liquid({
      ...STRICT_LIQUID,
      parseLimit: MOST_CHARS,
      memoryLimit: 10 * MOST_CHARS,
    });
    // A version must hold all of its text, and whoever may edit a prompt must not be able to read the server's files.
    for (const tag of ['include', 'render', 'layout']) delete liquid.tags[tag];
    return liquid;
  });
  return loading;
}

/** Checks a template, and returns the names that it reads. */
export async function variablesOf(subject: string, template: string): Promise<string[]> {
  if (template.trim() === '') throw new PerdureError('invalid_input', `${subject} is empty. Write its text.`);
  if (template.includes('\0')) throw new PerdureError('invalid_input', `${subject} is not text. Save it as UTF-8.`);
  const liquid = await engine();
  try {
    return liquid.globalVariablesSync(liquid.parse(template), { partials: false });
  } catch (error) {
    throw new PerdureError(
      'invalid_input',
      `${subject} is not a valid Liquid template: ${messageOf(error)}. It cannot include files, and literal braces go between {% raw %} and {% endraw %}.`,
    );
  }
}

export async function renderTemplate(subject: string, template: string, variables: Fields): Promise<string> {
  const liquid = await engine();
  try {
    // All at once, so that other sessions' work is not counted against the limit on its time.
    const text = String(liquid.parseAndRenderSync(template, { ...variables }));
    if (text.length > MOST_CHARS) throw new Error(`it comes to more than ${MOST_CHARS} characters`);
    return text;
  } catch (error) {
    const given = Object.keys(variables).join(', ') || 'none';
    throw new PerdureError(
      'invalid_config',
      `${subject} cannot be rendered: ${messageOf(error)}. Its "variables" are: ${given}.`,
    );
  }
}

/** A file's text, without what editors differ in, so that it is one version on every machine. */
export function fileTemplate(text: string): string {
  return text.replace(/\r\n?/g, '\n').trimEnd();
}
