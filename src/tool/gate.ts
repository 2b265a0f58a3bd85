import { isPerdureError, messageOf, reviveError, type StoredError, storeError } from '../kernel/errors.js';
import type { Fields } from '../kernel/events.js';
import { SUBKEY } from '../kernel/journal.js';
import { asText, toJson } from '../kernel/json.js';
import type { Outcome, Reconciled, StepCall } from '../kernel/step.js';
import type { Turn } from '../kernel/turn.js';
import { type Admitted, admit, type Instead, parse, refuse } from './admit.js';
import type { Call, ToolPolicy } from './call.js';
import { inLane } from './lanes.js';
import type { Tool, ToolCall } from './tool.js';

/** What one attempt gave, on its way to the log. */
class Attempt {
  readonly ending: { result: unknown } | { error: StoredError };
  readonly memo: Fields | undefined;

  constructor(ending: Attempt['ending'], memo?: Fields) {
    this.ending = ending;
    this.memo = memo;
  }
}

/** Every tool call passes through here, whichever harness makes it. A call that fails resolves to its `error`. */
export function callTool(turn: Turn, policy: ToolPolicy, call: Call): Promise<Outcome> {
  const hooks = call.kind === 'step' ? [] : [...policy.hooks, ...(call.hooks ?? [])];
  const { key, name, args, tools, problem, kind, remainingMs } = call;
  const passage = new Passage(turn, policy, { key, name, args, tools, problem, kind, remainingMs, hooks });
  return inLane(turn, tools.get(name)?.lane, (earlier) => passage.run(earlier));
}

class Passage {
  readonly #turn: Turn;
  readonly #policy: ToolPolicy;
  readonly #call: Call;
  readonly #kind: string;
  readonly #tool: Tool | undefined;

  constructor(turn: Turn, policy: ToolPolicy, call: Call) {
    this.#turn = turn;
    this.#policy = policy;
    this.#call = call;
    this.#kind = call.kind ?? 'tool';
    this.#tool = call.tools.get(call.name);
  }

  async run(earlier?: Promise<unknown>): Promise<Outcome> {
    const turn = this.#turn;
    const tool = this.#tool;
    const { key } = this.#call;
    const recorded = turn.parts.take(key);
    if (recorded) return (await recorded).data;

    // A call with an intent has passed the gate before. What is left is to find out what became of it.
    const entry = turn.entry(key);
    const intent = entry?.intent?.data;
    const args = toJson(intent ? intent.args : this.#call.args) ?? null;
    const decide = (known: Tool): Promise<Admitted | Instead> =>
      intent ? turn.work(() => parse(known, args)) : admit(turn, this.#policy, this.#call, known);
    const verdict = !tool ? this.#unknown() : ((intent ? undefined : this.#barred()) ?? (await decide(tool)));
    if (earlier) await earlier;
    if (entry?.outcome) return entry.outcome.data; // A late outcome came meanwhile.
    // Checked again, since an approval may have taken a week.
    const final = 'instead' in verdict ? verdict : (this.#barred() ?? verdict);

    if (tool && !('instead' in final)) return tool.wait ? this.#wait(tool, final) : this.#step(final, final);
    if (intent?.effect === 'unsafe')
      return this.#step('instead' in verdict ? { args, parsed: undefined } : verdict, final);
    const fields = 'instead' in final ? final.instead : {};
    return this.#finish('result' in fields ? { ...fields, ...this.#store(fields.result) } : fields);
  }

  #unknown(): Instead {
    const { name, tools } = this.#call;
    const known = tools.size > 0 ? `The tools are: ${[...tools.keys()].join(', ')}.` : 'There are no tools.';
    return refuse('unknown_tool', `There is no tool "${name}". ${known}`);
  }

  #barred(): Instead | undefined {
    const { name, problem } = this.#call;
    if (problem !== undefined) return refuse('bad_arguments', problem);
    if (!this.#policy.isOff(this.#turn.session.tenant, name)) return undefined;
    return refuse('tool_off', `An operator has turned "${name}" off, so it did not run.`);
  }

  /** If `verdict` refuses the call, an earlier attempt is still in doubt. That gets settled, but nothing runs again. */
  #step({ args, parsed, edited }: Admitted, verdict: Admitted | Instead): Promise<Outcome> {
    const tool = this.#tool;
    const { key, name, remainingMs = Number.POSITIVE_INFINITY } = this.#call;
    const ownMs = (tool?.timeoutSeconds ?? Number.POSITIVE_INFINITY) * 1000;
    // Cutting an unsafe call short would only put it in doubt.
    const outOfTime = tool?.effect !== 'unsafe' && remainingMs < ownMs;
    const timeoutMs = outOfTime ? Math.max(1, Math.ceil(remainingMs)) : ownMs;
    const act = (step: StepCall): Promise<Attempt> | Attempt => {
      const refusal = 'instead' in verdict ? verdict : this.#barred();
      return refusal ? new Attempt(refusal.instead) : this.#attempt(args, step, (call) => tool?.execute(parsed, call));
    };
    return this.#turn.parts.step(key, act, {
      kind: this.#kind,
      effect: tool?.effect,
      labels: { tool: name },
      intent: { args, edited },
      timeoutMs: Number.isFinite(timeoutMs) ? timeoutMs : undefined,
      maxAttempts: outOfTime ? 1 : undefined,
      reconcile:
        tool?.reconcile && parsed !== undefined ? (step) => this.#reconcile(tool, args, parsed, step) : undefined,
      store: (value) => this.#store(value),
    });
  }

  async #reconcile(tool: Tool, args: unknown, parsed: unknown, step: StepCall): Promise<Reconciled> {
    const memo: Fields = {};
    const verdict = await tool.reconcile?.(parsed, this.#toolCall(step, memo));
    if (typeof verdict?.done !== 'boolean') throw new Error('It did not return { done }.');
    return verdict.done
      ? { done: true, result: new Attempt(await this.#afterHooks(args, { result: verdict.result }), memo) }
      : verdict;
  }

  async #attempt(args: unknown, step: StepCall, execute: (call: ToolCall) => unknown): Promise<Attempt> {
    const memo: Fields = {};
    let ending: Attempt['ending'];
    try {
      ending = { result: await execute(this.#toolCall(step, memo)) };
    } catch (error) {
      if (step.signal.aborted || isPerdureError(error, 'outcome_unknown')) throw error;
      ending = { error: storeError(error, `${this.#kind}_failed`) };
    }
    return new Attempt(await this.#afterHooks(args, ending), memo);
  }

  async #afterHooks(args: unknown, first: Attempt['ending']): Promise<Attempt['ending']> {
    const { id: sessionId, tenant } = this.#turn.session;
    let ending = first;
    try {
      for (const hooks of this.#call.hooks ?? []) {
        if (!hooks.afterTool) continue;
        const change = await hooks.afterTool({
          sessionId,
          tenant,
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
    return {
      get idempotencyKey() {
        return step.idempotencyKey;
      },
      get signal() {
        return step.signal;
      },
      sessionId: turn.session.id,
      tenant: turn.session.tenant,
      memo,
      turn,
      database: this.#policy.database,
    };
  }

  async #wait(tool: Tool, { args, parsed, edited }: Admitted): Promise<Outcome> {
    const turn = this.#turn;
    const { key, name } = this.#call;
    if (!turn.entry(key))
      turn.record({
        type: `${this.#kind}.started`,
        data: { key, tool: name, args, edited, effect: tool.effect, attempt: 1 },
      });
    const outcome = await tool
      .wait?.(parsed, turn, `${key}${SUBKEY}wait`)
      .catch((error): Outcome => ({ error: storeError(error, 'tool_failed') }));
    const ending = await turn.work(() =>
      this.#afterHooks(args, outcome?.error ? { error: outcome.error } : { result: outcome?.result }),
    );
    return this.#finish(this.#store(new Attempt(ending)));
  }

  async #finish(fields: Fields): Promise<Outcome> {
    const { key, name } = this.#call;
    return (await this.#turn.parts.finish({ type: `${this.#kind}.completed`, data: { key, tool: name, ...fields } }))
      .data;
  }

  /** Normalises a result, once. It is never refused, since its effect has happened: past the limit it is stored cut. */
  #store(value: unknown): Fields {
    const { ending, memo = {} } = value instanceof Attempt ? value : new Attempt({ result: value });
    const rest = Object.keys(memo).length > 0 ? { memo } : {};
    if ('error' in ending) return { error: { ...ending.error, message: this.#cut(ending.error.message) }, ...rest };
    try {
      const result = toJson(ending.result);
      const direct = this.#tool?.returnDirect || undefined;
      const quoted = (typeof result === 'string' && typeof ending.result !== 'string') || undefined;
      const text = this.#kind === 'step' ? '' : asText(result);
      const kept = this.#cut(text);
      return kept === text
        ? { result, quoted, direct, ...rest }
        : { result: kept, cutFromBytes: Buffer.byteLength(text), direct, ...rest };
    } catch (error) {
      return {
        error: {
          code: 'not_serializable',
          message: `The call ran, but its result cannot be stored. ${messageOf(error)}`,
        },
        ...rest,
      };
    }
  }

  #cut(text: string): string {
    const { maxResultBytes } = this.#policy;
    if (text.length * 3 <= maxResultBytes || Buffer.byteLength(text) <= maxResultBytes) return text;
    return text.slice(0, new TextEncoder().encodeInto(text, new Uint8Array(maxResultBytes)).read);
  }
}

/** A call's result, or its error thrown. Either is a copy of what the log holds, so it is the same live and replayed. */
export function resultOf<Result>({ result, error }: Outcome): Result {
  if (error) throw reviveError(error);
  return JSON.parse(JSON.stringify({ result })).result;
}
