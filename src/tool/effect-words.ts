// What models and people are told when a call's key is taken, or its budget has no room.
import type { Cap, Marks, Taker, Verdict } from '../kernel/effects.js';
import { sameJson } from '../kernel/json.js';
import type { Question } from '../kernel/request.js';
import { type Instead, refuse } from './instead.js';

export type Taken = Extract<Verdict, { first: Taker }>;

const QUOTED_CHARS = 1000;

/** A session with no user counts as another user's too, since it may be anyone's. */
export function isSameUser(first: Taker, call: Taker): boolean {
  return first.user === call.user;
}

/** The outcome of a call whose key is done. */
export function reuse({ once: key, spends }: Marks, { first, spent, outcome = {} }: Taken, call: Taker): Instead {
  const done = `This call did not run, because "${key}" has already been done.`;
  if (!isSameUser(first, call))
    return { instead: { result: undefined, settledBy: 'once', more: { reused: { key }, note: done } } };
  const { result, ...form } = outcome;
  // A step has no arguments, and an outcome that came late does not say what they were.
  const known = first.args !== null && !sameJson(first.args, {});
  const differs = known
    ? first.tool !== call.tool || !sameJson(first.args, call.args)
    : spent && !sameJson(spent, spends);
  const args = JSON.stringify(known ? first.args : (spent ?? {}));
  const quoted = args.length > QUOTED_CHARS ? `${args.slice(0, QUOTED_CHARS)}…` : args;
  const note = [
    done,
    differs && `The arguments differ: the earlier call was ${first.tool} with ${quoted}, and only that took effect.`,
    (result ?? null) === null ? 'No result of the earlier call is known.' : 'This is the result of the earlier call:',
  ];
  const reused = { key, sessionId: first.sessionId, ...(differs && { differs }) };
  return { instead: { result, settledBy: 'once', more: { ...form, reused, note: note.filter(Boolean).join(' ') } } };
}

export function aboutOrphan(key: string, { first, ticket }: Taken, call: Taker): Question {
  const known = isSameUser(first, call);
  const earlier = known ? `A call of "${first.tool}" in session "${first.sessionId}"` : "Another user's call";
  return {
    kind: 'in_doubt',
    tool: call.tool,
    args: known ? first.args : null,
    message: `${earlier} has the key "${key}". It was cut off and may have run. If it did, answer "done". If it did not, answer "failed", and this session's call will run.`,
    more: { noted: ticket },
  };
}

export function aboutCap(
  { budget, cap, spent, reserved, needed, resetsAt }: Cap,
  { tool }: Taker,
  now: number,
): Question {
  const held = reserved > 0 ? `, and calls that are under way or in doubt hold ${reserved} more` : '';
  // A new period would not help a call that is larger than the cap.
  const renews = resetsAt !== undefined && needed <= cap;
  const prospect = renews ? ' It is tried again when the budget starts afresh.' : '';
  return {
    kind: 'budget',
    tool,
    args: { budget, unit: 'units', cap, spent, reserved, needed },
    message: `Budget "${budget}" has used ${spent} of ${cap} units${held}. This call of "${tool}" needs ${needed}.${needed > cap ? ' That is more than the whole cap, so it can run only if the cap is raised.' : prospect}`,
    expiry: renews ? { ms: resetsAt - now, answer: { decision: 'retry', reason: 'A new period began.' } } : undefined,
  };
}

export function noBudget(budget: string, { tool }: Taker): Instead {
  return refuse(
    'budget',
    `"${tool}" did not run: it spends from the budget "${budget}", whose units have not been set. An operator can set them with: perdure budget set ${budget} --units N`,
  );
}
