import { isTransient, PerdureError } from './error.js';

const FIRST_WAIT_MS = 100;
const LONGEST_WAIT_MS = 5000;

/** One try at a request. Its signal aborts when the caller's does, when the server is silent too long, and at its end. */
export class HttpAttempt {
  readonly #controller = new AbortController();
  readonly #outer: AbortSignal | undefined;
  readonly signal: AbortSignal = this.#controller.signal;

  constructor(outer: AbortSignal | undefined) {
    this.#outer = outer;
    outer?.addEventListener('abort', this.end);
    if (outer?.aborted) this.end();
  }

  readonly end = (): void => {
    this.#outer?.removeEventListener('abort', this.end);
    this.#controller.abort();
  };

  /** Waits for work that heeds `signal`. A dead connection often gives no error, so silence counts as one. */
  async within<Result>(ms: number, work: Promise<Result>): Promise<Result> {
    const timer = setTimeout(() => this.#controller.abort(new Error(`nothing came for ${ms} ms`)), ms);
    try {
      return await work;
    } finally {
      clearTimeout(timer);
    }
  }
}

/** Decides whether a failure is tried again, and waits longer each time. */
export class Backoff {
  readonly #origin: string;
  #giveUpAt: number;
  #failures = 0;

  constructor(origin: string, patienceMs: number) {
    this.#origin = origin;
    this.#giveUpAt = Date.now() + patienceMs;
  }

  /** The server has been heard from, so the URL is right, and it is worth waiting for however long it is away. */
  connected(): void {
    this.#failures = 0;
    this.#giveUpAt = Number.POSITIVE_INFINITY;
  }

  /** Resolves when it is time to try again, and rejects if that would be of no use. */
  async after(failure: unknown, signal: AbortSignal | undefined): Promise<void> {
    signal?.throwIfAborted();
    const error = failure instanceof PerdureError ? failure : this.#unreachable(failure);
    // Jitter keeps a restarted server's readers from all coming back at once.
    const waitMs = Math.min(LONGEST_WAIT_MS, FIRST_WAIT_MS * 2 ** this.#failures++) * (0.5 + Math.random() / 2);
    const pauseMs = waitMs + error.retryAfterMs;
    if (!isTransient(error) || Date.now() + pauseMs > this.#giveUpAt) throw error;
    const pause = new HttpAttempt(signal);
    await pause.within(pauseMs, new Promise((resolve) => pause.signal.addEventListener('abort', resolve)));
    pause.end();
    signal?.throwIfAborted();
  }

  #unreachable(cause: unknown): PerdureError {
    const inner = cause instanceof Error && cause.cause instanceof Error ? cause.cause : cause;
    const reason = (inner instanceof Error && inner.message) || String(cause);
    return new PerdureError('unreachable', `The server at ${this.#origin} did not answer (${reason}).`, { cause });
  }
}
