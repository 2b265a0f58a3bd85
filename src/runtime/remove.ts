import { type Duration, toMs } from '../kernel/duration.js';
import { PerdureError } from '../kernel/errors.js';
import type { SessionRow } from '../kernel/store.js';
import { sweepContents } from '../store/contents/sweep.js';
import { removeTree } from '../store/sessions/removal.js';
import { rootsOf } from '../store/sessions/trees.js';
import { standingId } from '../team/standing.js';
import { invalid } from './accept.js';
import { isNotifier } from './notify.js';
import type { Parts } from './parts.js';

export interface PruneOptions {
  /** How long a session and all of its children must have been unchanged. */
  olderThan: Duration;
  /** Lists what would go, and removes nothing. */
  dryRun?: boolean;
  /** Who is asking, for the audit. */
  by?: string;
}

export interface Removal {
  /** The ids of the sessions, children included. */
  removed: string[];
  /** From `prune`, if it freed workspace content that no session needs any more. */
  freedBytes?: number;
}

export async function removeSession(parts: Parts, session: SessionRow, force: boolean): Promise<Removal> {
  const { id, tenant, uid, root } = session;
  if (root !== uid) {
    const top = (await parts.catalog.byUid(root))?.id;
    throw invalid(`Session "${id}" is a child, and goes only with its whole tree. Remove "${top}" instead.`);
  }
  const tree = await removeTree(parts.store.database, tenant, root, (locked) => {
    const busy = force ? undefined : locked.find(isUnfinished);
    if (!busy) return true;
    const subject = busy.uid === uid ? 'it' : `its child "${busy.id}"`;
    const state = busy.status === 'running' || busy.status === 'waiting' ? busy.status : 'due to get a message';
    throw new PerdureError(
      'conflict',
      `Session "${id}" was not removed, because ${subject} is ${state}. Cancel it first, or use --force.`,
    );
  });
  if (tree.length === 0) throw new PerdureError('not_found', `There is no session "${id}".`);
  // Readers and those who wait find out now that it is gone.
  parts.store.announce({ due: false });
  return { removed: tree.map((each) => each.id) };
}

/** Each tree goes in a transaction of its own, so that running sessions are never held up for long. */
export async function pruneSessions(parts: Parts, tenant: string, options: PruneOptions): Promise<Removal> {
  const { store, catalog } = parts;
  const cutoff = Math.floor((await catalog.now()) - toMs(options.olderThan));
  const isStale = (tree: readonly SessionRow[]): boolean =>
    tree.every((session) => session.updatedAt <= cutoff && !isUnfinished(session) && !isSchedule(session));
  const removed: string[] = [];
  for await (const root of rootsOf(store.database, tenant, cutoff + 1)) {
    const seen = await catalog.tree(root);
    if (!isStale(seen)) continue;
    for (const { id } of options.dryRun ? seen : await removeTree(store.database, tenant, root, isStale))
      removed.push(id);
  }
  store.announce({ due: false });
  const freedBytes = options.dryRun ? 0 : await sweepContents(store.database, tenant);
  return freedBytes > 0 ? { removed, freedBytes } : { removed };
}

/** A notifier has nothing to tell once the rest of its tree has finished. */
function isUnfinished({ status, wakeAt, harness }: SessionRow): boolean {
  return !isNotifier(harness) && (status === 'running' || status === 'waiting' || wakeAt !== null);
}

/** A paused schedule looks finished, but without its session it would start again, unpaused. */
function isSchedule({ id, harness }: SessionRow): boolean {
  return id === standingId('schedule', harness);
}
