import { storeError } from './errors.js';
import type { Ending } from './events.js';
import type { Scope } from './scope.js';

/** Resolves to the ending that `run` gives or throws, once the replay allows the turn to end. */
export async function runToEnd(scope: Scope, run: () => Promise<Ending>): Promise<Ending> {
  let ending: Ending & { cause?: string };
  try {
    ending = await run();
  } catch (error) {
    ending = { status: 'failed', stopReason: 'error', error: storeError(error, 'error') };
    if (error instanceof Error && error.cause instanceof Error) ending.cause = error.cause.message;
  }
  const stalled = scope.replay.beforeEnd(ending.error ? `fails ("${ending.error.message}")` : 'ends the turn');
  if (stalled) await stalled;
  return ending;
}
