import type { Turn } from '../kernel/turn.js';
import { ModelDelta } from './events.js';

// Often enough to read as a stream, and seldom enough that a commit for each is cheap.
const INTERVAL_MS = 50;

/** Logs one attempt's streamed text in pieces. */
export class Deltas {
  /** How much text has come. */
  length = 0;
  readonly #turn: Turn;
  readonly #key: string;
  readonly #attempt: number;
  readonly #holdBack: (text: string) => number;
  #pending = '';
  #stopTimer: (() => void) | undefined;

  /** `holdBack` says how much of a piece's end must wait for the next, so that no secret is logged in two halves. */
  constructor(turn: Turn, key: string, attempt: number, holdBack: (text: string) => number) {
    this.#holdBack = holdBack;
    this.#turn = turn;
    this.#key = key;
    this.#attempt = attempt;
  }

  add(text: string): void {
    this.length += text.length;
    this.#pending += text;
    this.#stopTimer ??= this.#turn.parts.clock.timer(INTERVAL_MS, () => this.flush());
  }

  /** With `whole`, the reply is complete, so nothing is held back. */
  flush(whole = false): void {
    this.#stopTimer?.();
    this.#stopTimer = undefined;
    if (!this.#pending) return;
    const text = this.#pending.slice(0, this.#pending.length - (whole ? 0 : this.#holdBack(this.#pending)));
    this.#pending = this.#pending.slice(text.length);
    if (text) this.#turn.record(ModelDelta({ key: this.#key, attempt: this.#attempt, text }));
  }
}
