// Under `once` or `spends`, a call that returns is done, and one that throws has failed for certain. Frameworks do not
// always speak that way: they return their errors, return in order to ask a person, and throw at a timeout.
import { isPerdureError, messageOf, PerdureError } from '../kernel/errors.js';
import { asText, isRecord, toJson } from '../kernel/json.js';
import type { Outcome } from '../kernel/step.js';
import { tryJson } from '../net/exact-json.js';
import type { ToolRule } from './tool-call.js';

/** Python's adapters raise it too. */
const NO_EFFECT = 'no_effect';

export function isCounted({ once, spends }: ToolRule): boolean {
  return once !== undefined || spends !== undefined;
}

/** Frees the call's key and units. The result goes in the message, where guardrails see it. */
export function noEffect(result: unknown): Error {
  return Object.assign(new Error(asText(toJson(result))), { code: NO_EFFECT });
}

/** Gives the adapter back the result that `noEffect` carried. */
export function withCarriedResult(outcome: Outcome): Outcome {
  const { error, ...rest } = outcome;
  if (error?.code !== NO_EFFECT) return outcome;
  const parsed = toJson(tryJson(error.message));
  return { ...rest, result: isRecord(parsed) ? parsed : error.message };
}

/** The doubt that a tool's error amounts to, if any. A timeout ends the waiting, and not the work. */
export function doubtIn(error: unknown): Error | undefined {
  if (isPerdureError(error, 'outcome_unknown')) return error;
  const timedOut = error instanceof Error && /Timeout/.test(`${error.name} ${error.constructor.name}`);
  return timedOut ? new PerdureError('outcome_unknown', messageOf(error)) : undefined;
}

/** Only its admission passes the gate, so the gate would never learn whether it was done. */
export function refuseOnce(): never {
  throw new Error(
    'This tool runs another agent, so it cannot have a key. Put "once" on that agent\'s own tools, and give this one a rule without it, or set "subAgent: false".',
  );
}
