import type { Event } from 'perdure/client';
import { asKnown, behindText, sleepName } from '#conversation';
import { asText, gist, messageOf } from '../data/format';
import { causeOf } from '../data/holds';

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

const CODE_DECISIONS: Record<string, Note> = {
  approve: { text: 'The new code was approved', tone: 'warn' },
  deny: { text: 'The new code was refused', tone: 'bad' },
  retry: { text: 'Told to check the code again' },
};

export function noteOf(event: Event): Note | undefined {
  const { type, data } = asKnown(event);
  const by = event.data.by ? ` by ${asText(event.data.by)}` : '';
  const sessionId = asText(event.data.sessionId);
  switch (type) {
    case 'turn.resumed':
      return data.recovered ? { text: 'Recovered after a crash', tone: 'warn' } : undefined;
    case 'turn.ended':
      if (data.status === 'completed') return undefined;
      return {
        text: `The turn ended as ${data.status}: ${messageOf(data.error ?? data.stopReason)}`,
        tone: data.error ? 'bad' : 'warn',
      };
    case 'turn.retried':
      return { text: `Retried${by}: the turn carries on from where it failed` };
    case 'turn.compensating': {
      const { status, error } = data.ending;
      const why = status === 'cancelled' ? 'was cancelled' : `failed${error ? `: ${messageOf(error)}` : ''}`;
      return { text: `Undoing its steps, because the turn ${why}`, tone: 'warn' };
    }
    case 'session.held':
      return { text: `Held, because ${causeOf(data.reason)}. ${asText(data.message)}`, tone: 'warn' };
    case 'session.freed':
      return { text: 'No longer held', tone: 'good' };
    case 'request.answered': {
      const decision = (data.key?.startsWith('#code') ? CODE_DECISIONS : DECISIONS)[data.decision];
      const said = data.reason ?? data.value;
      return {
        ...decision,
        text: `${decision?.text}${data.args ? ' with edits' : ''}${by}${said ? `: ${gist(said)}` : ''}`,
      };
    }
    case 'model.failed':
      // The hold has a note of its own, and a long outage would add one for each probe.
      if (data.heldUntil !== undefined) return undefined;
      return { text: `A model call failed: ${messageOf(data.error)}`, tone: 'warn' };
    case 'child.started':
      return { text: `${data.attempt ? 'Retried' : 'Started'} ${data.agent}`, sessionId };
    case 'child.completed':
      return { text: `A child ended as ${data.status}`, sessionId, tone: data.error ? 'bad' : undefined };
    case 'session.forked':
      return { text: `Forked at event ${data.at} of`, sessionId };
    case 'session.cancelled':
      return { text: `Cancelled${by}`, tone: 'warn' };
    case 'message.dropped':
      if (data.reason) return { text: asText(data.reason), tone: 'warn' };
      return { text: `A queued message was dropped: ${gist(data.input)}`, tone: 'warn' };
    case 'wait.started':
      if (data.behind) return { text: `Waits for ${behindText(data.behind)}` };
      // The failure or the hold before a backoff has said why nothing happens.
      if (sleepName(data.key) === 'backoff') return undefined;
      if (sleepName(data.key) === 'rate limit') return { text: "Waits to keep to the model's rate limit" };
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
