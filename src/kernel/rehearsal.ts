import type { Harness } from './harness.js';
import { runToEnd } from './run.js';
import type { Scope } from './scope.js';
import { Turn } from './turn.js';

const LONGEST_MS = 30_000;

/**
 * Replays a turn in a passive scope, in which recorded outcomes are delivered and nothing starts. Resolves once no strand
 * can get any further. The scope's `replay` then has the verdict, and its `undos` the steps that can be undone.
 */
export async function rehearse<State>(scope: Scope<State>, harness: Harness<State>): Promise<void> {
  const { strands, replay, environment, writer } = scope;
  let stopTimer: (() => void) | undefined;
  await new Promise<void>((resolve) => {
    stopTimer = environment.clock.timer(LONGEST_MS, resolve);
    strands.onIdle = () => replay.givesGrace() || resolve();
    // What cannot start never settles, and that must count as being idle.
    strands.stall();
    const turn = new Turn(scope, writer.journal.open?.input ?? null);
    void runToEnd(scope, () => harness.run(turn));
  });
  stopTimer?.();
  scope.end('The rehearsal is over.');
}
