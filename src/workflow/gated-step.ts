import { AsyncLocalStorage } from 'node:async_hooks';
import type { Services } from '../definition/definition.js';
import type { Spends } from '../kernel/events.js';
import type { Stored } from '../kernel/json.js';
import { checkKeys, misconfigured } from '../kernel/options.js';
import { servedBy } from '../kernel/served.js';
import type { Effect, Outcome, Reconciled, StepCall } from '../kernel/step.js';
import type { Turn } from '../kernel/turn.js';
import type { RetryOptions } from '../model/call.js';
import type { Call } from '../tool/call.js';
import { resultOf } from '../tool/results.js';
import type { SchemaLike } from '../tool/schema.js';
import { stepTool } from '../tool/step-permission.js';
import { type PreparedStep, STEP_OPTIONS } from './step.js';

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
  /** A business key, such as `refund:A-17`. If a step or a call with this key has been done, this one gives its result. */
  once?: string;
  /** The whole units that it draws from each named budget. At a budget's cap, it waits. */
  spends?: Spends;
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

/** The checks that a workflow makes on a step's options, besides those of `checkStep`. */
export function checkGatedStep<Result>(subject: string, options: OwnStepOptions<Result, unknown>): void {
  checkKeys(subject, options, [...STEP_OPTIONS, 'compensate', 'once', 'spends']);
  for (const name of ['reconcile', 'compensate'] as const)
    if (options[name] !== undefined && typeof options[name] !== 'function')
      throw misconfigured(subject, `"${name}" must be a function.`);
  for (const name of ['once', 'spends'] as const)
    if (typeof options[name] === 'function')
      throw misconfigured(subject, `a step has no arguments, so its "${name}" is a value and not a function.`);
}

/** Runs a workflow's step through the tool gate. `name` is its key as the code gave it, by which an operator turns it off. */
export function runGatedStep<Result>(
  turn: Turn,
  services: Services,
  name: string,
  { key, act, effect, timeoutMs, retry, output }: PreparedStep,
  { timeoutSeconds, reconcile, compensate, was = [], once, spends }: OwnStepOptions<Result, unknown>,
  recheck: NonNullable<Call['step']>['recheck'],
): Promise<Outcome> {
  const inside = <Value>(run: (call: StepCall) => Value, { idempotencyKey, signal }: StepCall): Value =>
    insideStep.run({ key, turn }, run, { ...servedBy(turn), idempotencyKey, signal });
  const tool = stepTool(key, effect, (_args, call) => inside(act, call));
  const findOut = reconcile && ((call: StepCall) => inside(reconcile, call));
  Object.assign(tool, { timeoutSeconds, reconcile: findOut && ((_args: unknown, call: StepCall) => findOut(call)) });
  if (once !== undefined) tool.once = () => once;
  if (spends !== undefined) tool.spends = () => spends;
  if (compensate)
    turn.parts.undoWith(key, {
      run: (result, call) => inside((own) => compensate(resultOf({ result }), own), call),
      options: { effect, retry, reconcile: findOut, timeoutMs },
    });

  const step = { retry, compensates: compensate !== undefined, output, names: [name].concat(was), recheck };
  return services.callTool(turn, { key, name: key, args: {}, tools: new Map([[key, tool]]), kind: 'step', step });
}
