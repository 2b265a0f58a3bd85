import { childSession } from '../kernel/children.js';
import { type Event, type Fields, TurnEnded } from '../kernel/events.js';
import { isRecord, toJson } from '../kernel/json.js';
import type { Send, SessionRow } from '../kernel/store.js';

/**
 * A parked turn runs no code when it is cancelled. So a step that starts work elsewhere stores, as `memo.onCancel`,
 * `{ sessionId, turn, agent, input }`: a child to start in the commit that cancels that turn. It reports to no one.
 */
export function startOnCancel(event: Event, session: SessionRow, { onCancel }: Readonly<Fields>): Send[] | undefined {
  if (!TurnEnded.is(event) || event.data.status !== 'cancelled' || !isRecord(onCancel)) return undefined;
  const { sessionId, turn, agent, input } = onCancel;
  // The memo outlasts its turn and follows forks, whose cancels must leave that work alone.
  if (sessionId !== session.id || turn !== event.data.turn || typeof agent !== 'string') return undefined;
  const create = childSession(session, 0, `cancel:${turn}`, { agent });
  return [{ to: create.uid, create, mail: { id: 'start', body: { kind: 'message', input: toJson(input) ?? null } } }];
}
