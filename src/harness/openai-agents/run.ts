import type { AgentConfiguration } from '@openai/agents-core';
import { type HarnessTurn, PerdureError } from '../adapter.js';
import type { State } from './state.js';

/** An agent of any context and output. */
export type AnyAgent = Exclude<AgentConfiguration['handoffs'][number], { toolName: string }>;

/** Notes what a tool call writes to a context, and writes it again in a replay. */
export interface CallWatch {
  during<Result>(key: string, call: () => Promise<Result>): Promise<Result>;
  replay(key: string): void;
  /** For code that runs again in a replay: what it wrote the first time then replaces what it writes. */
  steadily<Result>(key: string, call: () => Result | Promise<Result>): Promise<Result>;
}

/** One turn's run, with the runs that its guardrails and tools start. */
export interface Run {
  turn: HarnessTurn<State>;
  modelId: string | undefined;
  /** By context. A guardrail may give its own run another. */
  watches: WeakMap<object, CallWatch>;
  /** The only `RunState` that may be resumed, since its agents are known to pass the gates. */
  resumed?: object;
}

/** Fails the turn. A mere throw inside a tool would be shown to the model, which would carry on. */
export function refuse({ turn }: Run, message: string): never {
  const error = new PerdureError('invalid_config', message);
  void turn.end({ status: 'failed', stopReason: 'error', error: { code: error.code, message } });
  throw error;
}

/** Arguments that are not JSON go on as text, for the SDK to refuse in its own words. */
export function parsedArguments(input: string): unknown {
  try {
    return JSON.parse(input);
  } catch {
    return input;
  }
}

/** `target` with some of its members replaced. Its own methods still reach its private fields. */
export function overriding<Target extends object>(target: Target, members: Partial<Target>): Target {
  return new Proxy(target, {
    get(_, name) {
      const value: unknown = Reflect.get(Object.hasOwn(members, name) ? members : target, name);
      return typeof value === 'function' && name !== 'constructor' ? value.bind(target) : value;
    },
  });
}
