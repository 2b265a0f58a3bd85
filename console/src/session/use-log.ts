import type { Event, SessionState } from 'perdure/client';
import { useEffect, useEffectEvent, useState } from 'react';
import { client, reachable, visible } from '../data/connection';
import { useSignal } from '../data/signal';

const WINDOW_EVENTS = 300;
const BATCH_MS = 40;

type Source = Pick<SessionState, 'id' | 'createdAt'>;

export interface Log {
  /** Undefined until the first window has come. */
  events?: readonly Event[];
  error?: unknown;
  /** Whether the window reaches the end of the log, and grows with it. */
  live: boolean;
  hasEarlier: boolean;
  loadEarlier(): Promise<void>;
}

/** A window on a session's log: its tail, or the part around one event. Its cost does not grow with the log. */
export function useLog(state: SessionState, around = state.seq): Log {
  // The window stays on the session that it opened on, even if that is removed and its id reused.
  const [source] = useState<Source>(state);
  const [{ after, until, live }] = useState(() => windowOf(state.seq, around));
  const [from, setFrom] = useState(after);
  const [events, setEvents] = useState<readonly Event[]>();
  const [error, setError] = useState<unknown>();
  const online = useSignal(reachable);
  const opening = online && events === undefined;
  // A browser allows six connections to a host, so a hidden tab gives up its stream.
  const following = useSignal(visible) && online && live && !opening;
  const lastSeq = useEffectEvent(() => events?.at(-1)?.seq ?? after);

  useEffect(() => {
    if (opening) read(source, after, until).then((first) => setEvents((known) => known ?? first), setError);
  }, [source, after, until, opening]);
  useEffect(() => {
    if (!following) return;
    setError(undefined);
    const stop = new AbortController();
    follow(source, lastSeq(), stop.signal, (batch) => setEvents((known = []) => [...known, ...batch])).catch(setError);
    return () => stop.abort();
  }, [source, following]);

  async function loadEarlier(): Promise<void> {
    const start = Math.max(0, from - WINDOW_EVENTS);
    const earlier = await read(source, start, from);
    setEvents((known = []) => [...earlier, ...known]);
    setFrom(start);
  }
  return { events, error, live, hasEarlier: from > 0 && state.createdAt === source.createdAt, loadEarlier };
}

function windowOf(length: number, around: number): { after: number; until: number; live: boolean } {
  const until = Math.min(length, around + WINDOW_EVENTS / 2);
  return { after: Math.max(0, until - WINDOW_EVENTS), until, live: until === length };
}

async function read({ id, createdAt }: Source, after: number, until: number): Promise<Event[]> {
  const events: Event[] = [];
  for await (const event of client.session(id).events({ after, createdAt })) {
    if (event.seq <= until) events.push(event);
    if (event.seq >= until) break;
  }
  return events;
}

async function follow(
  { id, createdAt }: Source,
  after: number,
  signal: AbortSignal,
  add: (batch: Event[]) => void,
): Promise<void> {
  const batch: Event[] = [];
  for await (const event of client.session(id).events({ after, createdAt, follow: true, signal }))
    if (batch.push(event) === 1) setTimeout(() => signal.aborted || add(batch.splice(0)), BATCH_MS);
}
