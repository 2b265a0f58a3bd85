import type { Clock } from '../kernel/clock.js';
import { PerdureError } from '../kernel/errors.js';
import type { Hint, Store } from '../kernel/store.js';

interface Waiter {
  /** For a reader, the last event that it has. Undefined for one who waits for a tree to rest. */
  after: number | undefined;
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

  constructor(store: Store, clock: Clock, pollMs: number) {
    this.#store = store;
    this.#stopHints = store.onHint((hint) => this.#onHint(hint));
    const poll = (): void => {
      this.#onHint({ due: false });
      this.#stopPoll = clock.timer(pollMs, poll);
    };
    poll();
  }

  /**
   * Calls `look` until it finds something, again each time that the log of `uid` may have grown past `after`, or,
   * without `after`, each time that the tree of `uid` may have come to rest.
   */
  async until<Found>(
    uid: string,
    after: number | undefined,
    signal: AbortSignal | undefined,
    look: () => Promise<Found | undefined>,
  ): Promise<Found> {
    let wake: (error?: unknown) => void = () => {};
    const waiter: Waiter = { after, wake: (error) => wake(error) };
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
    this.#wakeResting(rested ?? this.#waiters.keys());
    if (!grown) void this.#sweep();
    for (const uid of grown ?? []) this.#wakeReaders(uid, Number.POSITIVE_INFINITY);
  }

  #wakeResting(roots: Iterable<string>, error?: unknown): void {
    for (const root of roots)
      for (const waiter of this.#waiters.get(root) ?? []) if (waiter.after === undefined) waiter.wake(error);
  }

  #wakeReaders(uid: string, seq: number): void {
    for (const waiter of this.#waiters.get(uid) ?? [])
      if (waiter.after !== undefined && waiter.after < seq) waiter.wake();
  }

  /** Finds out with one query which of the logs that are being read have grown. */
  async #sweep(): Promise<void> {
    if (this.#sweeping !== 'no') {
      this.#sweeping = 'again';
      return;
    }
    const uids = [...this.#waiters]
      .filter(([, waiters]) => [...waiters].some(({ after }) => after !== undefined))
      .map(([uid]) => uid);
    if (uids.length === 0) return;
    this.#sweeping = 'yes';
    // If the store is away, the next poll asks again.
    const pulses = await this.#store.pulse(uids).catch(() => undefined);
    const seqs = new Map(pulses?.map(({ uid, seq }) => [uid, seq]));
    // The reader of a deleted session is woken too, to find that out.
    if (pulses) for (const uid of uids) this.#wakeReaders(uid, seqs.get(uid) ?? Number.POSITIVE_INFINITY);
    this.#finishSweep();
  }

  #finishSweep(): void {
    const again = this.#sweeping === 'again';
    this.#sweeping = 'no';
    if (again && !this.#closed) void this.#sweep();
  }
}
