import { inspect } from 'node:util';
import type { Marks } from '../kernel/effects.js';
import { messageOf } from '../kernel/errors.js';
import { isRecord } from '../kernel/json.js';
import { servedBy } from '../kernel/served.js';
import type { Turn } from '../kernel/turn.js';
import { type Instead, refuse } from './instead.js';
import { isSimulated } from './simulation.js';
import type { Tool } from './tool.js';

const LONGEST_KEY_CHARS = 1000;
// Sums of several such amounts stay exact.
const MOST_UNITS = 1e15;

export function hasMarks(turn: Turn, tool: Tool): boolean {
  return (tool.once ?? tool.spends) !== undefined && !isSimulated(turn.session);
}

/** A call's key and amounts, by its tool's own functions. If either is in any way amiss, the call must not run. */
export async function marksFor(turn: Turn, key: string, tool: Tool, args: unknown): Promise<Marks | Instead> {
  const call = Object.assign(servedBy(turn), { turn, key });
  const marks: Marks = {};
  let rule = 'once';
  try {
    if (tool.once) marks.once = checkedKey(turn, await tool.once(args, call));
    rule = 'spends';
    if (tool.spends) marks.spends = checkedSpends(await tool.spends(args, call));
    return marks;
  } catch (error) {
    return refuse(`bad_${rule}`, `"${tool.name}" did not run, because its "${rule}" failed: ${messageOf(error)}`);
  }
}

function checkedKey(turn: Turn, key: unknown): string {
  if (typeof key !== 'string' || key.trim() === '')
    throw new Error(`It gave ${shown(key)}, but a key is text that is not empty, such as "refund:A-17".`);
  if (key.length > LONGEST_KEY_CHARS)
    throw new Error(`The key has ${key.length} characters, and the limit is ${LONGEST_KEY_CHARS}.`);
  const json = JSON.stringify(key);
  if (turn.parts.scrub(json) !== json) throw new Error('The key holds a secret, and keys are logged.');
  return key;
}

function checkedSpends(spends: unknown): Marks['spends'] {
  // A map or the like has no fields, and would pass as spending nothing.
  if (!isRecord(spends) || Object.prototype.toString.call(spends) !== '[object Object]')
    throw new Error(`It gave ${shown(spends)}, but must give an amount for each budget, as in { refunds: 1250 }.`);
  return Object.fromEntries(
    Object.entries(spends).map(([budget, amount]) => {
      if (budget.length > LONGEST_KEY_CHARS || budget.includes('\0') || !budget.isWellFormed())
        throw new Error(`${shown(budget)} is not the name of a budget.`);
      if (typeof amount === 'number' && Number.isInteger(amount) && amount >= 0 && amount <= MOST_UNITS)
        return [budget, amount + 0];
      throw new Error(
        `The amount for "${budget}" is ${shown(amount)}, but must be a whole number from 0 to ${MOST_UNITS}. Count money in its smallest unit, such as cents.`,
      );
    }),
  );
}

function shown(value: unknown): string {
  return inspect(value, { depth: 0, maxStringLength: 80, breakLength: Number.POSITIVE_INFINITY });
}
