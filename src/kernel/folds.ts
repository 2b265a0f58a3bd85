import { hash } from 'node:crypto';
import { type Event, TurnRetried } from './events.js';
import type { Harness } from './harness.js';
import { applyToJournal, applyVoid, type Entry, emptyJournal, type Journal } from './journal.js';
import { EVENT_CHARS, inPages } from './pages.js';
import type { SessionRow, Snapshot, Store } from './store.js';

const JOURNAL_VERSION = 2;
// Below this, reading the log is as quick as reading a snapshot.
const SMALLEST_BYTES = 64 * 1024;

interface SnapshotData<State> {
  journal?: Omit<Journal, 'entries' | 'detached'> & { entries: [string, Entry][]; detached: string[] };
  state: State;
}

/** The folds of one session's log, the kernel's and its harness's, and their snapshots. */
export class Folds<State> {
  readonly journal: Journal;
  readonly state: State;
  readonly #harness: Harness<State>;
  /** What a resume would have to read now. */
  #resumeBytes: number;
  #nextCheckBytes = SMALLEST_BYTES;
  /** A retry has made events void that were folded, so these folds are out of date. */
  #stale = false;

  private constructor(harness: Harness<State>, snapshot: string | undefined) {
    const { journal, state }: SnapshotData<State> = JSON.parse(
      snapshot ?? JSON.stringify({ state: harness.fold?.initial() }),
    );
    // Not a spread, which on Node 20 gives each journal a shape of its own, and so slows every look at one.
    this.journal = Object.assign(emptyJournal(), journal, {
      entries: new Map(journal?.entries),
      detached: new Set(journal?.detached),
    });
    this.state = state;
    this.#harness = harness;
    this.#resumeBytes = snapshot?.length ?? 0;
  }

  static async restore<State>(store: Store, session: SessionRow, harness: Harness<State>): Promise<Folds<State>> {
    // A short log is not worth the look-up.
    const snapshot = session.seq > 16 ? await store.snapshot(session) : undefined;
    const usable = snapshot?.version === versionOf(harness) && snapshot.seq <= session.seq && unseal(snapshot);
    const voids = new Set<number>();
    let folds = await new Folds(harness, usable || undefined).#read(store, session, usable ? snapshot.seq : 0, voids);
    // No fold can take an event back, so a log with a retry in it is folded again, without what that made void.
    while (folds.#stale) folds = await new Folds(harness, undefined).#read(store, session, 0, voids);
    return folds;
  }

  /** Adds to `voids` what the retries that it meets have made void. */
  async #read(store: Store, session: SessionRow, from: number, voids: Set<number>): Promise<this> {
    const read = async (after: number, limit: number): Promise<Event[]> => {
      const { events, chars } = await store.readParsed(session, after, limit);
      this.#resumeBytes += chars;
      return events;
    };
    for await (const events of inPages(session, from, read))
      for (const event of events) {
        if (TurnRetried.is(event) && event.data.voids.some((seq) => !voids.has(seq))) {
          for (const seq of event.data.voids) voids.add(seq);
          this.#stale = true;
        }
        if (this.#stale) continue;
        if (voids.size > 0 && voids.has(event.seq)) applyVoid(this.journal, event);
        else this.#fold(event);
      }
    this.#nextCheckBytes = Math.max(SMALLEST_BYTES, this.#resumeBytes * 1.5);
    return this;
  }

  get stale(): boolean {
    return this.#stale;
  }

  /** `chars` is the length of its data as it is stored. */
  apply(event: Event, chars: number): void {
    this.#fold(event);
    this.#resumeBytes += chars + EVENT_CHARS;
    this.#stale ||= TurnRetried.is(event);
  }

  #fold(event: Event): void {
    applyToJournal(this.journal, event, this.#harness.replays ?? true);
    this.#harness.fold?.apply(this.state, event);
  }

  /**
   * A snapshot, if it would at least halve what a resume must read. Finding that out costs as much as writing one, so
   * it is done only when the session is `leaving` its worker or the log has grown by half, which keeps the cost linear.
   */
  snapshot(seq: number, leaving: boolean): Snapshot | undefined {
    if (this.#stale || this.#resumeBytes < (leaving ? SMALLEST_BYTES : this.#nextCheckBytes)) return undefined;
    const { journal, state } = this;
    const content: SnapshotData<State> = {
      journal: { ...journal, entries: [...journal.entries], detached: [...journal.detached] },
      state,
    };
    const data = JSON.stringify(content);
    const worthwhile = data.length * 2 <= this.#resumeBytes;
    if (worthwhile) this.#resumeBytes = data.length;
    this.#nextCheckBytes = Math.max(SMALLEST_BYTES, data.length * 2, this.#resumeBytes * 1.5);
    return worthwhile ? { seq, version: versionOf(this.#harness), data: seal(seq, data) } : undefined;
  }
}

function versionOf({
  fold,
  replays = true,
}: Pick<Harness<never>, 'replays'> & { fold?: { version: number | string } }): string {
  return `${JOURNAL_VERSION}.${fold?.version ?? 'none'}.${replays ? 'replays' : 'folds'}`;
}

/** A snapshot starts with its checksum. It is only a cache, so a damaged one must cost nothing but time. */
function seal(seq: number, json: string): string {
  return `${hash('sha256', `${seq} ${json}`, 'base64url')} ${json}`;
}

function unseal({ seq, data }: Snapshot): string | undefined {
  const json = data.slice(data.indexOf(' ') + 1);
  return seal(seq, json) === data ? json : undefined;
}
