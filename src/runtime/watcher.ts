import type { Clock } from '../kernel/clock.js';
import { isPerdureError, PerdureError } from '../kernel/errors.js';
import type { Hint, Store } from '../kernel/store.js';

// Hints make things prompt. This is how late a timer, or a change whose hint was lost, can be noticed.
export const POLL_MS = 100;

/** A reader waits for a log to grow past the last event that it has. Others wait for a session, and its tree, to rest. */
export type Interest = { uid: string; after: number } | { uid: string; root: string };

interface Waiter {
  interest: Interest;
  wake(error?: unknown): void;
}

/** Wakes this process's readers when a session changes. However many they are, they share one poll. */
export class Watcher {
  readonly #store: Store;
  readonly #waiters = new Map<string, Set<Waiter>>();
  readonly #stopHints: () => void;
  #stopPoll: () => void = () => {};
  #sweeping: 'no' | 'yes' | 'again' = 'no';
  #closed = false;

  constructor(store: Store, clock: Clock) {
    this.#store = store;
    this.#stopHints = store.onHint((hint) => this.#onHint(hint));
    const poll = (): void => {
      this.#onHint({ due: false });
      this.#stopPoll = clock.timer(POLL_MS, poll);
    };
    poll();
  }

  /** Calls `look` until it finds something, again each time that what is waited for may have happened. */
  async until<Found>(
    interest: Interest,
    signal: AbortSignal | undefined,
    look: () => Promise<Found | undefined>,
  ): Promise<Found> {
    const uid = 'root' in interest ? interest.root : interest.uid;
    let wake: (error?: unknown) => void = () => {};
    const waiter: Waiter = { interest, wake: (error) => wake(error) };
    const abort = (): void => wake();
    const waiters = this.#waiters.get(uid) ?? new Set();
    this.#waiters.set(uid, waiters.add(waiter));
    signal?.addEventListener('abort', abort);
    try {
      for (;;) {
        signal?.throwIfAborted();
        if (this.#closed)
          throw new PerdureError(
            'closed',
            'The runtime was closed. The session is stored, and goes on under the next one.',
          );
        // Listening starts before looking, so that a change in between is not missed.
        const woken = new Promise((resolve) => {
          wake = resolve;
        });
        const found = await look();
        if (found !== undefined) return found;
        const error = await woken;
        if (error) throw error;
      }
    } finally {
      signal?.removeEventListener('abort', abort);
      waiters.delete(waiter);
      if (waiters.size === 0) this.#waiters.delete(uid);
    }
  }

  /** Fails those who wait for a tree to rest, or for any tree, since it cannot. */
  fail(error: unknown, root?: string): void {
    this.#wakeResting(root === undefined ? this.#waiters.keys() : [root], error);
  }

  close(): void {
    this.#closed = true;
    this.#stopHints();
    this.#stopPoll();
    for (const waiters of this.#waiters.values()) for (const waiter of waiters) waiter.wake();
  }

  #onHint({ grown, rested }: Hint): void {
    this.#wakeResting(rested ?? []);
    for (const uid of grown ?? [])
      for (const { interest, wake } of this.#waiters.get(uid) ?? []) if ('after' in interest) wake();
    if (!grown || !rested) void this.#sweep();
  }

  #wakeResting(roots: Iterable<string>, error?: unknown): void {
    for (const root of roots)
      for (const { interest, wake } of this.#waiters.get(root) ?? []) if ('root' in interest) wake(error);
  }

  /** Finds out with one query which waiters have reason to look. */
  async #sweep(): Promise<void> {
    if (this.#sweeping !== 'no') {
      this.#sweeping = 'again';
      return;
    }
    const waiters = [...this.#waiters.values()].flatMap((each) => [...each]);
    if (waiters.length === 0) return;
    this.#sweeping = 'yes';
    try {
      const pulses = await this.#store.pulse([...new Set(waiters.map(({ interest }) => interest.uid))]);
      const byUid = new Map(pulses.map((pulse) => [pulse.uid, pulse]));
      for (const { interest, wake } of waiters) {
        const pulse = byUid.get(interest.uid);
        // One whose session was deleted is woken too, to find that out.
        if (!pulse || ('after' in interest ? pulse.seq > interest.after : pulse.status !== 'running')) wake();
      }
    } catch (error) {
      // If the store is away, the next poll asks again. Any other failure each waiter will meet when it looks.
      if (!isPerdureError(error, 'store_unavailable')) for (const { wake } of waiters) wake();
    }
    this.#finishSweep();
  }

  #finishSweep(): void {
    const again = this.#sweeping === 'again';
    this.#sweeping = 'no';
    if (again && !this.#closed) void this.#sweep();
  }
}
