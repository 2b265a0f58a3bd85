import { AsyncLocalStorage } from 'node:async_hooks';
import type { Services } from '../definition/definition.js';
import type { Stored } from '../kernel/json.js';
import { checkChoice, checkKeys, checkPositive, misconfigured } from '../kernel/options.js';
import type { Effect, Reconciled, StepCall, StepOptions } from '../kernel/step.js';
import type { Turn } from '../kernel/turn.js';
import type { RetryOptions } from '../model/call.js';
import { resultOf } from '../tool/results.js';
import type { SchemaLike } from '../tool/schema.js';
import { stepTool } from '../tool/step-permission.js';
import { EFFECTS } from '../tool/tool.js';
import { StepOutput } from './step-output.js';

export interface WorkflowStepOptions<Result> {
  /** Default `unsafe`: if it is cut off, it never runs again by itself. */
  effect?: Effect;
  timeoutSeconds?: number;
  /** Finds out whether an unsafe step that was cut off took effect. */
  reconcile?(call: StepCall): Reconciled<Result> | PromiseLike<Reconciled<Result>>;
  /** Its key in earlier code, so that turns which ran it under that key do not run it again. */
  was?: string | readonly string[];
  /** Runs it again after it throws, under the same idempotency key. By default it is not. */
  retry?: RetryOptions;
}

/** These two fit one type of result alone. They stand apart so that steps of several types can share the rest. */
export interface OwnStepOptions<Result, Output> extends WorkflowStepOptions<Result> {
  /** The shape of its result. A new result that does not fit throws; one recorded by other code holds the session. */
  output?: SchemaLike<Output>;
  /** Undoes it if the turn later fails or is cancelled. It gets the result as recorded, not as `output` parses it. */
  compensate?(result: Stored<Result>, call: StepCall): unknown;
}

/** The step whose function is running. Replay skips that function, so whatever it did with the context would be lost. */
export const insideStep = new AsyncLocalStorage<{ key: string; turn: Turn }>();

const OPTIONS = ['effect', 'timeoutSeconds', 'reconcile', 'was', 'output', 'retry', 'compensate'];

export function checkStep<Result>(subject: string, act: unknown, options: OwnStepOptions<Result, unknown>): void {
  checkKeys(subject, options, OPTIONS);
  const { effect, timeoutSeconds, retry } = options;
  checkChoice(subject, 'effect', effect, EFFECTS);
  checkPositive(subject, { timeoutSeconds });
  if (typeof act !== 'function')
    throw misconfigured(subject, 'give a function after the key, as in () => load(). A promise has already started.');
  for (const name of ['reconcile', 'compensate'] as const)
    if (options[name] !== undefined && typeof options[name] !== 'function')
      throw misconfigured(subject, `"${name}" must be a function.`);
  checkRetry(subject, retry);
}

export function checkRetry(subject: string, retry: RetryOptions | undefined): void {
  if (retry === undefined) return;
  checkKeys(`${subject}, in "retry"`, retry, ['attempts', 'firstSeconds', 'longestSeconds']);
  checkPositive(subject, retry);
}

/** Runs a workflow's step through the tool gate. The log knows it by `key`, and its code by `name`. */
export async function runWorkflowStep<Result, Output>(
  turn: Turn,
  services: Services,
  { key, name }: { key: string; name: string },
  act: (call: StepCall) => unknown,
  options: OwnStepOptions<Result, Output>,
): Promise<Stored<Output>> {
  const { effect = 'unsafe', timeoutSeconds, reconcile, compensate } = options;
  const output = options.output && new StepOutput(turn, key, options.output);
  const retry = retryOf(options.retry);
  const inside = <Value>(run: (call: StepCall) => Value, { idempotencyKey, signal }: StepCall): Value =>
    insideStep.run({ key, turn }, run, { idempotencyKey, signal });
  const tool = stepTool(key, effect, (_args, call) => (output ? output.note(inside(act, call)) : inside(act, call)));
  const findOut = reconcile && ((call: StepCall) => inside(reconcile, call));
  Object.assign(tool, { timeoutSeconds, reconcile: findOut && ((_args: unknown, call: StepCall) => findOut(call)) });
  if (compensate)
    turn.parts.undoWith(key, {
      run: (result, call) => inside((own) => compensate(resultOf({ result }), own), call),
      options: { effect, retry, reconcile: findOut, timeoutMs: timeoutSeconds && timeoutSeconds * 1000 },
    });

  const step = { retry, compensates: compensate !== undefined, output, names: [name].concat(options.was ?? []) };
  const outcome = await services.callTool(turn, {
    key,
    name: key,
    args: {},
    tools: new Map([[key, tool]]),
    kind: 'step',
    step,
  });
  return resultOf(output ? await output.verify(outcome) : outcome);
}

export function retryOf(retry: RetryOptions | undefined): StepOptions['retry'] {
  if (!retry) return undefined;
  const { attempts = 5, firstSeconds = 0.5, longestSeconds = 60 } = retry;
  return { attempts, firstMs: firstSeconds * 1000, longestMs: longestSeconds * 1000 };
}
