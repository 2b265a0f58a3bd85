import { setTimeout } from 'node:timers/promises';
import type { Session, SessionState } from '../features/sessions/api.js';
import { isStoreAway, PerdureError } from '../kernel/errors.js';

const POLL_MS = 250;

/** Rejects once a session's tree needs an agent that is off or unknown, which would otherwise be waited for without end. */
export async function rejectWhenStuck(session: Session, signal: AbortSignal): Promise<never> {
  for (;;) {
    await setTimeout(POLL_MS, undefined, { signal });
    const state = await session.state().catch((error) => {
      if (!isStoreAway(error)) throw error;
    });
    if (state) throwIfStuck(state);
  }
}

export function throwIfStuck({ held }: SessionState): void {
  if (held?.reason === 'switched_off') throw new PerdureError('forbidden', held.message);
  if (held?.reason === 'unknown_agent') throw new PerdureError('not_found', held.message);
}
