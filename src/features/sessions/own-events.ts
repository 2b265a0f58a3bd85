import type { Event } from '../../kernel/events.js';
import { parseEvent } from '../../kernel/pages.js';
import type { SessionRow } from '../../kernel/store.js';
import type { Parts } from '../../runtime/parts.js';

const PAGE_EVENTS = 100;

/** The events that a session wrote itself, so none that a fork inherits. */
export async function* ownEvents({ store }: Parts, session: SessionRow): AsyncGenerator<Event> {
  for (let after = session.lineage.at(-1)?.seq ?? 0; after < session.seq; after += PAGE_EVENTS)
    for (const row of await store.read(session, after, Math.min(PAGE_EVENTS, session.seq - after)))
      yield parseEvent(row);
}

/** A session with all of its descendants. */
export async function subtreeOf({ catalog }: Parts, top: SessionRow): Promise<SessionRow[]> {
  const tree = (await catalog.tree(top.root)).sort((a, b) => a.depth - b.depth);
  const inside = new Set<string | null>([top.uid]);
  for (const { uid, parent } of tree) if (inside.has(parent)) inside.add(uid);
  return tree.filter(({ uid }) => inside.has(uid));
}
