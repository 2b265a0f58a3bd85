import type { Definition, Services } from '../definition/definition.js';
import { type Duration, toMs } from '../kernel/duration.js';
import { type Answer, type ChildResult, ChildStarted } from '../kernel/events.js';
import { toJson } from '../kernel/json.js';
import { earlierKeys, misconfigured } from '../kernel/options.js';
import type { Received } from '../kernel/receive.js';
import type { Verb } from '../kernel/replay.js';
import type { Question } from '../kernel/request.js';
import type { Outcome, StepCall } from '../kernel/step.js';
import type { Turn } from '../kernel/turn.js';
import { withBudget } from '../model/budget.js';
import { handDown, type Layers } from '../tool/policy.js';
import { redactedForChild } from '../tool/redact.js';
import { checkStep, type PreparedStep, prepareStep, type SharedStepOptions } from './step.js';

/** The key, or keys, that a verb had in earlier code. */
export type Was = string | readonly string[];

/** How the verbs of a workflow and those of a harness are meant to differ. */
interface Caller {
  /** The variable through which users reach the verbs, for error messages such as `ctx.send("mail"): …`. */
  name: 'ctx' | 'turn';
  /** For an item of `ctx.map`: what its keys start with, and then what they started with in earlier code. */
  prefixes?: readonly string[];
  /** A harness's own policy, which binds its children too. */
  policies?: Layers;
}

/**
 * The verbs behind both `WorkflowContext` and `HarnessTurn`. Parked sessions replay against the keys and events that
 * these write, so neither may change.
 *
 * A mistake in the arguments throws at once. A result is the journal's own object, so the caller must copy it before
 * users' code sees it. Otherwise a change to it could be saved in a snapshot, and show in the next replay.
 */
export class Verbs {
  readonly #turn: Turn;
  readonly #services: Services;
  readonly #caller: Caller;

  constructor(turn: Turn, services: Services, caller: Caller) {
    this.#turn = turn;
    this.#services = services;
    this.#caller = caller;
  }

  /** `perform` records and runs the step. A workflow sends it through the tool gate, and a harness straight to the kernel. */
  step(
    key: string,
    act: (call: StepCall) => unknown,
    options: SharedStepOptions,
    perform: (step: PreparedStep) => Promise<Outcome>,
  ): Promise<Outcome> {
    checkStep(`Step "${this.wholeKey(key)}"`, act, options);
    const { kind = 'step', was, effect } = options;
    return this.enter({ key, kind, was, harmless: effect === 'read' }, async (stored) => {
      const step = prepareStep(this.#turn, stored, act, options);
      const outcome = await perform(step);
      return step.output ? step.output.verify(outcome) : outcome;
    });
  }

  patched(id: string): boolean {
    return this.#turn.parts.replay.patched(id);
  }

  sleep(key: string, duration: Duration, was?: Was): Promise<void> {
    const ms = toMs(duration);
    return this.enter({ key, kind: 'sleep', was, harmless: true }, (stored) => this.#turn.sleep(stored, ms));
  }

  ask(key: string, question: Question, was?: Was): Promise<Answer> {
    return this.enter({ key, kind: question.kind, was }, (stored) => this.#turn.ask(stored, question));
  }

  receive(key: string, options: { topic?: string; timeout?: Duration; was?: Was }): Promise<Received> {
    checkText(`${this.#caller.name}.receive("${key}")`, { topic: options.topic });
    const { topic = key, timeout, was } = options;
    const timeoutMs = timeout === undefined ? undefined : toMs(timeout);
    return this.enter({ key, kind: 'receive', was }, (stored) => this.#turn.receive(stored, topic, { timeoutMs }));
  }

  send(
    key: string,
    sessionId: string,
    input: unknown,
    { topic, after, was }: { topic?: string; after?: Duration; was?: Was },
  ): Promise<void> {
    checkText(`${this.#caller.name}.send("${key}")`, { topic });
    const turn = this.#turn;
    const { id } = turn.session;
    const value = toJson(input) ?? null;
    const afterMs = after === undefined ? undefined : toMs(after);
    return this.enter({ key, kind: 'send', was }, async (stored) => {
      // Mail to another session is an effect, so the rules of a fork or a simulation apply to it.
      const args = { to: sessionId, ...(topic !== undefined && { topic }), input: value };
      const deciding =
        sessionId !== id && this.#services.permitStep(turn, { key: stored, kind: 'send', effect: 'idempotent', args });
      if (deciding) await deciding;
      const body =
        topic === undefined
          ? ({ kind: 'message', input: value, by: id } as const)
          : ({ kind: 'signal', topic, value } as const);
      await turn.send(stored, sessionId, body, { at: afterMs === undefined ? undefined : turn.now() + afterMs });
    });
  }

  /** Resolves to how the child ended, and the name under which it was started. */
  child(
    key: string,
    child: Definition | string,
    input: unknown,
    { budget, was }: { budget?: string; was?: Was } = {},
  ): Promise<{ agent: string; result: ChildResult }> {
    const turn = this.#turn;
    const services = this.#services;
    const given = toJson(input) ?? null;
    const budgets = withBudget(turn, budget);
    const check = (): void => turn.parts.checkDepth(services.nameOf(child));
    return this.enter({ key, kind: 'child', was, check }, async (stored) => {
      const started = turn.entry(stored)?.intent;
      // The child that has been started is the one that counts, whatever this code would start.
      if (started && ChildStarted.is(started))
        return { agent: started.data.agent, result: await turn.child(stored, started.data) };
      const agent = services.nameOf(child);
      const clean = redactedForChild(turn.session, services.definition(agent).redactions, given);
      const inherited = { ...handDown(turn, this.#caller.policies), ...clean.inherited, ...budgets };
      return { agent, result: await turn.child(stored, { agent, input: clean.input, inherited }) };
    });
  }

  /** Checks a verb against the log, and runs it under the key by which the log knows it. */
  enter<Result>(verb: Omit<Verb, 'was'> & { was?: Was }, run: (stored: string) => Promise<Result>): Promise<Result> {
    const [key = verb.key, ...was] = this.keysOf(verb.key, earlierKeys(`The ${verb.kind} "${verb.key}"`, verb.was));
    return this.#turn.parts.replay.enter({ ...verb, key, was }, run);
  }

  /** A key with the prefix of the map item that it belongs to, if it belongs to one. */
  wholeKey(key: string): string {
    return `${this.#caller.prefixes?.[0] ?? ''}${key}`;
  }

  /** A verb's whole key, and then each that it may have had in earlier code. */
  keysOf(key: string, was: readonly string[] = []): string[] {
    const keys = [key, ...was];
    return this.#caller.prefixes?.flatMap((prefix) => keys.map((each) => prefix + each)) ?? keys;
  }
}

export function checkText(subject: string, values: object): void {
  for (const [name, value] of Object.entries(values))
    if (value !== undefined && typeof value !== 'string') throw misconfigured(subject, `"${name}" must be text.`);
}
