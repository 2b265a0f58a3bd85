import { messageOf, passing } from '../kernel/errors.js';
import { rootIdOf, servedBy, userOf } from '../kernel/served.js';
import type { Turn } from '../kernel/turn.js';
import type { Parts } from './parts.js';

/** Finds out what a turn's `servedBy` needs beyond the session's row. Undefined if that is nothing, as it mostly is. */
export function prepareServed({ options, catalog }: Parts, turn: Turn): Promise<void> | undefined {
  const { session } = turn;
  const knowsRoot = rootIdOf(session) !== undefined;
  if (knowsRoot && !options.context) return undefined;
  return turn.work(async () => {
    const root = knowsRoot ? undefined : await turn.parts.persist(() => catalog.byUid(session.root));
    const tree = root && { rootSessionId: root.id, user: userOf(root) };
    const { context: _context, ...known } = { ...servedBy(turn), ...tree };
    try {
      turn.supplied = { ...tree, context: await options.context?.(known) };
    } catch (cause) {
      const error = new Error(`The runtime's "context" failed: ${messageOf(cause)}`, { cause });
      // It worked when the turn began, and an approved call may be at stake, so it is waited for as a toolkit is.
      throw turn.parts.woken ? passing(error) : error;
    }
  });
}
