import type { Event } from 'perdure/client';
import { asText, gist, messageOf } from '../data/format';

/** A line in the chat about something that is neither a message nor a call. */
export interface Note {
  text: string;
  tone?: 'good' | 'warn' | 'bad';
  /** A session that it points to. */
  sessionId?: string;
}

const DECISIONS: Record<string, Note> = {
  approve: { text: 'Approved', tone: 'good' },
  deny: { text: 'Denied', tone: 'bad' },
  done: { text: 'Settled as done', tone: 'good' },
  failed: { text: 'Settled as failed', tone: 'bad' },
  retry: { text: 'Told to try again' },
  reply: { text: 'Answered' },
};

export function noteOf({ type, data }: Event): Note | undefined {
  const by = data.by ? ` by ${asText(data.by)}` : '';
  const sessionId = asText(data.sessionId);
  switch (type) {
    case 'turn.resumed':
      return data.recovered ? { text: 'Recovered after a crash', tone: 'warn' } : undefined;
    case 'turn.ended':
      if (data.status === 'completed') return undefined;
      return {
        text: `The turn ended as ${data.status}: ${messageOf(data.error ?? data.stopReason)}`,
        tone: data.error ? 'bad' : 'warn',
      };
    case 'request.answered': {
      const decision = DECISIONS[asText(data.decision)];
      const said = data.reason ?? data.value;
      return {
        ...decision,
        text: `${decision?.text}${data.args ? ' with edits' : ''}${by}${said ? `: ${gist(said)}` : ''}`,
      };
    }
    case 'model.failed':
      return { text: `A model call failed: ${messageOf(data.error)}`, tone: 'warn' };
    case 'child.started':
      return { text: `Started ${data.agent}`, sessionId };
    case 'child.completed':
      return { text: `A child ended as ${data.status}`, sessionId, tone: data.error ? 'bad' : undefined };
    case 'session.forked':
      return { text: `Forked at event ${data.at} of`, sessionId };
    case 'session.cancelled':
      return { text: `Cancelled${by}`, tone: 'warn' };
    case 'message.dropped':
      return { text: `A queued message was dropped: ${gist(data.input)}`, tone: 'warn' };
    case 'wait.started':
      return {
        text: data.topic
          ? `Waits for the signal “${data.topic}”`
          : `Sleeps until ${new Date(Number(data.until)).toLocaleString()}`,
      };
    case 'agent.noted':
      return { text: `The model was told: ${gist(data.text)}` };
    case 'context.trimmed':
      return { text: 'Earlier messages were shortened to fit the context window' };
    default:
      return undefined;
  }
}
