import type { Definition, Services } from '../definition/definition.js';
import { never } from '../kernel/clock.js';
import { type Duration, toMs } from '../kernel/duration.js';
import { PerdureError } from '../kernel/errors.js';
import { type Answer, ChildStarted, RequestOpened } from '../kernel/events.js';
import { SUBKEY } from '../kernel/journal.js';
import { type Stored, toJson } from '../kernel/json.js';
import { checkChoice, checkKeys, checkPositive, earlierKeys, misconfigured } from '../kernel/options.js';
import type { Verb } from '../kernel/replay.js';
import type { StepCall } from '../kernel/step.js';
import type { Turn } from '../kernel/turn.js';
import { handDown } from '../tool/policy.js';
import { redactedForChild } from '../tool/redact.js';
import { outputOf } from '../tool/results.js';
import { checkExpiry, type Expiry, expiryOf } from '../tool/tool.js';
import { checkItems } from './map-items.js';
import { sendOnce } from './send.js';
import { checkStep, insideStep, type OwnStepOptions, runWorkflowStep } from './step.js';

/** The key, or keys, that a verb had in earlier code. */
type Was = string | readonly string[];

export interface RunOptions {
  /** A named budget that the child draws on, besides those of its parent. */
  budget?: string;
  /** Its key in earlier code. */
  was?: Was;
}

/**
 * What a workflow can do. After a crash or a wait the workflow runs again from its top, and each of these is answered
 * from the log by its key. So everything that has an effect, or may differ next time, belongs in a step.
 */
export class WorkflowContext {
  readonly sessionId: string;
  readonly tenant: string;
  readonly #turn: Turn;
  readonly #services: Services;
  /** What its keys start with, and then what they started with in earlier code. */
  readonly #prefixes: readonly string[];

  /** @internal */
  constructor(turn: Turn, services: Services, prefixes: readonly string[] = ['']) {
    this.sessionId = turn.session.id;
    this.tenant = turn.session.tenant;
    this.#turn = turn;
    this.#services = services;
    this.#prefixes = prefixes;
  }

  // Overloads with different type parameters would leave the parameters of a stand-in for `step` without types.
  /** Runs `act` once and records what it returns or throws. */
  step<Result, _Output = Result>(
    key: string,
    act: (call: StepCall) => Result | PromiseLike<Result>,
    options?: OwnStepOptions<Result, Result> & { output?: undefined },
  ): Promise<Stored<Result>>;
  /** The same, with the result as the `output` schema gives it. */
  step<Result, Output = Result>(
    key: string,
    act: (call: StepCall) => Result | PromiseLike<Result>,
    options?: OwnStepOptions<Result, Output>,
  ): Promise<Stored<NoInfer<Output>>>;
  async step<Result, Output = Result>(
    key: string,
    act: (call: StepCall) => Result | PromiseLike<Result>,
    options: OwnStepOptions<Result, Output> = {},
  ): Promise<Stored<NoInfer<Output>>> {
    checkStep(`Step "${this.#key(key, 'step')}"`, act, options);
    return this.#enter({ key, kind: 'step', was: options.was, harmless: options.effect === 'read' }, (stored) =>
      runWorkflowStep(this.#turn, this.#services, { key: stored, name: key }, act, options),
    );
  }

  /**
   * Whether this turn takes the new path of a change: false if it was already past this point when the code first had
   * the patch, and true otherwise. The answer is the same throughout a turn.
   */
  async patched(id: string): Promise<boolean> {
    this.#key(id, 'patched');
    return this.#turn.parts.replay.patched(id);
  }

  /** Waits, holding no worker. */
  async sleep(key: string, duration: Duration, options: { was?: Was } = {}): Promise<void> {
    this.#key(key, 'sleep');
    checkKeys(`ctx.sleep("${key}")`, options, ['was']);
    const ms = toMs(duration);
    await this.#enter({ key, kind: 'sleep', was: options.was, harmless: true }, (stored) =>
      this.#turn.sleep(stored, ms),
    );
  }

  /** Asks a person a question, and resolves to the reply. */
  async ask(
    key: string,
    question: string,
    options: { choices?: string[]; expiry?: Omit<Expiry, 'decision'>; was?: Was } = {},
  ): Promise<unknown> {
    const subject = `ctx.ask("${key}")`;
    checkKeys(subject, options, ['choices', 'expiry', 'was']);
    if (typeof question !== 'string') throw misconfigured(subject, 'give the question after the key.');
    const { choices } = options;
    if (choices !== undefined && !Array.isArray(choices)) throw misconfigured(subject, '"choices" must be an array.');
    checkExpiry(subject, options.expiry, 'value');
    const args = toJson({ question, choices }) ?? null;
    const expiry = expiryOf(options.expiry && { ...options.expiry, decision: 'reply' });
    this.#key(key, 'ask');
    const answer = await this.#enter({ key, kind: 'question', was: options.was }, (stored) =>
      this.#turn.ask(stored, { kind: 'question', args, message: question, expiry }),
    );
    return toJson(answer.value);
  }

  /** Asks a person to approve `args`, and resolves to the answer, whose `args` are the ones that they were shown, or their edits. */
  async approve(
    key: string,
    args: unknown,
    options: {
      message?: string;
      expiry?: { seconds: number; decision?: 'approve' | 'deny'; reason?: string };
      was?: Was;
    } = {},
  ): Promise<Answer> {
    const tool = this.#key(key, 'approve');
    const subject = `ctx.approve("${key}")`;
    checkKeys(subject, options, ['message', 'expiry', 'was']);
    const { message = `"${tool}" needs approval.`, expiry } = options;
    checkText(subject, { message });
    checkExpiry(subject, expiry, 'decision');
    checkChoice(subject, 'expiry.decision', expiry?.decision, ['approve', 'deny']);
    const today = toJson(args) ?? null;
    const ending = expiryOf(expiry && { ...expiry, decision: expiry.decision ?? 'deny' });
    return this.#enter({ key, kind: 'approval', was: options.was }, async (stored) => {
      const turn = this.#turn;
      const answer = await turn.ask(stored, { kind: 'approval', tool, args: today, message, expiry: ending });
      const opened = turn.entry(stored)?.intent;
      const shown = opened && RequestOpened.is(opened) ? turn.parts.recordedOr(opened.data.args, today) : today;
      const { decision, by, reason } = answer;
      return { decision, by, reason, args: toJson(answer.args ?? (shown === today ? args : shown)) };
    });
  }

  /** Waits for `session.signal(topic, value)`, and resolves to the value, or to undefined after `timeout`. The topic is the key unless given. */
  async receive(key: string, options: { topic?: string; timeout?: Duration; was?: Was } = {}): Promise<unknown> {
    checkKeys(`ctx.receive("${key}")`, options, ['topic', 'timeout', 'was']);
    const { topic = key, timeout } = options;
    checkText(`ctx.receive("${key}")`, { topic: options.topic });
    this.#key(key, 'receive');
    const timeoutMs = timeout === undefined ? undefined : toMs(timeout);
    const received = await this.#enter({ key, kind: 'receive', was: options.was }, (stored) =>
      this.#turn.receive(stored, topic, { timeoutMs }),
    );
    return 'value' in received ? toJson(received.value) : undefined;
  }

  /** Sends another session a message, or with `topic` a signal, once. */
  async send(
    key: string,
    sessionId: string,
    input: unknown,
    options: { topic?: string; after?: Duration; was?: Was } = {},
  ): Promise<void> {
    checkKeys(`ctx.send("${key}")`, options, ['topic', 'after', 'was']);
    const { topic, after } = options;
    checkText(`ctx.send("${key}")`, { sessionId: sessionId ?? null, topic });
    this.#key(key, 'send');
    const value = toJson(input) ?? null;
    const afterMs = after === undefined ? undefined : toMs(after);
    await this.#enter({ key, kind: 'send', was: options.was }, (stored) =>
      sendOnce(this.#turn, this.#services, stored, { sessionId, value, topic, afterMs }),
    );
  }

  /** Runs a registered agent or workflow as a child session, and resolves to its output. Rejects unless it completes. */
  async run<Output = unknown>(
    key: string,
    child: Definition<Output> | string,
    input?: unknown,
    options: RunOptions = {},
  ): Promise<Output> {
    this.#key(key, 'run');
    checkKeys(`ctx.run("${key}")`, options, ['budget', 'was']);
    const turn = this.#turn;
    const given = toJson(input) ?? null;
    const budgets = withBudget(turn, options.budget);
    const run = async (stored: string): Promise<Output> => {
      const started = turn.entry(stored)?.intent;
      // The child that has been started is the one that counts, whatever this code would start.
      if (started && ChildStarted.is(started))
        return outputOf(await turn.child(stored, started.data), started.data.agent);
      const agent = this.#services.nameOf(child);
      const clean = redactedForChild(turn.session, this.#services.definition(agent).redactions, given);
      const inherited = { ...handDown(turn), ...clean.inherited, ...budgets };
      return outputOf(await turn.child(stored, { agent, input: clean.input, inherited }), agent);
    };
    const check = (): void => turn.parts.checkDepth(this.#services.nameOf(child));
    return this.#enter({ key, kind: 'child', was: options.was, check }, run);
  }

  /** Calls `each` for every item, `concurrency` at a time, and keeps their order. Each call gets a context with keys of its own. */
  async map<Item, Result>(
    key: string,
    items: Iterable<Item>,
    each: (ctx: WorkflowContext, item: Item, index: number) => Result | PromiseLike<Result>,
    options: { concurrency?: number; was?: Was } = {},
  ): Promise<Result[]> {
    this.#key(key, 'map');
    checkKeys(`ctx.map("${key}")`, options, ['concurrency', 'was']);
    const scopes = this.#keysOf(key, earlierKeys(`ctx.map("${key}")`, options.was));
    const { concurrency = 16 } = options;
    checkPositive(`ctx.map("${key}")`, { concurrency });
    if (!(Symbol.iterator in Object(items)) || typeof each !== 'function')
      throw misconfigured(`ctx.map("${key}")`, 'give the items after the key, and then a function of (ctx, item).');
    const all = [...items];
    if (!checkItems(this.#turn, scopes, all)) return never();
    const queue = all.entries();
    const results: Result[] = [];
    const errors: unknown[] = [];
    const runItems = async (): Promise<void> => {
      for (const [index, item] of queue) {
        const prefixes = scopes.map((scope) => `${scope}/${index}/`);
        results[index] = await each(new WorkflowContext(this.#turn, this.#services, prefixes), item, index);
        if (errors.length > 0) return;
      }
    };
    // After a failure no item starts, but those under way finish, so that none is left half done.
    await Promise.all(
      Array.from({ length: Math.min(Math.ceil(concurrency), all.length) }, () =>
        runItems().catch((error) => errors.push(error)),
      ),
    );
    if (errors.length > 0) throw errors[0];
    return results;
  }

  /** Checks a verb against the log, and runs it under the key by which the log knows it. */
  #enter<Result>(
    verb: Omit<Verb, 'was'> & { was: Was | undefined },
    run: (stored: string) => Promise<Result>,
  ): Promise<Result> {
    const [key = verb.key, ...was] = this.#keysOf(verb.key, earlierKeys(`The ${verb.kind} "${verb.key}"`, verb.was));
    return this.#turn.parts.replay.enter({ ...verb, key, was }, run);
  }

  /** A verb's whole key, and then each that it may have had in earlier code. */
  #keysOf(key: string, was: readonly string[] = []): string[] {
    return this.#prefixes.flatMap((prefix) => [key, ...was].map((each) => prefix + each));
  }

  /** Checks a key, and gives it whole. */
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
    return this.#prefixes[0] + key;
  }
}

function checkText(subject: string, values: object): void {
  for (const [name, value] of Object.entries(values))
    if (value !== undefined && typeof value !== 'string') throw misconfigured(subject, `"${name}" must be text.`);
}

/** The inherited settings that put a child under one more budget. */
export function withBudget({ session }: Turn, budget: string | undefined): { budgets: unknown[] } | undefined {
  if (budget !== undefined && typeof budget !== 'string')
    throw misconfigured('A child', 'its "budget" must be the name of one, as set by: perdure budget set NAME --usd 10');
  const { budgets } = session.settings.inherited;
  return budget === undefined ? undefined : { budgets: [...(Array.isArray(budgets) ? budgets : []), budget] };
}
