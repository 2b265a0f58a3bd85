import { messageOf, type StoredError } from '../kernel/errors.js';
import { RequestClosed, RequestOpened, WaitCompleted, WaitStarted } from '../kernel/events.js';
import { SUBKEY } from '../kernel/journal.js';
import { isRecord, type Json, toJson } from '../kernel/json.js';
import type { StepOptions } from '../kernel/step.js';
import type { Turn } from '../kernel/turn.js';
import type { Database } from '../store/database.js';

const PAUSED = 'paused';

/** Makes the kernel log a paused attempt as one that threw, and start another once its backoff has ended. */
export const AFTER_PAUSE: StepOptions['retry'] = { attempts: Number.POSITIVE_INFINITY, firstMs: 0, longestMs: 0 };

/** Does the waiting for a paused call. It runs again after each resume, and may use any key that starts with `key`. */
export type WaitOut = (state: Json, turn: Turn, key: string, database: Database) => Promise<Json>;

/** What a call's last pause came to. */
export interface Resumed {
  value: Json;
  /** False if an attempt has been cut off since. */
  isFirst: boolean;
}

/**
 * Thrown by a tool whose call needs a person before it can go on. The session then waits, with no worker, through the
 * tool's `waitOut`, and makes another attempt. `state` is logged, so it must hold no secret.
 */
export class Pause extends Error {
  override readonly name = 'Pause';
  readonly state: Json;

  constructor(message: string, state: Json) {
    super(message);
    this.state = state;
  }
}

/** Thrown by a toolkit that needs a person before it can list its tools. It is asked again after `wait`. */
export class ToolkitPause extends Error {
  override readonly name = 'ToolkitPause';
  readonly wait: (turn: Turn) => Promise<void>;

  constructor(message: string, wait: ToolkitPause['wait']) {
    super(message);
    this.wait = wait;
  }
}

// These go by name rather than class, since an agent file may load its own copy of the package.
export function isPause(error: unknown): error is Pause {
  return error instanceof Error && error.name === 'Pause' && 'state' in error;
}

export function isToolkitPause(error: unknown): error is ToolkitPause {
  return error instanceof Error && error.name === 'ToolkitPause';
}

export function storedPause({ message, state }: Pause): StoredError {
  return { code: PAUSED, message, thrown: state };
}

export function isStoredPause(error: unknown): error is StoredError {
  return isRecord(error) && error.code === PAUSED && error.thrown !== undefined;
}

/**
 * The pauses of one call. A step cannot wait for a person, but between two attempts it waits for its backoff. So a pause
 * opens that backoff with no end in time, and ends it, with what was learnt, once the person has answered.
 */
export class Pauses {
  readonly #turn: Turn;
  readonly #key: string;
  readonly #database: Database;
  readonly #waitOut: WaitOut | undefined;

  /** `key` is the step's. */
  constructor(turn: Turn, key: string, database: Database, waitOut: WaitOut | undefined) {
    this.#database = database;
    this.#turn = turn;
    this.#key = key;
    this.#waitOut = waitOut;
  }

  /** For the attempt under way, which has just paused. */
  begin(error: StoredError): void {
    this.#follow(this.#attempts, error);
  }

  /** Takes up the wait that the log shows, if there is one. */
  resume(): void {
    const open = this.#open();
    if (open) this.#follow(open.attempt, open.error);
  }

  /** Ends the wait of a call that will not go on, and gives what it had paused with. */
  abandon(): StoredError | undefined {
    const turn = this.#turn;
    const open = this.#open();
    if (!open) return undefined;
    for (const key of turn.keys().filter((each) => each.startsWith(this.#waitKey(open.attempt)))) {
      const { intent, outcome } = turn.entry(key) ?? {};
      if (!outcome && intent && RequestOpened.is(intent))
        turn.record(RequestClosed({ key, id: intent.data.id, reason: 'The call will not go on.' }));
    }
    turn.record(WaitCompleted({ key: this.#backoffKey(open.attempt) }));
    return open.error;
  }

  /** For the attempt under way. Throws if the waiting failed. */
  resumed(): Resumed | undefined {
    const last = this.#last();
    const ended = last && this.#turn.entry(this.#backoffKey(last.attempt))?.outcome;
    if (!ended || !WaitCompleted.is(ended)) return undefined;
    const { value, error } = ended.data;
    if (error) throw new Error(error.message);
    return value === undefined ? undefined : { value, isFirst: this.#attempts === last.attempt + 1 };
  }

  get #attempts(): number {
    return this.#turn.entry(this.#key)?.attempts ?? 0;
  }

  #follow(attempt: number, { thrown = null }: StoredError): void {
    const turn = this.#turn;
    const key = this.#backoffKey(attempt);
    // A fork keeps the waits that had ended, though its call starts afresh.
    if (turn.entry(key)?.outcome) return;
    if (!turn.entry(key)) turn.record(WaitStarted({ key }));
    const waitOut = async (): Promise<Json | undefined> => {
      // The attempt's end is logged in this tick, and must come before its questions.
      await turn.work(() => new Promise<void>((resolve) => turn.parts.clock.defer(resolve)));
      return this.#waitOut?.(toJson(thrown) ?? null, turn, this.#waitKey(attempt), this.#database);
    };
    void waitOut().then(
      (value) => turn.record(WaitCompleted({ key, value })),
      (error) => turn.record(WaitCompleted({ key, error: { code: 'tool_failed', message: messageOf(error) } })),
    );
  }

  #last(): { attempt: number; error: StoredError } | undefined {
    const failure = this.#turn.entry(this.#key)?.failures.findLast(({ data }) => isStoredPause(data.error));
    const error = failure?.data.error;
    return isStoredPause(error) ? { attempt: Number(failure?.data.attempt), error } : undefined;
  }

  #open(): { attempt: number; error: StoredError } | undefined {
    const last = this.#last();
    const ended = last && this.#turn.entry(this.#backoffKey(last.attempt))?.outcome;
    return last?.attempt === this.#attempts && !ended ? last : undefined;
  }

  /** As `kernel/step.ts` names it. */
  #backoffKey(attempt: number): string {
    return `${this.#key}${SUBKEY}backoff${attempt}`;
  }

  #waitKey(attempt: number): string {
    return `${this.#key}${SUBKEY}pause${attempt}.`;
  }
}
