import { isOneOf } from '../../conversation/known-event.js';
import { childSession } from '../../kernel/children.js';
import type { Event } from '../../kernel/events.js';
import type { Mail, NewSession, Send, SessionRow } from '../../kernel/store.js';

export const SENDER = 'perdure.a2a-push';
const NEWS = ['turn.ended', 'message.dropped', 'request.opened', 'request.answered'] as const;

/** The child that sends a context's notifications. It is made along with the first config. */
export function senderOf(context: SessionRow): NewSession {
  return childSession(context, 0, 'a2a-push', { agent: SENDER });
}

export function wakeMail(id: string, at?: number): Mail {
  return { id, at, body: { kind: 'message', input: null } };
}

/** Wakes the sender in the commit that changes a status, so no crash can come between. If there is none, it is dropped. */
export function wakeSender(event: Event, session: SessionRow): Send[] | undefined {
  if (session.settings.own.face !== 'a2a' || !isOneOf(event, ...NEWS)) return undefined;
  return [{ to: senderOf(session).uid, mail: wakeMail(`event:${event.seq}`) }];
}
