import { randomUUID } from 'node:crypto';
import type { Asker } from './askers.js';
import type { Question, Reply } from './questions.js';

export interface Asked {
  id: string;
  question: Question;
  reply(reply: Reply): void;
}

/** A server that sets no limit of its own is told after this long that no answer came. */
export const ANSWER_MS = 3_600_000;

/**
 * A call that outlasts the attempt that sent it. In the 2025 revisions a server asks while the call is under way, so the
 * call stays open in this process while its session is parked, and a later attempt takes it up.
 */
export class OpenCall<Result> {
  ended = false;
  readonly #abort = new AbortController();
  readonly #result: Promise<{ result: Result }>;
  readonly #unseen: Asked[] = [];
  #onAsked: (() => void) | undefined;

  constructor(run: (signal: AbortSignal, ask: Asker['ask']) => Promise<Result>) {
    this.#result = run(this.#abort.signal, (...asked) => this.#ask(...asked)).then((result) => ({ result }));
    const end = (): void => {
      this.ended = true;
    };
    this.#result.then(end, end);
  }

  /** The call's result, or its next question. `signal` cancels the call until then. */
  async next(signal: AbortSignal): Promise<{ result: Result } | { asked: Asked }> {
    const cancel = (): void => this.cancel(signal.reason);
    if (signal.aborted) cancel();
    signal.addEventListener('abort', cancel);
    const asking = new Promise<{ asked: Asked }>((resolve) => {
      this.#onAsked = () => {
        const asked = this.#unseen.shift();
        if (!asked) return;
        this.#onAsked = undefined;
        resolve({ asked });
      };
      if (!this.ended) this.#onAsked();
    });
    return Promise.race([this.#result, asking]).finally(() => signal.removeEventListener('abort', cancel));
  }

  cancel(reason: unknown): void {
    this.#abort.abort(reason);
  }

  #ask(question: Question, withdrawn: AbortSignal): Promise<Reply> {
    const signal = AbortSignal.any([this.#abort.signal, withdrawn]);
    return new Promise((resolve) => {
      const reply = (given: Reply): void => {
        clearTimeout(timer);
        signal.removeEventListener('abort', dismiss);
        resolve(given);
      };
      const dismiss = (): void => reply({ action: 'cancel' });
      const timer = setTimeout(dismiss, ANSWER_MS).unref();
      signal.addEventListener('abort', dismiss);
      this.#unseen.push({ id: randomUUID(), question, reply });
      this.#onAsked?.();
    });
  }
}
