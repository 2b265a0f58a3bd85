import { PerdureError, reviveError, storeError } from '../kernel/errors.js';
import type { ChildResult } from '../kernel/events.js';
import type { Outcome } from '../kernel/step.js';

/** A call's result, or its error thrown. Either is a copy of what the log holds, so it is the same live and replayed. */
export function resultOf<Result>({ result, error }: Outcome): Result {
  if (error) throw reviveError(error);
  return JSON.parse(JSON.stringify({ result })).result;
}

/** A child's output. Throws unless the child completed. */
export function outputOf<Output>({ status, stopReason, output, error, sessionId }: ChildResult, agent: string): Output {
  if (status === 'completed') return resultOf({ result: output });
  const ending = { stopped: `stopped (${stopReason})`, failed: 'failed', cancelled: 'was cancelled' }[status];
  throw new PerdureError(
    'child_failed',
    `"${agent}" (session ${sessionId}) ${ending}${error ? `: ${error.message}` : '.'}`,
  );
}

/** A child's ending as the outcome of the call that started it. */
export function childOutcome(result: ChildResult, agent: string): Outcome {
  try {
    return { result: outputOf(result, agent) };
  } catch (error) {
    return { error: storeError(error, 'child_failed') };
  }
}
