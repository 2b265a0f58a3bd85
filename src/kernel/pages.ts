import type { Event } from './events.js';
import type { EventRow, SessionRow, Store } from './store.js';

const PAGE_EVENTS = 1000;
/** What an event costs to read beyond its data. */
export const EVENT_CHARS = 64;

export function parseEvent({ seq, type, time, data }: EventRow): Event {
  return { seq, type, time, data: JSON.parse(data) };
}

/** Every event from `after + 1` to `session.seq`, a page at a time. */
export function readEvents(store: Store, session: SessionRow, after: number): AsyncGenerator<Event[]> {
  return inPages(session, after, async (seq, limit) => (await store.readParsed(session, seq, limit)).events);
}

/** As `readEvents`, in the form in which they are stored. */
export function readRows(store: Store, session: SessionRow, after: number): AsyncGenerator<EventRow[]> {
  return inPages(session, after, (seq, limit) => store.read(session, seq, limit));
}

export async function* inPages<Item extends { seq: number }>(
  session: SessionRow,
  after: number,
  read: (after: number, limit: number) => Promise<Item[]>,
): AsyncGenerator<Item[]> {
  for (let seq = after; seq < session.seq; ) {
    const page = await read(seq, Math.min(PAGE_EVENTS, session.seq - seq));
    const last = page.at(-1);
    if (!last) return; // Deleted meanwhile.
    seq = last.seq;
    yield page;
  }
}
