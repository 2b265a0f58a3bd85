import { isDeepStrictEqual } from 'node:util';
import type { Reply, Said } from '../../features/chat/pieces.js';
import { areAlike, callIn, heldPartOf, restOfJson, textIn } from './compare.js';
import { type AgUiEvent, type Message, messagesOf, NO_ARGUMENTS, type ToolCall, unfinishedIn } from './messages.js';
import { snapshotsFor } from './snapshot.js';

type Conversation = readonly (Said | Reply)[];
type Kind = 'assistant' | 'reasoning' | 'call';

/**
 * The messages that a page holds, and the events that bring them up to date. It starts from what the page says it has,
 * which decides only how much the page is sent. Events add to a reply, and a snapshot makes any other change.
 */
export class PageCopy {
  /** By id, in the page's order. */
  #held: Map<string, Message>;
  /** What this run has started and not yet ended. */
  readonly #open = new Map<string, Kind>();
  /** The calls that this run has started and given no result. */
  readonly #unanswered = new Set<string>();
  /** What the latest update left the page with. While only that reply grows, the rest need not be compared again. */
  #latest: { reply: Reply; messages: Message[] } | undefined;
  #wantsSnapshot: boolean;

  constructor(held: readonly Message[], wantsSnapshot: boolean) {
    this.#held = byId(held);
    this.#wantsSnapshot = wantsSnapshot;
  }

  /** Adds what is new in one reply of the conversation. With `last`, it also ends whatever is still open. */
  update(conversation: Conversation, reply: Reply, last = false): AgUiEvent[] {
    const messages = messagesOf(reply);
    const held = heldPartOf(messages, this.#held);
    const grew = this.#latest?.reply === reply && areAlike(this.#latest.messages, held);
    const wanted = (): Message[] => conversation.flatMap((each) => (each === reply ? held : messagesOf(each)));
    const mending = grew ? [] : this.#mend(wanted(), messages);
    const unfinished = last ? new Set<string>() : unfinishedIn(reply);
    const adding = messages.flatMap((message) => this.#add(message, unfinished));
    this.#latest = { reply, messages: heldPartOf(messages, this.#held) };
    return [...mending, ...adding];
  }

  /** A snapshot of the whole conversation, unless the page has just that. */
  finish(conversation: Conversation): AgUiEvent[] {
    const messages = conversation.flatMap(messagesOf);
    return this.#mend(messages, messages);
  }

  /** `coming` has the calls that the page will have once events have followed the snapshot. */
  #mend(wanted: Message[], coming: Message[]): AgUiEvent[] {
    const has = [...this.#held.values()];
    if (!this.#wantsSnapshot && areAlike(has, wanted)) return [];
    const [kept, due] = [idsIn(wanted), idsIn(coming)];
    const events = [...this.#open.keys()].flatMap((id) => (kept.has(id) ? [] : this.#end(id)));
    // A client takes each call that a run left without a result for one that the page must run.
    for (const toolCallId of this.#unanswered)
      if (!kept.has(toolCallId) && !due.has(toolCallId))
        events.push(this.#result({ id: `${toolCallId}-result`, toolCallId, content: 'The call was taken back.' }));
    this.#held = byId(wanted.filter(({ role }) => role !== 'activity'));
    this.#wantsSnapshot = false;
    return [...events, ...snapshotsFor(has, wanted)];
  }

  #add(message: Message, unfinished: ReadonlySet<string>): AgUiEvent[] {
    const { id: messageId, role, content, activityType } = message;
    const has = this.#held.get(messageId);
    if (role === 'tool' || role === 'activity') {
      this.#held.set(messageId, message);
      if (has && isDeepStrictEqual(has.content, content)) return [];
      return [
        role === 'tool' ? this.#result(message) : { type: 'ACTIVITY_SNAPSHOT', messageId, activityType, content },
      ];
    }
    const delta = textIn(message).slice(textIn(has).length);
    const events = delta ? this.#write(messageId, role === 'reasoning' ? role : 'assistant', delta) : [];
    if (!unfinished.has(messageId)) events.push(...this.#end(messageId));
    const toolCalls = message.toolCalls?.map((call) => {
      const json = this.#addCall(events, call, messageId, callIn(has, call.id), unfinished.has(call.id));
      return { ...call, function: { ...call.function, arguments: json } };
    });
    this.#held.set(messageId, { ...message, toolCalls });
    return events;
  }

  #write(messageId: string, role: 'assistant' | 'reasoning', delta: string): AgUiEvent[] {
    const prefix = role === 'reasoning' ? 'REASONING_MESSAGE' : 'TEXT_MESSAGE';
    const events: AgUiEvent[] = [];
    if (!this.#open.has(messageId)) {
      if (role === 'reasoning') events.push({ type: 'REASONING_START', messageId });
      events.push({ type: `${prefix}_START`, messageId, role });
    }
    this.#open.set(messageId, role);
    return [...events, { type: `${prefix}_CONTENT`, messageId, delta }];
  }

  /** Adds to `events`, and returns the arguments that the page then has. */
  #addCall(
    events: AgUiEvent[],
    { id: toolCallId, function: { name: toolCallName, arguments: wanted } }: ToolCall,
    parentMessageId: string,
    has: ToolCall | undefined,
    unfinished: boolean,
  ): string {
    let json = has?.function.arguments ?? '';
    // Nothing could be added to "{}", should the arguments be revealed.
    let delta = unfinished && wanted === NO_ARGUMENTS ? '' : (restOfJson(json, wanted) ?? '');
    if (!this.#open.has(toolCallId) && (!has || delta)) {
      events.push({ type: 'TOOL_CALL_START', toolCallId, toolCallName, parentMessageId });
      this.#open.set(toolCallId, 'call');
      this.#unanswered.add(toolCallId);
      // A call that is started again has its arguments replaced.
      [json, delta] = ['', json + delta];
    }
    if (delta) events.push({ type: 'TOOL_CALL_ARGS', toolCallId, delta });
    if (!unfinished) events.push(...this.#end(toolCallId));
    return json + delta;
  }

  #result({ id: messageId, toolCallId = '', content, metadata }: Omit<Message, 'role'>): AgUiEvent {
    this.#unanswered.delete(toolCallId);
    return { type: 'TOOL_CALL_RESULT', messageId, toolCallId, role: 'tool', content, metadata };
  }

  #end(id: string): AgUiEvent[] {
    const kind = this.#open.get(id);
    this.#open.delete(id);
    if (kind === 'call') return [{ type: 'TOOL_CALL_END', toolCallId: id }];
    if (kind === 'reasoning')
      return ['REASONING_MESSAGE_END', 'REASONING_END'].map((type) => ({ type, messageId: id }));
    return kind ? [{ type: 'TEXT_MESSAGE_END', messageId: id }] : [];
  }
}

function byId(messages: readonly Message[]): Map<string, Message> {
  return new Map(messages.map((message) => [message.id, message]));
}

function idsIn(messages: readonly Message[]): Set<string> {
  return new Set(messages.flatMap(({ id, toolCalls = [] }) => [id, ...toolCalls.map((call) => call.id)]));
}
