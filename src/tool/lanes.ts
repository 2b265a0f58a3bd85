import type { Turn } from '../kernel/turn.js';

const lanes = new WeakMap<Turn, Map<string, Promise<unknown>>>();

/**
 * Tools that share state, such as a workspace, share a lane. `run` is given the end of the turn's earlier calls in its
 * lane, and waits for that before its intent: so it sees their memos, and is not in doubt if a crash comes first.
 */
export function inLane<Result>(
  turn: Turn,
  lane: string | undefined,
  run: (earlier?: Promise<unknown>) => Promise<Result>,
): Promise<Result> {
  if (lane === undefined) return run();
  const ends = lanes.get(turn) ?? new Map<string, Promise<unknown>>();
  const earlier = ends.get(lane);
  const running = run(earlier);
  lanes.set(turn, ends.set(lane, Promise.allSettled([earlier, running])));
  return running;
}
