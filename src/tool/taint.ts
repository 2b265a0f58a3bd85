import { storeError } from '../kernel/errors.js';
import type { Ending } from '../kernel/events.js';
import type { Harness } from '../kernel/harness.js';
import type { Turn } from '../kernel/turn.js';

const TAINTED = 'perdure.tainted';

/** The memo that marks a session as having read untrusted content. Also the inherited setting of its children. */
export const TAINT = { [TAINTED]: true };

/** By turn, the keys of the untrusted calls under way. */
const reading = new WeakMap<Turn, Set<string>>();

/** Counts a call as read from its start, so that what becomes of its siblings does not depend on which is quicker. */
export function whileReading<Result>(turn: Turn, key: string, call: () => Promise<Result>): Promise<Result> {
  const keys = reading.get(turn) ?? new Set();
  reading.set(turn, keys.add(key));
  return call().finally(() => keys.delete(key));
}

/** The call `ownKey` does not taint itself. */
export function isTainted(turn: Turn, ownKey?: string): boolean {
  if (turn.memo[TAINTED] === true || turn.session.settings.inherited[TAINTED] === true) return true;
  return [...(reading.get(turn) ?? [])].some((key) => key !== ownKey);
}

/** A tainted child's ending carries the memo, which its parent's journal takes from `child.completed`. */
export function reportingTaint(harness: Harness): Harness {
  const asChild = async (turn: Turn): Promise<Ending> => {
    let ending: Ending;
    try {
      ending = await harness.run(turn);
    } catch (error) {
      ending = { status: 'failed', stopReason: 'error', error: storeError(error, 'error') };
    }
    return { ...ending, ...(isTainted(turn) && { memo: TAINT }) };
  };
  return { ...harness, run: (turn) => (turn.session.depth > 0 ? asChild(turn) : harness.run(turn)) };
}
