import { checkChoice, checkKeys, checkPositive, misconfigured } from '../kernel/options.js';
import type { Served } from '../kernel/served.js';
import type { Effect, StepCall, StepOptions } from '../kernel/step.js';
import type { Turn } from '../kernel/turn.js';
import type { RetryOptions } from '../model/call.js';
import type { SchemaLike } from '../tool/schema.js';
import { EFFECTS } from '../tool/tool.js';
import { StepOutput } from './step-output.js';

/**
 * What a step's function is given. `StandIn` is `never` wherever `step` is called, so a function written there is sure of
 * whom it serves. In a program's own stand-in for `step` it is open, so that may pass a bare call, as it did in 0.1.0.
 */
export type ServedStepCall<StandIn> = (StepCall & Served) | (StandIn extends unknown ? StepCall : never);

/** The options that users may give to the step of a workflow and to that of a harness alike. */
export const STEP_OPTIONS: readonly string[] = ['effect', 'timeoutSeconds', 'reconcile', 'was', 'output', 'retry'];

/** The options that `Verbs.step` reads. */
export interface SharedStepOptions {
  effect?: Effect;
  timeoutSeconds?: number;
  was?: string | readonly string[];
  output?: SchemaLike;
  retry?: RetryOptions;
  /** Names its events, as in `step.started`. Only adapters change it. */
  kind?: string;
}

/** A step with its defaults filled in, and its times in the kernel's units. */
export interface PreparedStep {
  /** The key by which the log knows it. */
  key: string;
  act(call: StepCall): unknown;
  effect: Effect;
  timeoutMs: number | undefined;
  retry: StepOptions['retry'];
  /** Its `marks()` must be recorded beside the result. */
  output: StepOutput | undefined;
}

export function checkStep(subject: string, act: unknown, { effect, timeoutSeconds, retry }: SharedStepOptions): void {
  checkChoice(subject, 'effect', effect, EFFECTS);
  checkPositive(subject, { timeoutSeconds });
  if (typeof act !== 'function')
    throw misconfigured(subject, 'give a function after the key, as in () => load(). A promise has already started.');
  checkRetry(subject, retry);
}

export function checkRetry(subject: string, retry: RetryOptions | undefined): void {
  if (retry === undefined) return;
  checkKeys(`${subject}, in "retry"`, retry, ['attempts', 'firstSeconds', 'longestSeconds']);
  checkPositive(subject, retry);
}

export function prepareStep(
  turn: Turn,
  key: string,
  act: (call: StepCall) => unknown,
  { effect = 'unsafe', timeoutSeconds, retry, output: shape }: SharedStepOptions,
): PreparedStep {
  const output = shape && new StepOutput(turn, key, shape);
  return {
    key,
    act: output ? (call) => output.note(act(call)) : act,
    effect,
    timeoutMs: timeoutSeconds && timeoutSeconds * 1000,
    retry: retryOf(retry),
    output,
  };
}

function retryOf(retry: RetryOptions | undefined): StepOptions['retry'] {
  if (!retry) return undefined;
  const { attempts = 5, firstSeconds = 0.5, longestSeconds = 60 } = retry;
  return { attempts, firstMs: firstSeconds * 1000, longestMs: longestSeconds * 1000 };
}
