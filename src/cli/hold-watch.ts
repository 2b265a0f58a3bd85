import { setTimeout } from 'node:timers/promises';
import type { Session } from '../features/sessions/api.js';
import { isStoreAway, PerdureError } from '../kernel/errors.js';

const POLL_MS = 250;

/** Rejects once a session's tree needs an agent that is off or unknown, which would otherwise be waited for without end. */
export async function rejectWhenStuck(session: Session, signal: AbortSignal): Promise<never> {
  for (;;) {
    await setTimeout(POLL_MS, undefined, { signal });
    const state = await session.state().catch((error) => {
      if (!isStoreAway(error)) throw error;
    });
    if (state?.held?.reason === 'switched_off') throw new PerdureError('forbidden', state.held.message);
    if (state?.held?.reason === 'unknown_agent') throw new PerdureError('not_found', state.held.message);
  }
}
