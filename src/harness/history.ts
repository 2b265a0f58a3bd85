import { type EndStatus, TurnEnded, TurnStarted } from '../kernel/events.js';
import type { Fold } from '../kernel/harness.js';
import type { Json } from '../kernel/json.js';
import { TurnKept } from './events.js';

/** An earlier turn of the session. */
export interface PastTurn {
  input: Json;
  status: EndStatus;
  output?: Json;
  /** What that turn last passed to `keep`. */
  kept?: Json;
}

/** The conversation so far, beside the harness's own fold. */
export interface Folded<State> {
  past: PastTurn[];
  current: { input: Json; kept?: Json };
  own: State;
}

export function withHistory<State>(fold: Fold<State>): Fold<Folded<State>> {
  return {
    version: `1.${fold.version}`,
    initial: () => ({ past: [], current: { input: null }, own: fold.initial() }),
    apply(state, event) {
      if (TurnStarted.is(event)) state.current = { input: event.data.input };
      else if (TurnKept.is(event)) state.current.kept = event.data.value;
      else if (TurnEnded.is(event))
        state.past.push({ ...state.current, status: event.data.status, output: event.data.output });
      fold.apply(state.own, event);
    },
  };
}
