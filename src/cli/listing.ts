import type { ListOptions, SessionState } from '../features/sessions/api.js';
import type { AnyTenant } from './open.js';

const PAGE_SESSIONS = 1000;

/** The newest `most` sessions that match, however many pages they take. */
export async function listSessions(
  sessions: AnyTenant,
  filter: ListOptions,
  most = Number.POSITIVE_INFINITY,
): Promise<SessionState[]> {
  const states: SessionState[] = [];
  let cursor: string | undefined;
  do {
    const page = await sessions.sessions({ ...filter, cursor, limit: Math.min(PAGE_SESSIONS, most - states.length) });
    states.push(...page.items);
    cursor = page.next ?? undefined;
  } while (cursor !== undefined && states.length < most);
  return states;
}
