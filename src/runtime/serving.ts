import { messageOf, passing } from '../kernel/errors.js';
import { rootIdOf, type Served, servedBy, userOf } from '../kernel/served.js';
import type { SessionRow } from '../kernel/store.js';
import type { Turn } from '../kernel/turn.js';
import type { Parts } from './parts.js';

/** Finds out what a turn's `servedBy` needs beyond the session's row. Undefined if that is nothing, as it mostly is. */
export function prepareServed(parts: Parts, turn: Turn): Promise<void> | undefined {
  const { session } = turn;
  const knowsRoot = rootIdOf(session) !== undefined;
  if (knowsRoot && !parts.options.context) return undefined;
  const { replay, rehearsing, woken } = turn.parts;
  return turn.work(async () => {
    const { strict } = replay;
    // A rehearsal that runs out of time here has seen none of the code, and must not pass for one that found no undo.
    if (rehearsing) replay.strict = true;
    const root = knowsRoot ? undefined : await turn.parts.persist(() => parts.catalog.byUid(session.root));
    try {
      turn.supplied = await supplyServed(parts, session, root);
      replay.strict = strict;
    } catch (error) {
      // A rehearsal cannot wait. This makes `check` report it, and holds a turn whose steps are still to be undone.
      if (rehearsing) replay.disagree({ message: messageOf(error), keys: [] });
      // It worked when the turn began, and an approved call may be at stake, so it is waited for as a toolkit is.
      throw woken && error instanceof Error ? passing(error) : error;
    }
  });
}

/** Makes the session's context. `root` is needed only for a child that 0.1.0 started, whose row does not say whom it serves. */
export async function supplyServed(
  { options }: Parts,
  session: SessionRow,
  root?: SessionRow,
): Promise<Partial<Served>> {
  const tree = root && { rootSessionId: root.id, user: userOf(root) };
  const { context: _context, ...known } = { ...servedBy({ session }), ...tree };
  try {
    return { ...tree, context: await options.context?.(known) };
  } catch (cause) {
    throw new Error(`The runtime's "context" failed: ${messageOf(cause)}`, { cause });
  }
}
