import type { Event, Request } from '../kernel/events.js';
import type { ReplyPart } from '../model/types.js';
import type { CallItem, Change, ReplyItem } from './items.js';
import { asKnown, type EventData, type KnownEvent } from './known-event.js';

type CallEvent = KnownEvent<`${CallItem['kind']}.${'started' | 'failed' | 'completed'}`>;

/** A call that later events may still concern, with the list of its reply's calls and the event that ended it. */
type Tracked = { call: CallItem; siblings?: CallItem[]; endSeq?: number };

/**
 * Reads a log as a conversation, one event at a time and from any point. An item whose beginning was not read starts
 * where it is first seen.
 *
 * The fold keeps only what later events can change, so its size does not follow the length of the log. A reader that
 * wants the whole conversation keeps the items that it is given.
 */
export class ConversationFold {
  /** The number of the latest turn whose start was read. */
  turn = 0;
  /** The replies that are streaming, by key. */
  readonly #replies = new Map<string, ReplyItem>();
  /** This turn's calls that have not succeeded, by key. A retry of the turn may take any of them up again. */
  readonly #calls = new Map<string, Tracked>();
  /** The open requests, by id. Those of a detached child outlast the turn. */
  readonly #requests = new Map<string, Request>();

  /** Undefined if the event adds nothing to the conversation. */
  apply(given: Event): Change | undefined {
    const event = asKnown(given);
    switch (event.type) {
      case 'turn.started':
        this.turn = event.data.turn;
        this.#calls.clear();
        return { kind: 'input', input: { value: event.data.input, by: event.data.by, steered: false } };
      case 'message.steered':
        return { kind: 'input', input: { value: event.data.input, by: event.data.by, steered: true } };
      case 'model.started':
        return this.#startReply(event.data);
      case 'model.delta':
        return this.#growReply(event.data);
      case 'model.draft':
        return this.#draftReply(event.data);
      case 'model.completed':
        return this.#completeReply(event.data);
      case 'model.failed':
        return { kind: 'reply_failed', reply: this.#endReply(event.data, 'failed', ''), failure: event.data };
      case 'tool.started':
      case 'step.started':
        return this.#startCall(event);
      case 'tool.failed':
      case 'step.failed':
        return this.#failCall(event);
      case 'tool.completed':
      case 'step.completed':
        return this.#completeCall(event);
      case 'request.opened':
        return this.#openRequest(event.data);
      case 'request.answered':
        return { kind: 'request_answered', request: this.#takeRequest(event.data.id), answer: event.data };
      case 'request.closed':
        return { kind: 'request_closed', request: this.#takeRequest(event.data.id), id: event.data.id };
      case 'turn.ended':
        return this.#endTurn(event.data);
      case 'turn.retried':
        this.#void(new Set(event.data.voids));
        return undefined;
      default:
        return undefined;
    }
  }

  #startReply(intent: EventData['model.started']): Change {
    // A fork that was made in the middle of a reply starts that reply again, with no event to end the first attempt.
    const reply = Object.assign(this.#replies.get(intent.key) ?? {}, newReply(intent));
    this.#replies.set(reply.key, reply);
    return { kind: 'reply_started', reply };
  }

  /** Only the start of a reply says whom it speaks to, so text whose start was not read is passed over. */
  #growReply({ key, text }: EventData['model.delta']): Change | undefined {
    const reply = this.#replies.get(key);
    if (!reply) return undefined;
    reply.text += text;
    return { kind: 'reply_grew', reply, text };
  }

  #draftReply(draft: EventData['model.draft']): Change | undefined {
    const reply = this.#replies.get(draft.key);
    return reply && { kind: 'reply_drafted', reply, draft };
  }

  #completeReply(data: EventData['model.completed']): Change {
    // An imported log, or a harness's own event of this type, may have no content.
    const completion = Array.isArray(data.content) ? data : { ...data, content: [] };
    const reply = this.#endReply(completion, 'completed', textOf(completion.content, 'text'));
    for (const part of completion.content) {
      if (part.type !== 'call') continue;
      // The loop gives a call the key of its reply and its place there, since providers' ids go missing and repeat.
      const call = newCall(`${reply.key}.${reply.calls.length}`, 'tool', part.tool, part.args);
      reply.calls.push(call);
      this.#calls.set(call.key, { call, siblings: reply.calls });
    }
    return { kind: 'reply_completed', reply, completion };
  }

  #endReply(labels: ReplyLabels, status: ReplyItem['status'], text: string): ReplyItem {
    const reply = this.#replies.get(labels.key) ?? newReply(labels);
    this.#replies.delete(labels.key);
    return Object.assign(reply, { status, text });
  }

  #startCall(event: KnownEvent<'tool.started' | 'step.started'>): Change {
    const { call } = this.#callOf(event);
    call.status = 'running';
    call.args = event.data.args;
    call.edited = event.data.edited === true;
    call.startedAt = event.time;
    return { kind: 'call_started', call };
  }

  #failCall(event: KnownEvent<'tool.failed' | 'step.failed'>): Change {
    const { call } = this.#callOf(event);
    call.status = event.data.retryInMs === undefined ? 'cut' : 'retrying';
    return { kind: 'call_failed', call, failure: event.data };
  }

  #completeCall(event: KnownEvent<'tool.completed' | 'step.completed'>): Change {
    const tracked = this.#callOf(event);
    const { call } = tracked;
    const ms = call.status === 'running' ? event.time - (call.startedAt ?? event.time) : undefined;
    call.status = 'completed';
    call.outcome = event.data;
    tracked.endSeq = event.seq;
    if (!event.data.error) this.#calls.delete(call.key);
    return { kind: 'call_completed', call, outcome: event.data, ms };
  }

  /** A call that has ended stays as it was. If it is taken up again, that is a new item, later in the conversation. */
  #callOf({ type, data: { key, tool } }: CallEvent): Tracked {
    let tracked = this.#calls.get(key);
    if (!tracked || hasEnded(tracked.call)) {
      const { call: earlier, siblings } = tracked ?? {};
      const call = newCall(
        key,
        type.startsWith('step.') ? 'step' : 'tool',
        earlier?.tool ?? tool ?? key,
        earlier?.args,
      );
      if (earlier) siblings?.splice(siblings.indexOf(earlier), 1, call);
      tracked = { call, siblings };
      this.#calls.set(key, tracked);
    }
    tracked.call.ranAs = tool ?? tracked.call.ranAs;
    return tracked;
  }

  #openRequest(opened: EventData['request.opened']): Change {
    const { key, id, sessionId, kind, tool, args, message, expiresAt, approver, client, repeat } = opened;
    const { approvals, approvedBy, facts, factsBefore } = opened;
    const more = { approvals, approvedBy, facts, factsBefore };
    const request = { id, sessionId, kind, tool, args, message, expiresAt, approver, client, repeat, ...more };
    this.#requests.set(id, request);
    return { kind: 'request_opened', request, key };
  }

  #takeRequest(id: string): Request | undefined {
    const request = this.#requests.get(id);
    this.#requests.delete(id);
    return request;
  }

  #endTurn(ending: EventData['turn.ended']): Change {
    for (const reply of this.#replies.values()) reply.status = 'unfinished';
    this.#replies.clear();
    for (const { call } of this.#calls.values()) if (!hasEnded(call)) call.status = 'unfinished';
    return { kind: 'turn_ended', ending };
  }

  #void(voids: ReadonlySet<number | undefined>): void {
    for (const { call, endSeq } of this.#calls.values()) if (voids.has(endSeq)) call.voided = true;
  }
}

type ReplyLabels = Pick<EventData['model.failed'], 'key' | 'attempt' | 'model' | 'purpose'>;

function newReply({ key, attempt = 1, model, purpose }: ReplyLabels): ReplyItem {
  return { key, attempt, model, purpose, status: 'streaming', text: '', calls: [] };
}

function newCall(key: string, kind: CallItem['kind'], tool: string, args: unknown): CallItem {
  return { key, kind, tool, ranAs: tool, args, edited: false, status: 'waiting' };
}

function hasEnded({ status }: CallItem): boolean {
  return status === 'completed' || status === 'unfinished';
}

/** The text or the reasoning of a reply, all in one piece. */
export function textOf(content: readonly ReplyPart[], type: 'text' | 'reasoning'): string {
  return content.map((part) => (part.type === type ? part.text : '')).join('');
}
