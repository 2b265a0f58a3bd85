import { isPerdureError, messageOf, PerdureError, storedWith, storeError } from '../kernel/errors.js';
import type { Fields } from '../kernel/events.js';
import { toJson } from '../kernel/json.js';
import { lazyFields } from '../kernel/lazy.js';
import { servedBy } from '../kernel/served.js';
import type { Reconciled, StepCall } from '../kernel/step.js';
import type { Turn } from '../kernel/turn.js';
import type { Database } from '../store/database.js';
import type { Call } from './call.js';
import { redactionsOf } from './guardrail.js';
import { isPause, storedPause } from './pause.js';
import { redactText } from './redact.js';
import { ToolAttempt } from './stored.js';
import type { Tool, ToolCall } from './tool.js';

const withStep = lazyFields<StepCall, StepCall>({
  idempotencyKey: (step) => step.idempotencyKey,
  signal: (step) => step.signal,
});

/** Runs a tool's own functions for a call that the gate has admitted, and then the hooks on what they gave. */
export class Invocation {
  readonly #turn: Turn;
  readonly #call: Call;
  readonly #database: Database;

  constructor(turn: Turn, call: Call, database: Database) {
    this.#turn = turn;
    this.#call = call;
    this.#database = database;
  }

  async reconcile(tool: Tool, args: unknown, parsed: unknown, step: StepCall): Promise<Reconciled> {
    const memo: Fields = {};
    let verdict: Reconciled | undefined;
    try {
      verdict = await tool.reconcile?.(parsed, this.#toolCall(step, memo));
    } catch (error) {
      throw new Error(this.#redacted(error));
    }
    if (typeof verdict?.done !== 'boolean') throw new Error('It did not return { done }.');
    return verdict.done
      ? { done: true, result: new ToolAttempt(await this.afterHooks(args, { result: verdict.result }), memo) }
      : verdict;
  }

  async attempt(args: unknown, step: StepCall, execute: (call: ToolCall) => unknown): Promise<ToolAttempt> {
    const memo: Fields = {};
    let ending: ToolAttempt['ending'];
    try {
      ending = { result: await execute(this.#toolCall(step, memo)) };
    } catch (error) {
      if (step.signal.aborted) throw error;
      if (isPause(error)) return new ToolAttempt({ error: storedPause(error) }, memo);
      if (isPerdureError(error, 'outcome_unknown')) throw new PerdureError('outcome_unknown', this.#redacted(error));
      ending = { error: { ...storeError(error, `${this.#call.kind ?? 'tool'}_failed`), ...storedWith(error) } };
    }
    return new ToolAttempt(this.#call.hooks?.length ? await this.afterHooks(args, ending) : ending, memo);
  }

  async afterHooks(args: unknown, first: ToolAttempt['ending']): Promise<ToolAttempt['ending']> {
    let ending = first;
    try {
      for (const hooks of this.#call.hooks ?? []) {
        if (!hooks.afterTool) continue;
        const change = await hooks.afterTool({
          ...servedBy(this.#turn),
          tool: this.#call.name,
          args: toJson(args),
          ...ending,
        });
        if (typeof change === 'object' && change !== null && 'result' in change) ending = { result: change.result };
      }
      return ending;
    } catch (error) {
      return {
        error: { code: 'hook_failed', message: `The call ran, but a hook failed on its result: ${messageOf(error)}` },
      };
    }
  }

  #toolCall(step: StepCall, changes: Fields): ToolCall {
    const turn = this.#turn;
    const memo: ToolCall['memo'] = {
      get: (name) => toJson([changes, turn.memo].find((values) => Object.hasOwn(values, name))?.[name]),
      set: (name, value) => void Object.assign(changes, { [name]: toJson(value) }),
    };
    return withStep(Object.assign(servedBy(turn), { memo, turn, key: this.#call.key, database: this.#database }), step);
  }

  /** The kernel stores an error's message as it is thrown. */
  #redacted(error: unknown): string {
    return redactText(redactionsOf(this.#call.guardrails ?? []), messageOf(error), 'result', this.#call.name);
  }
}
