import { marksOf } from '../kernel/effects.js';
import { storeError } from '../kernel/errors.js';
import type { StepKind } from '../kernel/events.js';
import { ChildStarted, type Fields } from '../kernel/events.js';
import { SUBKEY } from '../kernel/journal.js';
import { type Json, toJson } from '../kernel/json.js';
import type { Outcome, StepCall, StepOptions } from '../kernel/step.js';
import type { Turn } from '../kernel/turn.js';
import { type Admitted, admit, parse } from './admit.js';
import type { Call, ToolPolicy } from './call.js';
import { Clearance, type Cleared } from './clearance.js';
import { redactionsOf } from './guardrail.js';
import { type Instead, refuse } from './instead.js';
import { Invocation } from './invocation.js';
import { inLane } from './lanes.js';
import { hasMarks } from './marks.js';
import { resolveName } from './names.js';
import { AFTER_PAUSE, isStoredPause, Pauses } from './pause.js';
import { handDown, inheritedLayers, type Layers, mayCall } from './policy.js';
import { reaching } from './reach.js';
import { redactText } from './redact.js';
import { HELD, heldKey, release } from './release.js';
import { childOutcome } from './results.js';
import { storedOutcome, ToolAttempt } from './stored.js';
import { whileReading } from './taint.js';
import type { Tool } from './tool.js';

/** Every tool call passes through here, whichever harness makes it. A call that fails resolves to its `error`. */
export function callTool(turn: Turn, policy: ToolPolicy, call: Call): Promise<Outcome> {
  const { name, repairs } = resolveName(turn, call);
  const { key, args, tools, problem, kind, step, remainingMs, policies: own = [] } = call;
  // A workflow's steps are its author's own code, and no model's choice.
  const isStep = kind === 'step';
  const hooks = isStep ? [] : [...policy.hooks, ...(call.hooks ?? [])];
  const guardrails = isStep ? [] : [...policy.guardrails, ...(call.guardrails ?? [])];
  const policies = isStep ? [] : [...policy.policies, ...inheritedLayers(turn), ...own];
  const whole = { key, name, args, tools, problem, kind, step, remainingMs, hooks, guardrails, policies };
  const passage = new Passage(turn, policy, whole, own, repairs);
  const tool = tools.get(name);
  const run = (): Promise<Outcome> => inLane(turn, tool?.lane, (earlier) => passage.run(earlier));
  return tool?.untrusted ? whileReading(turn, key, run) : run();
}

class Passage {
  readonly #turn: Turn;
  readonly #policy: ToolPolicy;
  readonly #call: Call;
  readonly #kind: StepKind;
  readonly #tool: Tool | undefined;
  readonly #ownPolicies: Layers;
  readonly #invocation: Invocation;
  readonly #clearance: Clearance;
  /** The outcome is held for guardrails. */
  readonly #holds: boolean;
  /** What was put right in the call as the model wrote it. */
  readonly #repairs: string[];

  constructor(turn: Turn, policy: ToolPolicy, call: Call, ownPolicies: Layers, repairs: string[]) {
    const { key, name, guardrails = [] } = call;
    const begun = turn.entry(key)?.intent;
    this.#ownPolicies = ownPolicies;
    this.#repairs = repairs;
    this.#invocation = new Invocation(turn, call, policy.database);
    this.#clearance = new Clearance(turn, policy, call);
    // A call that has begun stays as it began, or a change of guardrails would lose track of its attempts.
    this.#holds = begun
      ? begun.data.held === true
      : reaching(guardrails, 'result', name).length > 0 || turn.entry(heldKey(key)) !== undefined;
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
    const held = this.#holds && turn.parts.take(heldKey(key));
    if (held) return this.#release((await held).data);

    // A call with an intent has passed the gate before. What is left is to find out what became of it.
    const entry = turn.entry(key);
    const intent = entry?.intent?.data;
    const step = this.#holds ? turn.entry(heldKey(key)) : entry;
    const args = toJson(intent ? intent.args : this.#call.args) ?? null;
    const verdict = this.#withStepsFacts(await this.#decide(intent ? args : undefined));
    const child = intent && 'instead' in verdict && turn.entry(this.#waitKey)?.intent;
    // The code has changed since, but the child is at work, and the model must hear what it did.
    if (child && ChildStarted.is(child))
      return this.#conclude(args, childOutcome(await turn.child(this.#waitKey, child.data), child.data.agent));
    if (earlier) await earlier;
    // A late outcome came meanwhile.
    if (step?.outcome) return this.#holds ? this.#release(step.outcome.data) : step.outcome.data;
    const clearing = this.#clear(verdict, intent !== undefined, step?.intent !== undefined);
    const decided = clearing instanceof Promise ? await clearing : clearing;
    const paused = intent && 'instead' in decided ? this.#pauses().abandon() : undefined;
    // A toolkit leaves out the tools that a person has declined to sign in to, and the model should hear why.
    const final =
      paused && !tool ? refuse('unknown_tool', `${paused.message} The tool is no longer offered.`) : decided;

    if (tool && !('instead' in final)) return await (tool.wait ? this.#wait(tool, final) : this.#step(final, final));
    if ((intent?.effect === 'unsafe' && !('instead' in final && 'result' in final.instead)) || marksOf(step))
      return this.#step('instead' in verdict ? { args, parsed: undefined } : verdict, final);
    const fields = 'instead' in final ? this.#standIn(final) : {};
    return 'settledBy' in fields ? this.#supply(fields) : this.#finish(fields);
  }

  /** A call that has `attempted` to run has its reservation, and takes it again before any further attempt. */
  #clear(verdict: Admitted | Instead, begun: boolean, attempted: boolean): ReturnType<Clearance['clear']> {
    if ('instead' in verdict) return verdict;
    const refusal = begun ? this.#clearance.refusal(verdict, true) : undefined;
    return refusal ?? (attempted ? verdict : this.#clearance.clear(verdict));
  }

  #standIn({ instead }: Instead): Fields {
    const { name, guardrails = [] } = this.#call;
    const clean = (text: string): string => redactText(redactionsOf(guardrails), text, 'result', name);
    if ('error' in instead) return { error: { ...instead.error, message: clean(instead.error.message) } };
    const { result, settledBy, more } = instead;
    return {
      ...this.#store(result),
      settledBy,
      ...more,
      ...(typeof more?.note === 'string' && { note: clean(more.note) }),
    };
  }

  /** `begun` is the arguments of a call that has an intent, and so has been admitted before. */
  #decide(begun: Json | undefined): Instead | Promise<Admitted | Instead> {
    const tool = this.#tool;
    if (!tool) return this.#unknown();
    if (begun !== undefined) return this.#turn.work(() => parse(tool, begun));
    const barred = this.#clearance.barred(false);
    if (barred) return barred;
    const onRepair = (repairs: string[]): void => void this.#repairs.push(...repairs);
    return admit(this.#turn, this.#policy, this.#call, tool, {
      onRepair,
      beforeAsking: (admitted) => this.#clearance.peek(admitted),
    });
  }

  /** A workflow's step may rest on the facts of the approval before it. */
  #withStepsFacts(verdict: Admitted | Instead): Admitted | Instead {
    const look = this.#call.step?.recheck;
    if (!look || 'instead' in verdict) return verdict;
    const admitted: Admitted = {
      ...verdict,
      recheck: async (onChange) => {
        const found = await look(onChange);
        return found === 'approved again' ? admitted : found;
      },
    };
    return admitted;
  }

  /** Repairs go on the call's first event: its intent, or its outcome if it never starts. */
  #unlogged(): string[] | undefined {
    return this.#repairs.length > 0 && !this.#turn.entry(this.#call.key) ? this.#repairs : undefined;
  }

  #pauses(): Pauses {
    const { key } = this.#call;
    return new Pauses(this.#turn, this.#holds ? heldKey(key) : key, this.#policy.database, this.#tool?.waitOut);
  }

  get #waitKey(): string {
    return `${this.#call.key}${SUBKEY}wait`;
  }

  #unknown(): Instead {
    const { name, tools, policies = [] } = this.#call;
    const names = [...tools.keys()].filter((each) => mayCall(policies, each));
    const known = names.length > 0 ? `The tools are: ${names.join(', ')}.` : 'There are no tools.';
    return refuse('unknown_tool', `There is no tool "${name}". ${known}`);
  }

  /** If `verdict` refuses the call, an earlier attempt is still in doubt. That gets settled, but nothing runs again. */
  #step(cleared: Cleared, verdict: Admitted | Instead): Promise<Outcome> {
    const { args, parsed, edited } = cleared;
    const stepKey = this.#holds ? heldKey(this.#call.key) : this.#call.key;
    // Between two attempts, a person who is asked again may edit the arguments.
    const recorded = marksOf(this.#turn.entry(stepKey));
    let current = recorded ? { ...cleared, reserved: recorded } : cleared;
    const tool = this.#tool;
    const { name, step: own, remainingMs = Number.POSITIVE_INFINITY } = this.#call;
    const ownMs = (tool?.timeoutSeconds ?? Number.POSITIVE_INFINITY) * 1000;
    // Cutting an unsafe call short would only put it in doubt.
    const outOfTime = tool?.effect !== 'unsafe' && remainingMs < ownMs;
    const timeoutMs = outOfTime ? Math.max(1, Math.ceil(remainingMs)) : ownMs;
    const pauses = tool?.waitOut && this.#pauses();
    const mayPause = async (step: StepCall, pauses: Pauses): Promise<ToolAttempt> => {
      const attempt = await this.#invocation.attempt(current.args, step, (call) =>
        tool?.execute(current.parsed, Object.assign(call, { resumed: pauses.resumed() })),
      );
      if ('error' in attempt.ending && isStoredPause(attempt.ending.error)) {
        options.retry = AFTER_PAUSE;
        pauses.begin(attempt.ending.error);
      }
      return attempt;
    };
    const act = (step: StepCall): Promise<ToolAttempt> | ToolAttempt => {
      options.retry = own?.retry;
      if ('instead' in verdict) return new ToolAttempt(verdict.instead);
      const barred = this.#clearance.barred(this.#turn.entry(stepKey)?.attempts !== 1);
      if (barred) return new ToolAttempt(barred.instead);
      if (pauses) return mayPause(step, pauses);
      return this.#invocation.attempt(current.args, step, (call) => tool?.execute(current.parsed, call));
    };
    const holds = this.#holds;
    if (holds) this.#begin(args, edited);
    const options: StepOptions = {
      kind: holds ? HELD : this.#kind,
      effect: tool?.effect,
      labels: holds ? { tool: name, withheld: true } : { tool: name },
      intent: { args, edited, repairs: this.#unlogged(), compensates: own?.compensates || undefined },
      retry: own?.retry,
      timeoutMs: Number.isFinite(timeoutMs) ? timeoutMs : undefined,
      maxAttempts: outOfTime ? 1 : undefined,
      reconcile:
        tool?.reconcile && parsed !== undefined
          ? (step) => this.#invocation.reconcile(tool, current.args, current.parsed, step)
          : undefined,
      store: (value) =>
        Object.assign(this.#store(value), own?.output?.marks(), current.reserved && tookEffectOf(value)),
    };
    mark(options, current);
    const guarded =
      current.reserved || current.recheck || this.#clearance.restsOnFacts || (tool && hasMarks(this.#turn, tool));
    if (guarded && !('instead' in verdict))
      options.beforeAgain = async ({ failures }) => {
        // An unsafe call runs again only once someone has said that it did not take effect.
        const mayHaveRun = tool?.effect === 'idempotent' && failures.some(({ data }) => data.retryInMs === undefined);
        const again = await this.#clearance.clearAgain(current, mayHaveRun);
        if ('instead' in again) return this.#standIn(again);
        current = again;
        Object.assign(options.intent ?? {}, { args: again.args, edited: again.edited });
        mark(options, again);
        return undefined;
      };
    pauses?.resume();
    const outcome = this.#turn.parts.step(stepKey, act, options);
    return holds ? outcome.then((held) => this.#release(held)) : outcome;
  }

  /** The intent of a call whose own key is not a step's. */
  #begin(args: unknown, edited: boolean | undefined): void {
    const { key, name } = this.#call;
    if (this.#turn.entry(key)) return;
    const data = {
      key,
      tool: name,
      args,
      edited,
      repairs: this.#unlogged(),
      effect: this.#tool?.effect,
      attempt: 1,
      held: this.#holds || undefined,
    };
    this.#turn.record({ type: `${this.#kind}.started`, data });
  }

  async #wait(tool: Tool, { args, parsed, edited }: Admitted): Promise<Outcome> {
    const turn = this.#turn;
    const { key } = this.#call;
    this.#begin(args, edited);
    const outcome = await tool
      .wait?.(parsed, turn, this.#waitKey, handDown(turn, this.#ownPolicies, key))
      .catch((error): Outcome => ({ error: storeError(error, 'tool_failed') }));
    return this.#conclude(args, outcome);
  }

  async #conclude(args: Json, outcome: Outcome | undefined): Promise<Outcome> {
    const ending = await this.#turn.work(() =>
      this.#invocation.afterHooks(args, outcome?.error ? { error: outcome.error } : { result: outcome?.result }),
    );
    return this.#supply(this.#store(new ToolAttempt(ending)));
  }

  /** For an outcome that no step recorded. */
  async #supply(fields: Fields): Promise<Outcome> {
    if (!this.#holds) return this.#finish(fields);
    const data = { key: heldKey(this.#call.key), tool: this.#call.name, withheld: true, ...fields };
    return this.#release((await this.#turn.parts.finish({ type: `${HELD}.completed`, data })).data);
  }

  async #release(held: Outcome): Promise<Outcome> {
    return this.#finish(await release(this.#turn, this.#call, held, (value) => this.#store(value)));
  }

  async #finish(fields: Fields): Promise<Outcome> {
    const { key, name } = this.#call;
    const repairs = this.#unlogged();
    const data = { key, tool: name, ...fields, ...(repairs && { repairs }) };
    return (await this.#turn.parts.finish({ type: `${this.#kind}.completed`, data })).data;
  }

  #store(value: unknown): Fields {
    return storedOutcome(value, {
      name: this.#call.name,
      tool: this.#tool,
      maxBytes: this.#policy.maxResultBytes,
      whole: this.#kind === 'step',
      redactions: redactionsOf(this.#call.guardrails ?? []),
    });
  }
}

/** These go on each of the step's events, so that even an outcome which comes after the turn can be counted. */
function mark({ labels }: StepOptions, { reserved }: Cleared): void {
  if (reserved && labels) Object.assign(labels, reserved);
}

function tookEffectOf(value: unknown): Fields | undefined {
  return value instanceof ToolAttempt ? { tookEffect: value.tookEffect } : undefined;
}
