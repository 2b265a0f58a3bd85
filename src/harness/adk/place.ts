import { AsyncLocalStorage } from 'node:async_hooks';
import type { BaseTool, Context, InvocationContext } from '@google/adk';
import type { HarnessTurn, ToolRule } from '../adapter.js';
import type { Credentials } from './credentials.js';

/** A tool call that has been through the gate. */
export interface PassedCall {
  tool: BaseTool;
  args: Record<string, unknown>;
  context: Context;
  /** What it failed with. */
  error?: string;
}

/** What the parts of the adapter share while one turn runs on one worker. */
export interface Run {
  readonly turn: HarnessTurn;
  readonly rules: Readonly<Record<string, ToolRule>>;
  readonly repeatable: readonly string[] | true;
  readonly credentials: Credentials;
  /** By the call's id. */
  readonly calls: Map<string, PassedCall>;
  /** The calls of long-running tools that have yet to be answered, by the context of the agent that made them. */
  readonly unfinished: WeakMap<InvocationContext, PassedCall[]>;
  /** The ids of ADK's requests that the adapter has put to a person, and of the calls that they were about. */
  readonly asked: Set<string>;
  /** The gate's errors, by the words in which ADK reports each. */
  readonly modelFailures: Map<string, unknown>;
}

/** Where in a turn some code is running. */
export interface Place {
  readonly run: Run;
  /** Inside a workflow's node. */
  readonly inNode?: boolean;
  /** What the keys of calls start with, to tell apart the runs of one agent that happen at once. */
  readonly scope?: string;
  /** Inside a tool that is recorded as a whole. */
  readonly inTool?: boolean;
  /** Tells the enclosing node that it is about to start something which may wait for a person. */
  readonly beforeCall?: () => void;
}

const current = new AsyncLocalStorage<Place | undefined>();

/** Undefined outside a session, where ADK must behave as it always does. */
export function here(): Place | undefined {
  return current.getStore();
}

export function at<Result>(place: Place | undefined, task: () => Result): Result {
  return current.run(place, task);
}

/** A generator runs in the context of whoever asks for its next item, so each request is made from `place`. */
export function iterateAt<Item>(place: Place, items: AsyncGenerator<Item>): AsyncIterable<Item> {
  return {
    [Symbol.asyncIterator]: () => ({
      next: () => at(place, () => items.next()),
      return: (value) => at(place, () => items.return(value)),
    }),
  };
}

/** A new key for a call or a request that is about to be made. */
export function keyAt(place: Place, name: string, identity?: unknown): string {
  place.beforeCall?.();
  return place.run.turn.key(place.scope ? `${place.scope}/${name}` : name, identity);
}

/** ADK turns what is thrown into an event and goes on, so this ends the turn itself. */
export function refuse({ turn }: Run, message: string): Promise<never> {
  return turn.end({ status: 'failed', stopReason: 'error', error: { code: 'invalid_config', message } });
}
