import { AsyncLocalStorage } from 'node:async_hooks';
import { PerdureError } from '../kernel/errors.js';
import type { Answer, ChildResult } from '../kernel/events.js';
import { SUBKEY } from '../kernel/journal.js';
import { type Stored, toJson } from '../kernel/json.js';
import { checkChoice, checkKeys, checkPositive, misconfigured } from '../kernel/options.js';
import type { Effect, Reconciled, StepCall } from '../kernel/step.js';
import type { Turn } from '../kernel/turn.js';
import { resultOf } from '../tool/gate.js';
import { handDown } from '../tool/policy.js';
import { redactedForChild } from '../tool/redact.js';
import type { Schema } from '../tool/schema.js';
import { checkExpiry, EFFECTS, type Expiry, expiryOf, type Tool } from '../tool/tool.js';
import type { Definition, Services } from './definition.js';
import { type Duration, toMs } from './duration.js';

export interface WorkflowStepOptions<Result> {
  /** Default `unsafe`: if it is cut off, it never runs again by itself. */
  effect?: Effect;
  timeoutSeconds?: number;
  /** Finds out whether an unsafe step that was cut off took effect. */
  reconcile?(call: StepCall): Reconciled<Result> | PromiseLike<Reconciled<Result>>;
}

export interface RunOptions {
  /** A named budget that the child draws on, besides those of its parent. */
  budget?: string;
}

/** The step whose function is running. Replay skips that function, so whatever it did with the context would be lost. */
const insideStep = new AsyncLocalStorage<{ key: string; turn: Turn }>();

const ANYTHING: Schema = { json: {}, check: async (value) => ({ value }) };

/**
 * What a workflow can do. After a crash or a wait the workflow runs again from its top, and each of these is answered
 * from the log by its key. So everything that has an effect, or may differ next time, belongs in a step.
 */
export class WorkflowContext {
  readonly sessionId: string;
  readonly tenant: string;
  readonly #turn: Turn;
  readonly #services: Services;
  readonly #prefix: string;

  /** @internal */
  constructor(turn: Turn, services: Services, prefix = '') {
    this.sessionId = turn.session.id;
    this.tenant = turn.session.tenant;
    this.#turn = turn;
    this.#services = services;
    this.#prefix = prefix;
  }

  /** Runs `act` once and records what it returns or throws. */
  async step<Result>(
    key: string,
    act: (call: StepCall) => Result | PromiseLike<Result>,
    options: WorkflowStepOptions<Result> = {},
  ): Promise<Stored<Result>> {
    const name = this.#key(key, 'step');
    const subject = `Step "${name}"`;
    checkKeys(subject, options, ['effect', 'timeoutSeconds', 'reconcile']);
    const { effect = 'unsafe', timeoutSeconds, reconcile } = options;
    checkChoice(subject, 'effect', effect, EFFECTS);
    checkPositive(subject, { timeoutSeconds });
    if (typeof act !== 'function')
      throw misconfigured(subject, 'give a function after the key, as in () => load(). A promise has already started.');
    if (reconcile !== undefined && typeof reconcile !== 'function')
      throw misconfigured(subject, '"reconcile" must be a function.');
    const inside =
      <Value>(run: (call: StepCall) => Value) =>
      (_args: unknown, { idempotencyKey, signal }: StepCall): Value =>
        insideStep.run({ key: name, turn: this.#turn }, run, { idempotencyKey, signal });
    const tool: Tool = {
      kind: 'tool',
      name,
      description: '',
      schema: ANYTHING,
      effect,
      untrusted: false,
      outward: effect !== 'read',
      returnDirect: false,
      timeoutSeconds,
      needsApproval: () => false,
      execute: inside(act),
      reconcile: reconcile && inside(reconcile),
    };
    return resultOf(
      await this.#services.callTool(this.#turn, {
        key: name,
        name,
        args: {},
        tools: new Map([[name, tool]]),
        kind: 'step',
      }),
    );
  }

  /** Waits, holding no worker. */
  async sleep(key: string, duration: Duration): Promise<void> {
    await this.#turn.sleep(this.#key(key, 'sleep'), toMs(duration));
  }

  /** Asks a person a question, and resolves to the reply. */
  async ask(
    key: string,
    question: string,
    options: { choices?: string[]; expiry?: Omit<Expiry, 'decision'> } = {},
  ): Promise<unknown> {
    const subject = `ctx.ask("${key}")`;
    checkKeys(subject, options, ['choices', 'expiry']);
    if (typeof question !== 'string') throw misconfigured(subject, 'give the question after the key.');
    const { choices } = options;
    if (choices !== undefined && !Array.isArray(choices)) throw misconfigured(subject, '"choices" must be an array.');
    checkExpiry(subject, options.expiry, 'value');
    const args = toJson({ question, choices }) ?? null;
    const expiry = expiryOf(options.expiry && { ...options.expiry, decision: 'reply' });
    const answer = await this.#turn.ask(this.#key(key, 'ask'), { kind: 'question', args, message: question, expiry });
    return toJson(answer.value);
  }

  /** Asks a person to approve `args`, and resolves to the answer, whose `args` are the edited ones if there are any. */
  async approve(
    key: string,
    args: unknown,
    options: { message?: string; expiry?: { seconds: number; decision?: 'approve' | 'deny'; reason?: string } } = {},
  ): Promise<Answer> {
    const tool = this.#key(key, 'approve');
    const subject = `ctx.approve("${key}")`;
    checkKeys(subject, options, ['message', 'expiry']);
    const { message = `"${tool}" needs approval.`, expiry } = options;
    checkText(subject, { message });
    checkExpiry(subject, expiry, 'decision');
    checkChoice(subject, 'expiry.decision', expiry?.decision, ['approve', 'deny']);
    const {
      decision,
      by,
      reason,
      args: edited,
    } = await this.#turn.ask(tool, {
      kind: 'approval',
      tool,
      args: toJson(args) ?? null,
      message,
      expiry: expiryOf(expiry && { ...expiry, decision: expiry.decision ?? 'deny' }),
    });
    return { decision, by, reason, args: toJson(edited ?? args) };
  }

  /** Waits for `session.signal(topic, value)`, and resolves to the value, or to undefined after `timeout`. The topic is the key unless given. */
  async receive(key: string, options: { topic?: string; timeout?: Duration } = {}): Promise<unknown> {
    checkKeys(`ctx.receive("${key}")`, options, ['topic', 'timeout']);
    const { topic = key, timeout } = options;
    checkText(`ctx.receive("${key}")`, { topic: options.topic });
    const received = await this.#turn.receive(this.#key(key, 'receive'), topic, {
      timeoutMs: timeout === undefined ? undefined : toMs(timeout),
    });
    return 'value' in received ? toJson(received.value) : undefined;
  }

  /** Sends another session a message, or with `topic` a signal, once. */
  async send(
    key: string,
    sessionId: string,
    input: unknown,
    options: { topic?: string; after?: Duration } = {},
  ): Promise<void> {
    checkKeys(`ctx.send("${key}")`, options, ['topic', 'after']);
    const { topic, after } = options;
    checkText(`ctx.send("${key}")`, { sessionId: sessionId ?? null, topic });
    const at = after === undefined ? undefined : this.#turn.now() + toMs(after);
    const value = toJson(input) ?? null;
    const body =
      topic === undefined
        ? ({ kind: 'message', input: value, by: this.sessionId } as const)
        : ({ kind: 'signal', topic, value } as const);
    await this.#turn.send(this.#key(key, 'send'), sessionId, body, { at });
  }

  /** Runs a registered agent or workflow as a child session, and resolves to its output. Rejects unless it completes. */
  async run<Output = unknown>(
    key: string,
    child: Definition<Output> | string,
    input?: unknown,
    options: RunOptions = {},
  ): Promise<Output> {
    const name = this.#key(key, 'run');
    checkKeys(`ctx.run("${key}")`, options, ['budget']);
    const agent = this.#services.nameOf(child);
    const { redactions } = this.#services.definition(agent);
    const clean = redactedForChild(this.#turn.session, redactions, toJson(input) ?? null);
    const inherited = { ...handDown(this.#turn), ...clean.inherited, ...withBudget(this.#turn, options.budget) };
    return outputOf(await this.#turn.child(name, { agent, input: clean.input, inherited }), agent);
  }

  /** Calls `each` for every item, `concurrency` at a time, and keeps their order. Each call gets a context with keys of its own. */
  async map<Item, Result>(
    key: string,
    items: Iterable<Item>,
    each: (ctx: WorkflowContext, item: Item, index: number) => Result | PromiseLike<Result>,
    options: { concurrency?: number } = {},
  ): Promise<Result[]> {
    const scope = this.#key(key, 'map');
    checkKeys(`ctx.map("${key}")`, options, ['concurrency']);
    const { concurrency = 16 } = options;
    checkPositive(`ctx.map("${key}")`, { concurrency });
    if (!(Symbol.iterator in Object(items)) || typeof each !== 'function')
      throw misconfigured(`ctx.map("${key}")`, 'give the items after the key, and then a function of (ctx, item).');
    const all = [...items];
    const queue = all.entries();
    const results: Result[] = [];
    const errors: unknown[] = [];
    const lane = async (): Promise<void> => {
      for (const [index, item] of queue) {
        results[index] = await each(new WorkflowContext(this.#turn, this.#services, `${scope}/${index}/`), item, index);
        if (errors.length > 0) return;
      }
    };
    // After a failure no item starts, but those under way finish, so that none is left half done.
    await Promise.all(
      Array.from({ length: Math.min(Math.ceil(concurrency), all.length) }, () =>
        lane().catch((error) => errors.push(error)),
      ),
    );
    if (errors.length > 0) throw errors[0];
    return results;
  }

  #key(key: string, verb: string): string {
    const step = insideStep.getStore();
    if (step?.turn === this.#turn) {
      throw new PerdureError(
        'wait_inside_step',
        `ctx.${verb}("${key}") was called inside the step "${step.key}". A step cannot wait or hold other steps: move the call out of it.`,
      );
    }
    if (typeof key !== 'string' || key === '' || key.includes(SUBKEY) || key.includes('\0')) {
      throw new PerdureError(
        'invalid_input',
        `The first argument of ctx.${verb} is its key: text that is not empty and holds no "${SUBKEY}". It got ${typeof key === 'string' ? JSON.stringify(key) : `a value of the type ${typeof key}`}.`,
      );
    }
    return this.#prefix + key;
  }
}

function checkText(subject: string, values: object): void {
  for (const [name, value] of Object.entries(values))
    if (value !== undefined && typeof value !== 'string') throw misconfigured(subject, `"${name}" must be text.`);
}

/** One that is written like a duration, as `{ days: 1 }`, would never come due. */
/** The inherited settings that put a child under one more budget. */
export function withBudget({ session }: Turn, budget: string | undefined): { budgets: unknown[] } | undefined {
  if (budget !== undefined && typeof budget !== 'string')
    throw misconfigured('A child', 'its "budget" must be the name of one, as set by: perdure budget set NAME --usd 10');
  const { budgets } = session.settings.inherited;
  return budget === undefined ? undefined : { budgets: [...(Array.isArray(budgets) ? budgets : []), budget] };
}

/** A child's output. Throws unless the child completed. */
export function outputOf<Output>({ status, stopReason, output, error, sessionId }: ChildResult, agent: string): Output {
  if (status === 'completed') return resultOf({ result: output });
  const ending = { stopped: `stopped (${stopReason})`, failed: 'failed', cancelled: 'was cancelled' }[status];
  throw new PerdureError(
    'child_failed',
    `"${agent}" (session ${sessionId}) ${ending}${error ? `: ${error.message}` : '.'}`,
  );
}
