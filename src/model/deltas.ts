import type { NewEvent } from '../kernel/events.js';
import type { Turn } from '../kernel/turn.js';
import { ModelDelta, ModelDraft } from './events.js';
import type { DraftOf } from './types.js';

// Often enough to read as a stream, and seldom enough that a commit for each is cheap.
const INTERVAL_MS = 50;

/** Logs what one attempt streams, in pieces. */
export class Deltas {
  /** How much text has come. */
  length = 0;
  readonly #turn: Turn;
  readonly #place: { key: string; attempt: number };
  readonly #holdBack: (text: string) => number;
  /** The reply's text, its reasoning and each of its calls, in the order in which they began. */
  readonly #streams = new Map<string | number, { pending: string; draft?: DraftOf }>();
  #stopTimer: (() => void) | undefined;

  /** `holdBack` says how much of a piece's end must wait for the next, so that no secret is logged in two halves. */
  constructor(turn: Turn, key: string, attempt: number, holdBack: (text: string) => number) {
    this.#holdBack = holdBack;
    this.#turn = turn;
    this.#place = { key, attempt };
  }

  /** Without `draft`, it is the reply's own text. */
  add(text: string, draft?: DraftOf): void {
    const name = draft ? (draft.call ?? 'reasoning') : 'text';
    const stream = this.#streams.get(name) ?? { pending: '', draft };
    this.#streams.set(name, stream);
    stream.pending += text;
    if (!draft) this.length += text.length;
    this.#stopTimer ??= this.#turn.parts.clock.timer(INTERVAL_MS, () => this.flush());
  }

  /** With `whole`, the reply is complete, so nothing is held back. */
  flush(whole = false): void {
    this.#stopTimer?.();
    this.#stopTimer = undefined;
    for (const stream of this.#streams.values()) {
      const { pending, draft } = stream;
      if (pending === '') continue;
      const text = pending.slice(0, pending.length - (whole ? 0 : this.#holdBack(pending)));
      stream.pending = pending.slice(text.length);
      if (text) this.#turn.record(this.#eventOf(text, draft));
    }
  }

  #eventOf(text: string, draft: DraftOf | undefined): NewEvent {
    return draft ? ModelDraft({ ...this.#place, ...draft, text }) : ModelDelta({ ...this.#place, text });
  }
}
