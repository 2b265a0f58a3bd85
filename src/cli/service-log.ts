import type { Logger } from 'pino';
import { holdsOf } from '../features/holds/holds.js';
import { SessionFreed, SessionHeld, TurnEnded } from '../kernel/events.js';
import type { Core } from '../runtime/core.js';
import { onModelWarning } from './model-warnings.js';

const COUNT_EVERY_MS = 10_000;

/** Logs what an operator must hear of: holds, failed turns, takeovers and providers' warnings. Returns the way to stop. */
export function logSessions(core: Core, log: Logger): () => void {
  core.eventListeners.add((event, { id: sessionId, tenant, harness: agent }) => {
    if (SessionHeld.is(event))
      log.warn({ sessionId, tenant, agent, reason: event.data.reason, why: event.data.message }, 'session held');
    else if (SessionFreed.is(event)) log.info({ sessionId, tenant, agent, reason: event.data.reason }, 'session freed');
    else if (TurnEnded.is(event) && event.data.status === 'failed')
      log.error({ sessionId, tenant, agent, error: event.data.error }, 'turn failed');
  });
  onModelWarning(core, (warning) => log.warn(warning, 'model warning'));
  core.claimListeners.add(({ takeover, crashes, session }) => {
    if (takeover) log.warn({ sessionId: session.id, tenant: session.tenant, crashes }, 'session taken over');
  });
  core.onSuspects = (message, suspects) => log.warn({ sessionIds: suspects.map(({ session }) => session.id) }, message);

  // No worker ever sees a session whose agent is off or unknown, so only a count can tell of those.
  let last = '0,0';
  const tell = async (): Promise<void> => {
    const counts = await holdsOf(core)
      .counts()
      .catch(() => undefined);
    const now = counts && `${counts.unknown_agent},${counts.switched_off}`;
    if (!counts || now === last) return;
    last = String(now);
    log[now === '0,0' ? 'info' : 'warn'](counts, 'sessions held, by reason');
  };
  void tell();
  const timer = setInterval(tell, COUNT_EVERY_MS).unref();
  return () => clearInterval(timer);
}
