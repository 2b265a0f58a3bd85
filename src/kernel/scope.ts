import { Abort } from './abort.js';
import { never } from './clock.js';
import type { Environment } from './environment.js';
import { PerdureError, type StoredError } from './errors.js';
import type { Event, NewEvent } from './events.js';
import type { Entry } from './journal.js';
import type { Lease } from './lease.js';
import type { Mailbox } from './mailbox.js';
import { Strands } from './strands.js';
import type { Writer } from './writer.js';

const CUT: StoredError = { code: 'cut', message: 'The worker stopped in the middle of this attempt.' };

/** One run of one turn on one worker: what its verbs share. Once it is fenced, they neither write nor return. */
export class Scope<State = unknown> {
  readonly environment: Environment;
  readonly lease: Lease;
  readonly writer: Writer<State>;
  readonly mailbox: Mailbox;
  readonly strands: Strands;
  readonly turn: number;
  /** Unsafe steps under way. A turn that ends by itself lets them finish, so that their outcomes are known. */
  readonly unsafe = new Set<Promise<unknown>>();
  readonly #usedKeys = new Set<string>();
  readonly #abortListeners = new Set<(reason: Error) => void>();
  readonly #abort = new Abort();

  constructor(environment: Environment, lease: Lease, writer: Writer<State>, mailbox: Mailbox, replays: boolean) {
    this.environment = environment;
    this.lease = lease;
    this.writer = writer;
    this.mailbox = mailbox;
    this.turn = writer.journal.turn;
    this.strands = new Strands(environment.clock, () => lease.now(), replays);
  }

  get signal(): AbortSignal {
    return this.#abort.signal;
  }

  entry(key: string): Entry | undefined {
    return this.writer.journal.entries.get(key);
  }

  useKey(key: string): void {
    if (this.#usedKeys.has(key)) {
      throw new PerdureError(
        'duplicate_key',
        `The key "${key}" was used twice in one turn. Give each step its own, such as "${key}-" plus the item's id.`,
      );
    }
    this.#usedKeys.add(key);
  }

  append(event: NewEvent): Event | undefined {
    return this.strands.fenced ? undefined : this.writer.append(event);
  }

  /** Appends the outcome of a step, and resolves to it in its turn. */
  async finish(outcome: NewEvent): Promise<Event> {
    const event = this.append(outcome);
    return event ? this.strands.deliverNew(event) : never();
  }

  /** Commits an intent. Resolves only if this worker may then act on it. */
  async intend(intent: NewEvent): Promise<void> {
    if (!this.append(intent)) return never();
    await this.writer.flush();
    if (this.lease.expired) await this.lease.confirm();
    if (this.strands.fenced) return never();
  }

  /** Records that the attempt in hand was cut off, if it has no end in the log. Its hold counts as spent. */
  noteCut(key: string): void {
    const entry = this.entry(key);
    if (!entry?.running || this.strands.fenced) return;
    const cost = this.environment.cutAttempt?.(entry);
    if (cost) this.writer.draft.settle.push({ key });
    this.append({ type: `${entry.kind}.failed`, data: { key, attempt: entry.attempts, error: CUT, ...cost } });
  }

  /** Lighter than a listener on `signal`, of which there would be one for each call. Returns the way to stop listening. */
  onAbort(listener: (reason: Error) => void): () => void {
    this.#abortListeners.add(listener);
    return () => this.#abortListeners.delete(listener);
  }

  /** Aborts the calls under way, which may still record what they have, and then fences the harness out. */
  end(why: string): void {
    if (this.strands.fenced) return;
    const reason = new DOMException(why, 'AbortError');
    this.strands.halt();
    for (const listener of this.#abortListeners) listener(reason);
    this.strands.fence();
    this.#abort.abort(reason);
  }
}
