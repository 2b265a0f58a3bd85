import { type HarnessTurn, isRecord, type Json } from '../adapter.js';
import type { GraphState } from './state.js';

/** What a turn must know after a wait or a crash, and LangGraph's checkpoints do not hold. */
export type Noted = {
  /** The provider refused the latest model call. */
  refused?: boolean;
  /** `createAgent`'s structured response. */
  structuredResponse?: Json;
  /** What was written to the run's context, by the namespace of the graph that has it. */
  contexts?: Record<string, ContextWrites>;
  /** By the key of a tool call. */
  tallies?: Record<string, Tally>;
  /** By the id of an interrupt: why each answer so far did not fit its schema. */
  misfits?: Record<string, string[]>;
};

/** `lost` are the fields whose values cannot be stored. */
export type ContextWrites = { set: Record<string, Json>; deleted: string[]; lost: string[] };

/** What a tool call has used of the things that LangGraph numbers in the order in which a node reaches them. */
export type Tally = { interrupts: number; subgraphs: number[] };

/** The turn's notes, which are its kept value. */
export class Notes {
  readonly #turn: HarnessTurn<GraphState>;

  constructor(turn: HarnessTurn<GraphState>) {
    this.#turn = turn;
  }

  get now(): Noted {
    return notedOf(this.#turn.state.kept);
  }

  get ofLastTurn(): Noted {
    return notedOf(this.#turn.history.at(-1)?.kept);
  }

  add(noted: Noted): void {
    if (!this.#turn.signal.aborted) this.#turn.keep({ ...this.now, ...noted });
  }
}

function notedOf(kept: Json | undefined): Noted {
  return isRecord(kept) ? kept : {};
}
