import { type ContextChange, type Fold, isEvent, type Json } from '../adapter.js';

/** Where the completed turns have left the conversation. */
export interface Standing {
  /** The agent that gave the last answer. */
  agent?: string;
  context?: ContextChange[];
  /** All the items of the first `turns` turns, as a handoff's filter left them. */
  rewritten?: { turns: number; items: Json };
}

export interface State {
  turns: number;
  earlier: Standing;
  /** What this turn leaves, if it completes. */
  ending?: Standing;
  /** What this turn's tool calls wrote to the context, by key. */
  writes: Record<string, ContextChange[]>;
  /** The turns that may have failed for their input, which would then fail the later ones too. */
  refused: number[];
}

const REFUSALS = ['context', 'refusal', 'rejected'];

export const fold: Fold<State> = {
  version: 1,
  initial: () => ({ turns: 0, earlier: {}, writes: {}, refused: [] }),
  apply(state, event) {
    if (isEvent(event, 'turn.started')) Object.assign(state, { turns: state.turns + 1, writes: {}, ending: undefined });
    else if (isEvent(event, 'openai.context')) state.writes[event.data.call] = event.data.changes;
    else if (isEvent(event, 'openai.ended')) {
      const { agent, context, history: items } = event.data;
      state.ending = { agent, context, rewritten: items ? { turns: state.turns, items } : state.earlier.rewritten };
    } else if (isEvent(event, 'turn.ended')) {
      const { status, error } = event.data;
      if (status === 'completed') state.earlier = state.ending ?? state.earlier;
      else if (error && (REFUSALS.includes(error.code) || error.name?.includes('Guardrail')))
        state.refused.push(state.turns);
    }
  },
};
