import type { SessionUpdate } from '@agentclientprotocol/sdk';
import {
  AcpConnected,
  AcpCosted,
  AcpThought,
  AcpUpdated,
  type Fold,
  type HarnessTurn,
  isEvent,
  isRecord,
  toJson,
} from '../adapter.js';
import { beginsAfresh, emptyOutside, foldOutside, type Outside, type Reply } from '../outside/reply.js';
import { modeAfter, type Selectors } from './choices.js';

export interface State extends Outside {
  /** The assistant's own id for the conversation. */
  acpSession?: string;
  selectors?: Selectors;
  /** The mode to which the assistant itself has switched in this turn. */
  switchedTo?: string;
  /** What the assistant last said that its session has cost. */
  sessionUsd: number;
  turnUsd: number;
  /** Where in `text` the last message begins. */
  answerAt: number;
  /** The key of the last step that was cut off. */
  cut?: string;
}

export const fold: Fold<State> = {
  version: 2,
  initial: () => ({ ...emptyOutside(), sessionUsd: 0, turnUsd: 0, answerAt: 0 }),
  apply(state, event) {
    foldOutside(state, event);
    // A fork that loaded its parent's ACP session would add to the parent's conversation.
    if (isEvent(event, 'session.forked')) state.acpSession = undefined;
    if (beginsAfresh(event)) Object.assign(state, { turnUsd: 0, answerAt: 0, cut: undefined, switchedTo: undefined });
    else if (isEvent(event, 'prompt.failed')) state.cut = event.data.key;
    else if (AcpConnected.is(event)) {
      state.acpSession = event.data.acpSession;
      state.selectors = event.data.selectors;
      state.answerAt = state.text.length;
      if (!event.data.reloaded) state.sessionUsd = 0;
    } else if (AcpUpdated.is(event)) {
      const { update } = event.data;
      if (isRecord(update) && update.sessionUpdate === 'tool_call') state.answerAt = state.text.length;
      state.switchedTo = modeAfter(update, state.selectors) ?? state.switchedTo;
    } else if (AcpCosted.is(event)) {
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
      if (update.cost?.currency === 'USD')
        this.#turn.record(AcpCosted({ sessionUsd: Math.max(0, update.cost.amount) }));
    } else {
      if (update.sessionUpdate === 'tool_call') this.flush();
      this.#turn.record(AcpUpdated({ update: toJson(update) ?? null }));
    }
  }

  /** The message under way has ended. */
  flush(): void {
    this.#endThought();
    this.#reply.flush(true);
  }

  #endThought(): void {
    if (this.#thought) this.#turn.record(AcpThought({ text: this.#thought }));
    this.#thought = '';
  }
}
