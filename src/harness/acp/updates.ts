import type { SessionUpdate } from '@agentclientprotocol/sdk';
import { eventType, type Fold, type HarnessTurn, isRecord, type Json, toJson } from '../adapter.js';
import { beginsAfresh, emptyOutside, foldOutside, type Outside, type Reply } from '../outside/reply.js';

export interface State extends Outside {
  /** The assistant's own id for the conversation. */
  acpSession?: string;
  /** What the assistant last said that its session has cost. */
  sessionUsd: number;
  turnUsd: number;
  /** Where in `text` the last message begins. */
  answerAt: number;
  /** The key of the last step that was cut off. */
  cut?: string;
}

export const Connected = eventType<{ acpSession: string; reloaded: boolean }>('acp.connected');
const Updated = eventType<{ update: Json }>('acp.update');
const Thought = eventType<{ text: string }>('acp.thought');
const Costed = eventType<{ sessionUsd: number }>('acp.cost');

export const fold: Fold<State> = {
  version: 1,
  initial: () => ({ ...emptyOutside(), sessionUsd: 0, turnUsd: 0, answerAt: 0 }),
  apply(state, event) {
    foldOutside(state, event);
    // A fork that loaded its parent's ACP session would add to the parent's conversation.
    if (event.type === 'session.forked') state.acpSession = undefined;
    if (beginsAfresh(event)) Object.assign(state, { turnUsd: 0, answerAt: 0, cut: undefined });
    else if (event.type === 'prompt.failed') state.cut = String(event.data.key);
    else if (Connected.is(event)) {
      state.acpSession = event.data.acpSession;
      state.answerAt = state.text.length;
      if (!event.data.reloaded) state.sessionUsd = 0;
    } else if (Updated.is(event)) {
      const { update } = event.data;
      if (isRecord(update) && update.sessionUpdate === 'tool_call') state.answerAt = state.text.length;
    } else if (Costed.is(event)) {
      const { sessionUsd } = event.data;
      // A total that falls has started again from nothing in a new process.
      state.turnUsd += sessionUsd - (sessionUsd < state.sessionUsd ? 0 : state.sessionUsd);
      state.sessionUsd = sessionUsd;
    }
  },
};

/** Writes an assistant's updates to the log. A thought comes a word at a time, and is logged whole. */
export class Updates {
  readonly #turn: HarnessTurn<State>;
  readonly #reply: Reply;
  #thought = '';

  constructor(turn: HarnessTurn<State>, reply: Reply) {
    this.#turn = turn;
    this.#reply = reply;
  }

  add(update: SessionUpdate): void {
    if (update.sessionUpdate === 'agent_thought_chunk' && update.content.type === 'text') {
      this.#thought += update.content.text;
    } else if (update.sessionUpdate === 'agent_message_chunk' && update.content.type === 'text') {
      this.#endThought();
      this.#reply.add(update.content.text);
    } else if (update.sessionUpdate === 'usage_update') {
      if (update.cost?.currency === 'USD') this.#turn.record(Costed({ sessionUsd: Math.max(0, update.cost.amount) }));
    } else {
      if (update.sessionUpdate === 'tool_call') this.flush();
      this.#turn.record(Updated({ update: toJson(update) ?? null }));
    }
  }

  /** The message under way has ended. */
  flush(): void {
    this.#endThought();
    this.#reply.flush(true);
  }

  #endThought(): void {
    if (this.#thought) this.#turn.record(Thought({ text: this.#thought }));
    this.#thought = '';
  }
}
