import {
  type Event,
  type HarnessTurn,
  isEvent,
  isOneOf,
  ModelCompleted,
  ModelDelta,
  ModelStarted,
  type Usage,
} from '../adapter.js';

/** What every harness for an outside agent keeps in its fold. */
export interface Outside {
  /** Part of every key, so that a fork starts an unfinished turn afresh and takes over nothing of its parent's. */
  forks: number;
  /** How many replies this turn has opened. The fields below are about the last of them. */
  replies: number;
  closed: boolean;
  /** Its text, as far as it is in the log. */
  text: string;
  /** Its length before any secret was taken out, which is how the agent counts. */
  chars: number;
}

type Labels = { key: string; attempt: number; model: string };

const INTERVAL_MS = 50;
// Secrets are taken out of one event at a time, so a word that may be half of one waits for its end.
const LAST_WORD = /[!-~]*$/;
const LONGEST_SECRET_CHARS = 512;
const NO_USAGE: Usage = { steps: 0, inputTokens: 0, outputTokens: 0, usd: 0 };

export function emptyOutside(forks = 0): Outside {
  return { forks, replies: 0, closed: false, text: '', chars: 0 };
}

/** Whether the event makes the turn begin from nothing. */
export function beginsAfresh(event: Event): boolean {
  return isOneOf(event, 'turn.started', 'session.forked');
}

export function foldOutside(state: Outside, event: Event): void {
  if (beginsAfresh(event)) Object.assign(state, emptyOutside(state.forks + Number(isEvent(event, 'session.forked'))));
  else if (opensReply(state, event)) Object.assign(state, emptyOutside(state.forks), { replies: state.replies + 1 });
  else if (event.data.key !== keyOf(state, 'reply', state.replies)) return;
  else if (ModelCompleted.is(event)) state.closed = true;
  else if (ModelDelta.is(event)) {
    state.text += event.data.text;
    state.chars = event.data.chars ?? state.text.length;
  }
}

export function opensReply(state: Outside, event: Event): boolean {
  return ModelStarted.is(event) && event.data.key === keyOf(state, 'reply', state.replies + 1);
}

/** A turn that goes back to the outside agent has a new `round` each time, with one reply in each. */
export function keyOf({ forks }: Outside, name: string, round = 1): string {
  const key = round > 1 ? `round${round}.${name}` : name;
  return forks === 0 ? key : `fork${forks}.${key}`;
}

/**
 * Streams what an outside agent says into the log, as one model call, so that terminals, traces and costs show it like
 * any other. Opening and closing it again in a replay adds nothing.
 */
export class Reply {
  /** Called in the tick that logs text, so what it records shares that commit. */
  onFlush: () => void = () => {};
  readonly #turn: HarnessTurn<Outside>;
  readonly #labels: Labels;
  readonly #round: number;
  #pending = '';
  #timer: NodeJS.Timeout | undefined;

  constructor(turn: HarnessTurn<Outside>, model: string, round = 1) {
    this.#turn = turn;
    this.#round = round;
    this.#labels = { key: keyOf(turn.state, 'reply', round), attempt: 1, model };
    if (turn.state.replies < round) turn.record(ModelStarted({ ...this.#labels, estimate: NO_USAGE }));
  }

  /** Adds what is new of `text`, which begins `offset` characters into the reply. By default all of it is new. */
  add(text: string, offset?: number): void {
    const known = this.#turn.state.chars + this.#pending.length;
    this.#pending += text.slice(Math.max(0, known - (offset ?? known)));
    this.#timer ??= setTimeout(() => this.flush(), INTERVAL_MS).unref();
  }

  /** With `whole`, the text is known to end here, so its last word is not held back. */
  flush(whole = false): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    const held = whole ? '' : (LAST_WORD.exec(this.#pending.slice(-LONGEST_SECRET_CHARS))?.[0] ?? '');
    const text = this.#pending.slice(0, this.#pending.length - held.length);
    this.#pending = held;
    const { key, attempt } = this.#labels;
    if (text) this.#turn.record(ModelDelta({ key, attempt, text, chars: this.#turn.state.chars + text.length }));
    this.onFlush();
  }

  close(usage: Partial<Usage> = {}): void {
    const { replies, closed } = this.#turn.state;
    if (closed || replies > this.#round) return;
    this.flush(true);
    const content = [{ type: 'text' as const, text: this.#turn.state.text }];
    this.#turn.record(
      ModelCompleted({ ...this.#labels, content, finish: 'stop', usage: { ...NO_USAGE, steps: 1, ...usage } }),
    );
  }
}
