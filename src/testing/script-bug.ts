import { messageOf, PerdureError } from '../kernel/errors.js';
import type { Event } from '../kernel/events.js';

const PREFIX = "The model's script failed";
const ASSERTED = `${PREFIX} an assertion`;
/** Errors go by name, since a test runner may give tests their own copies of the built-in classes. */
const BUG_NAME = /Assertion|^(Type|Reference|Range|Syntax|URI|\$?Zod)Error$/;
/** `fetch` reports a lost connection as a TypeError, so a script that acts one out may too. */
const LOST_CONNECTION = /^(fetch failed|failed to fetch|terminated|network error)$/i;

/** An error that ends the turn at once, with no retry and no fallback. */
export function scriptBug(problem: string, cause?: unknown, prefix = PREFIX): PerdureError {
  return new PerdureError('check_failed', `${prefix}: ${problem}`, { cause });
}

/** What the model throws, given what its script threw. All but a failed assertion or a bug is a provider's failure. */
export function asModelError(error: unknown): unknown {
  const { name, message, statusCode, matcherResult, stack } = Object(error);
  const asserted = matcherResult !== undefined || /Assertion/.test(name);
  const acted = statusCode !== undefined || LOST_CONNECTION.test(message);
  if (!asserted && (acted || !BUG_NAME.test(name))) return error;
  // The log keeps no stack, so the message says where.
  const frame = String(stack)
    .match(/^ +at .*:\d+:\d+\)?$/gm)
    ?.find((line) => !/node_modules|\bnode:/.test(line));
  const words = typeof message === 'string' ? message : messageOf(error);
  const problem = [asserted ? words : `${name}: ${words}`, frame].filter(Boolean).join('\n');
  return scriptBug(problem, error, asserted ? ASSERTED : PREFIX);
}

/** The first such error in a session's log, which also tells of those that ended its children. */
export function scriptBugIn(events: readonly Event[], prefix = PREFIX): string | undefined {
  return events.map(({ data }) => String(Object(data.error).message)).find((message) => message.startsWith(prefix));
}

export function failedAnAssertion(events: readonly Event[]): boolean {
  return scriptBugIn(events, ASSERTED) !== undefined;
}
