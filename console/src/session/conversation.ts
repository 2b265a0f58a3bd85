import type { Event } from 'perdure/client';
import {
  type CallItem,
  type Change,
  ConversationFold,
  type ProviderUse,
  providerUseOf,
  type ReplyItem,
  textOf,
} from '#conversation';
import { asText, messageOf } from '../data/format';
import { type Note, noteOf } from './notes';

/** `seq` is the event that began the item, and `forkAt` the last one that a fork from it keeps. */
type Base = { seq: number; forkAt: number; time: number };
export type ShownInput = Base & { kind: 'input'; input: unknown; by: string; steered: boolean };
export type ShownReply = Base & {
  kind: 'reply';
  text: string;
  reasoning: string;
  model: string;
  usd?: number;
  streaming: boolean;
  /** Calls of the provider's own tools, which are part of its reply. */
  providerCalls?: (CallCard & { id: string })[];
  sources?: ProviderUse['sources'];
};
export type CallCard = {
  tool: string;
  status: string;
  args?: unknown;
  edited?: boolean;
  result?: unknown;
  error?: string;
  /** Why it did not run, or has no result. */
  note?: string;
  ms?: number;
};
/** `index` is its place among the calls of one reply. */
export type ShownCall = Base & CallCard & { kind: 'call'; index: number };
export type Item = ShownInput | ShownReply | ShownCall | (Base & Note & { kind: 'note' });

const STATUSES: Record<CallItem['status'], string> = {
  waiting: 'waiting',
  running: 'running',
  retrying: 'will retry',
  cut: 'cut off',
  completed: 'ok',
  unfinished: 'unfinished',
};

/** What a chat shows of any window of a log. */
export function conversationOf(events: readonly Event[]): Item[] {
  const fold = new ConversationFold();
  const chat = new ChatItems();
  for (const event of events) chat.add(event, fold.apply(event));
  return chat.finish();
}

/** Gives each item of the conversation its place, with the notes between them. */
class ChatItems {
  readonly #items: Item[] = [];
  readonly #replies = new Map<ReplyItem, ShownReply>();
  readonly #calls = new Map<CallItem, ShownCall>();
  #lastText = '';

  add(event: Event, change: Change | undefined): void {
    const base = { seq: event.seq, forkAt: event.seq, time: event.time };
    // Judges and summaries are no part of the conversation.
    const purpose = change && 'reply' in change ? change.reply.purpose : undefined;
    if (change && purpose !== 'guardrail' && purpose !== 'summary') this.#addChange(change, base);
    const note = noteOf(event);
    if (note) this.#items.push({ ...base, ...note, kind: 'note' });
  }

  /** The items as they stand after the last event. */
  finish(): Item[] {
    for (const [{ text, status }, shown] of this.#replies)
      Object.assign(shown, { text, streaming: status === 'streaming' });
    for (const [{ status, args, edited, outcome }, shown] of this.#calls)
      Object.assign(shown, {
        status: outcome?.error ? 'error' : outcome?.reused ? 'not run' : STATUSES[status],
        note: outcome?.note,
        args,
        edited,
        result: outcome?.result,
      });
    return this.#items.filter((item) => item.kind !== 'reply' || !isEmpty(item));
  }

  #addChange(change: Change, base: Base): void {
    if (change.kind === 'input') {
      const { value, by, steered } = change.input;
      // A fork from a message replaces it, but for the first: a fork keeps at least one event.
      const forkAt = Math.max(1, base.seq - 1);
      this.#items.push({ ...base, forkAt, kind: 'input', input: value, by: asText(by), steered });
    } else if (change.kind === 'reply_started') this.#placeReply(change.reply, base);
    else if (change.kind === 'reply_completed') this.#completeReply(change, base);
    else if (change.kind === 'call_started') this.#placeCall(change.call, base).time = base.time;
    else if (change.kind === 'call_failed') {
      const shown = this.#placeCall(change.call, base);
      if (change.call.status === 'retrying') shown.error = messageOf(change.failure.error);
    } else if (change.kind === 'call_completed') {
      const { call, outcome, ms } = change;
      Object.assign(this.#placeCall(call, base), {
        error: outcome.error && messageOf(outcome.error),
        ms,
        forkAt: base.seq,
      });
    } else if (change.kind === 'turn_ended') this.#addOutput(asText(change.ending.output ?? ''), base);
  }

  #completeReply({ reply, completion: { content, usage } }: Change & { kind: 'reply_completed' }, base: Base): void {
    const { providerCalls, sources } = providerUseOf(content);
    Object.assign(this.#placeReply(reply, base), {
      reasoning: textOf(content, 'reasoning'),
      providerCalls: providerCalls?.map(providerCardOf),
      sources,
      usd: usage?.usd,
      forkAt: base.seq,
    });
    this.#lastText = reply.text;
    for (const [index, call] of reply.calls.entries()) this.#placeCall(call, base).index = index;
  }

  /** A workflow's output, or one that a tool or a guardrail supplied, has not been shown as a reply. */
  #addOutput(text: string, base: Base): void {
    if (text.trim() !== this.#lastText.trim())
      this.#items.push({ ...base, kind: 'reply', text, reasoning: '', model: 'output', streaming: false });
    this.#lastText = '';
  }

  #placeReply(reply: ReplyItem, base: Base): ShownReply {
    const model = asText(reply.model);
    return this.#place(this.#replies, reply, {
      ...base,
      kind: 'reply',
      text: '',
      reasoning: '',
      model,
      streaming: true,
    });
  }

  #placeCall(call: CallItem, base: Base): ShownCall {
    return this.#place(this.#calls, call, { ...base, kind: 'call', tool: asText(call.tool), status: '', index: 0 });
  }

  /** An item is shown where it was first seen. */
  #place<Source, Shown extends Item>(placed: Map<Source, Shown>, source: Source, fresh: NoInfer<Shown>): Shown {
    const known = placed.get(source);
    if (known) return known;
    placed.set(source, fresh);
    this.#items.push(fresh);
    return fresh;
  }
}

function providerCardOf({ isError, ...call }: NonNullable<ProviderUse['providerCalls']>[number]): CallCard {
  if (isError) return { ...call, status: 'error', result: undefined, error: asText(call.result) };
  return { ...call, status: 'result' in call ? 'ok' : 'started' };
}

function isEmpty({ streaming, text, reasoning, providerCalls, sources }: ShownReply): boolean {
  return !(streaming || text || reasoning || providerCalls || sources);
}
