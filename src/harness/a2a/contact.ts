import { type Fold, type HarnessTurn, isEvent, isOneOf, isPassing } from '../adapter.js';
import type { Remote } from './remote.js';

export interface State {
  /** How many steps of each name this turn has finished. They run one at a time, with keys such as `poll.3`. */
  finished: Record<string, number>;
  /** The question that waits for a person. */
  asking?: { key: string; id: string };
}

export type Turn = HarnessTurn<State>;
export type Connect = () => Promise<Remote>;

export interface Setup {
  name: string;
  pollSeconds: number;
  /** The harness that cancels a remote task. */
  canceller: string;
  connect: Connect;
}

export const REQUEST_SECONDS = 60;
const FIRST_POLL_SECONDS = 0.1;

export const fold: Fold<State> = {
  version: 2,
  initial: () => ({ finished: {} }),
  apply(state, event) {
    if (isEvent(event, 'turn.started')) Object.assign(state, { finished: {}, asking: undefined });
    else if (isEvent(event, 'step.completed')) {
      const [name = '', count] = event.data.key.split('.');
      state.finished[name] = Number(count);
    } else if (isEvent(event, 'request.opened')) {
      const { key, id, kind } = event.data;
      if (kind === 'question' && key !== undefined) state.asking = { key, id };
    } else if (isOneOf(event, 'request.answered', 'request.closed') && event.data.id === state.asking?.id) {
      state.asking = undefined;
    }
  },
};

export function isFinished({ state }: Turn, key: string): boolean {
  const [name = '', count] = key.split('.');
  return Number(count) <= (state.finished[name] ?? 0);
}

/** The wait before the next look at a task, after `polls` of them. */
export function pauseSeconds({ pollSeconds }: Setup, polls: number): number {
  return Math.min(FIRST_POLL_SECONDS * 1.5 ** polls, pollSeconds);
}

/**
 * Fetches the card ahead of the step `key`, and gives what that step connects with. A passing failure is thrown here,
 * since a step would record it for good. Any other is left for the step to meet. A replayed step needs no card.
 */
export async function connectBefore(turn: Turn, key: string, connect: Connect): Promise<Connect> {
  if (isFinished(turn, key)) return connect;
  const connecting = connect();
  await turn.work(() =>
    connecting.catch((error: unknown) => {
      if (isPassing(error)) throw error;
    }),
  );
  return () => connecting;
}
