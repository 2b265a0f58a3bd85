import { isPerdureError, messageOf, PerdureError, storedWith, storeError } from '../kernel/errors.js';
import type { Fields } from '../kernel/events.js';
import { digest } from '../kernel/ids.js';
import { toJson } from '../kernel/json.js';
import { lazyFields } from '../kernel/lazy.js';
import { type Served, servedBy } from '../kernel/served.js';
import type { Reconciled, StepCall } from '../kernel/step.js';
import type { Turn } from '../kernel/turn.js';
import type { Database } from '../store/database.js';
import { type Facts, factsFrom } from './approval.js';
import type { Call } from './call.js';
import { redactionsOf } from './guardrail.js';
import { type Instead, refuse } from './instead.js';
import { isPause, storedPause } from './pause.js';
import { redact, redactText } from './redact.js';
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
    if (!verdict.done) return verdict;
    const ending = { result: verdict.result };
    return { done: true, result: new ToolAttempt(await this.afterHooks(args, ending), memo, ending) };
  }

  /** The facts that an approval of this call rests on, as they are now. It has as long as the call itself would. */
  recheck(tool: Tool, parsed: unknown): Promise<Facts | Instead> {
    const turn = this.#turn;
    const { key, name, guardrails = [] } = this.#call;
    const { timeoutSeconds: seconds } = tool;
    const late = new AbortController();
    const timeOut = (): void => late.abort(new Error(`Timed out after ${seconds} s.`));
    const step = {
      idempotencyKey: digest(turn.session.uid, turn.number, key, 'recheck', turn.now()),
      signal: AbortSignal.any([turn.signal, late.signal]),
    };
    return turn.work(async () => {
      const stopTimer = seconds === undefined ? undefined : turn.parts.clock.timer(seconds * 1000, timeOut);
      try {
        const value = await new Promise((resolve, reject) => {
          late.signal.addEventListener('abort', () => reject(late.signal.reason));
          Promise.resolve(tool.recheck?.(parsed, this.#toolCall(step, {}))).then(resolve, reject);
        });
        return factsFrom(turn, value, (json) => redact(redactionsOf(guardrails), json, 'result', name));
      } catch (error) {
        return refuse(
          'recheck_failed',
          `"${name}" did not run, because its "recheck" failed: ${this.#redacted(error)}`,
        );
      } finally {
        stopTimer?.();
      }
    });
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
    return new ToolAttempt(this.#call.hooks?.length ? await this.afterHooks(args, ending) : ending, memo, ending);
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

  #toolCall(step: StepCall, changes: Fields): ToolCall & Served {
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
