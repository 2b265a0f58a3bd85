import { Abort } from './abort.js';
import { never } from './clock.js';
import type { Undo } from './compensation.js';
import type { Environment } from './environment.js';
import { PerdureError, type StoredError } from './errors.js';
import type { Event, NewEvent } from './events.js';
import { type Entry, rootKey } from './journal.js';
import { canonical, type Json } from './json.js';
import type { Lease } from './lease.js';
import type { Mailbox } from './mailbox.js';
import { Replay } from './replay.js';
import { Strands } from './strands.js';
import type { Writer } from './writer.js';

const CUT: StoredError = { code: 'cut', message: 'The worker stopped in the middle of this attempt.' };

export interface ScopeOptions {
  replays: boolean;
  /** The turn was under way when this worker took the session. */
  woken?: boolean;
  /** Makes it a rehearsal: to `check` the code, or to learn how to `undo` the turn, for which new reads may run. */
  mode?: 'check' | 'undo';
}

/** One run of one turn on one worker: what its verbs share. Once it is fenced, they neither write nor return. */
export class Scope<State = unknown> {
  readonly environment: Environment;
  readonly lease: Lease;
  readonly writer: Writer<State>;
  readonly mailbox: Mailbox;
  readonly strands: Strands;
  readonly replay: Replay;
  readonly turn: number;
  readonly woken: boolean;
  /** Recorded outcomes are delivered, and nothing starts or is written. */
  readonly passive: boolean;
  /** It is the rehearsal that learns how to undo the turn. */
  readonly undoing: boolean;
  /** By key, for the steps that the code has reached. */
  readonly undos = new Map<string, Undo>();
  /** Calls of steps that can be undone. Each settles when its outcome is known, even after an abort. */
  readonly undoableCalls = new Set<Promise<unknown>>();
  /** Unsafe steps under way. A turn that ends by itself lets them finish, so that their outcomes are known. */
  readonly unsafe = new Set<Promise<unknown>>();
  readonly #reads = new Set<string>();
  readonly #usedKeys = new Set<string>();
  readonly #abortListeners = new Set<(reason: Error) => void>();
  readonly #abort = new Abort();

  constructor(environment: Environment, lease: Lease, writer: Writer<State>, mailbox: Mailbox, options: ScopeOptions) {
    const { replays, woken = false, mode } = options;
    this.environment = environment;
    this.lease = lease;
    this.writer = writer;
    this.mailbox = mailbox;
    this.turn = writer.journal.turn;
    this.strands = new Strands(environment.clock, () => lease.now(), replays);
    this.woken = woken;
    this.passive = mode !== undefined;
    this.undoing = mode === 'undo';
    this.replay = new Replay(this, replays);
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
    return this.strands.fenced || !this.mayRun(event.data.key) ? undefined : this.writer.append(event);
  }

  mayRun(key: unknown): boolean {
    return !this.passive || (typeof key === 'string' && this.#reads.has(rootKey(key)));
  }

  /** Lets a `read` step run in a rehearsal for undoing, since it lies on the way to recorded steps. */
  letRead(key: string): void {
    this.#reads.add(key);
  }

  /** The recorded form of an argument wins. Today's stands if they differ only by the secrets that the log leaves out. */
  recordedOr<Value extends Json | undefined>(recorded: Value, today: Value): Value {
    const json = canonical(today);
    return canonical(recorded) === (this.environment.scrub?.(json) ?? json) ? today : recorded;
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
