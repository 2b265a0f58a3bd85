import { type Fold, type HarnessTurn, isEvent, isPassing } from '../adapter.js';
import type { Remote } from './remote.js';

/** How many steps of each name this turn has finished. They run one at a time, with keys such as `poll.3`. */
export type Finished = Record<string, number>;

export type Connect = () => Promise<Remote>;

export const fold: Fold<Finished> = {
  version: 1,
  initial: () => ({}),
  apply(finished, event) {
    if (isEvent(event, 'turn.started')) for (const name of Object.keys(finished)) finished[name] = 0;
    if (!isEvent(event, 'step.completed')) return;
    const [name = '', count] = event.data.key.split('.');
    finished[name] = Number(count);
  },
};

export function isFinished({ state }: HarnessTurn<Finished>, key: string): boolean {
  const [name = '', count] = key.split('.');
  return Number(count) <= (state[name] ?? 0);
}

/**
 * Fetches the card ahead of the step `key`, and gives what that step connects with. A passing failure is thrown here,
 * since a step would record it for good. Any other is left for the step to meet. A replayed step needs no card.
 */
export async function connectBefore(turn: HarnessTurn<Finished>, key: string, connect: Connect): Promise<Connect> {
  if (isFinished(turn, key)) return connect;
  const connecting = connect();
  await turn.work(() =>
    connecting.catch((error: unknown) => {
      if (isPassing(error)) throw error;
    }),
  );
  return () => connecting;
}
