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
  #pending = '';
  #stopTimer: (() => void) | undefined;

  constructor(turn: Turn, key: string, attempt: number) {
    this.#turn = turn;
    this.#key = key;
    this.#attempt = attempt;
  }

  add(text: string): void {
    this.length += text.length;
    this.#pending += text;
    this.#stopTimer ??= this.#turn.parts.clock.timer(INTERVAL_MS, () => this.flush());
  }

  flush(): void {
    this.#stopTimer?.();
    this.#stopTimer = undefined;
    if (this.#pending) this.#turn.record(ModelDelta({ key: this.#key, attempt: this.#attempt, text: this.#pending }));
    this.#pending = '';
  }
}
