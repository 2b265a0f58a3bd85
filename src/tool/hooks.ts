import type { StoredError } from '../kernel/errors.js';
import type { ServedIfKnown } from '../kernel/served.js';

export interface ToolHookCall extends ServedIfKnown {
  sessionId: string;
  tenant: string;
  tool: string;
  args: unknown;
}

/** Other arguments, a result in place of the call, or the reason to refuse it. */
export type BeforeToolResult = { args: unknown } | { result: unknown } | { deny: string };

// biome-ignore lint/suspicious/noConfusingVoidType: a hook that only watches returns nothing
type Maybe<Value> = Value | undefined | void | PromiseLike<Value | undefined | void>;

/** A hook that throws makes the call fail. Hooks do not run for a call that is answered from the log. */
export interface ToolHooks<Known = unknown> {
  /** Runs before approval, and again if the approver edits the arguments. */
  beforeTool?(call: ToolHookCall & Known): Maybe<BeforeToolResult>;
  /** Runs before the outcome is stored, and may replace it. */
  afterTool?(call: ToolHookCall & Known & { result?: unknown; error?: StoredError }): Maybe<{ result: unknown }>;
}
