// Templates over a call's arguments.
import { messageOf } from '../../kernel/errors.js';
import { isRecord } from '../../kernel/json.js';
import { strictLiquid } from './liquid.js';

/** The names that lead from the arguments to a value. */
export type ArgumentPath = readonly (string | number)[];

const SURE_DIGITS = 15;

/** The arguments that a template reads. Throws if it is not valid. */
export async function argumentsIn(template: string): Promise<ArgumentPath[]> {
  const liquid = await strictLiquid();
  const paths = liquid.globalVariableSegmentsSync(liquid.parse(template), { partials: false });
  // What follows a name that is itself a variable, as in `prices[kind]`, is not known yet.
  return paths.map((path) => {
    const end = path.findIndex(Array.isArray);
    return (end < 0 ? path : path.slice(0, end)) as ArgumentPath;
  });
}

export async function renderText(template: string, args: unknown): Promise<string> {
  const liquid = await strictLiquid();
  try {
    return String(liquid.parseAndRenderSync(template, scopeOf(args)));
  } catch (error) {
    throw new Error(`"${template}" cannot be filled in from the arguments: ${causeOf(error)}.`);
  }
}

export async function renderAmount(template: string, args: unknown): Promise<number> {
  const text = (await renderText(template, args)).trim();
  // 19.99 times 100 comes to 1998.9999999999998.
  const amount = text.includes('.') ? Number(Number(text).toPrecision(SURE_DIGITS)) : Number(text);
  if (/^\d+(\.\d+)?$/.test(text) && Number.isSafeInteger(amount)) return amount;
  throw new Error(`"${template}" comes to "${text}", but an amount is a whole number of 0 or more, in plain digits.`);
}

/** Without the place in the template, which is short. */
export function causeOf(error: unknown): string {
  return messageOf(error)
    .replace(/, line:\d+, col:\d+$/, '')
    .replace(/^undefined variable: (.*)/, '"$1" is missing');
}

/** Liquid reads an object's `size` as the number of its keys, unless it has that key. */
function scopeOf(args: unknown): object {
  return JSON.parse(JSON.stringify(args ?? {}), (_key, value) =>
    isRecord(value) && !Object.hasOwn(value, 'size') ? Object.defineProperty(value, 'size', {}) : value,
  );
}
