import type { ServedIfKnown } from '../kernel/served.js';
import type { ModelRequest, Reply } from './types.js';

export interface ModelHookCall extends ServedIfKnown {
  sessionId: string;
  tenant: string;
  model: string;
  /** Shared with the transcript: to change it, return a new one. */
  request: Readonly<ModelRequest>;
}

// biome-ignore lint/suspicious/noConfusingVoidType: a hook that only watches returns nothing
type Maybe<Value> = Value | undefined | void | PromiseLike<Value | undefined | void>;

/** They run for each attempt. A hook that throws fails the call. */
export interface ModelHooks<Known = unknown> {
  /** May replace the request, for this attempt only. */
  beforeModel?(call: ModelHookCall & Known): Maybe<{ request: ModelRequest }>;
  /** Runs before the reply is stored, and may replace it. Text that has been streamed is not taken back. */
  afterModel?(call: ModelHookCall & Known & { reply: Reply }): Maybe<{ reply: Reply }>;
}
