import type { Definition, Services } from '../definition/definition.js';
import { never } from '../kernel/clock.js';
import type { Duration } from '../kernel/duration.js';
import { PerdureError } from '../kernel/errors.js';
import type { Answer } from '../kernel/events.js';
import { SUBKEY } from '../kernel/journal.js';
import { type Stored, toJson } from '../kernel/json.js';
import { checkKeys, checkPositive, earlierKeys, misconfigured } from '../kernel/options.js';
import { type Served, servedBy } from '../kernel/served.js';
import type { Outcome, StepCall } from '../kernel/step.js';
import type { Turn } from '../kernel/turn.js';
import { outputOf, resultOf } from '../tool/results.js';
import { checkExpiry, type Expiry, effectWithKey, expiryOf } from '../tool/tool.js';
import { type ApproveOptions, checkApproveOptions, runApproval, type StepsRecheck } from './approve.js';
import { checkGatedStep, insideStep, type OwnStepOptions, runGatedStep } from './gated-step.js';
import { Grounds } from './grounds.js';
import { checkItems } from './map-items.js';
import type { ServedStepCall } from './step.js';
import { checkText, Verbs, type Was } from './verbs.js';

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
  /** Whom the session serves. The runtime's `context` is for steps alone, since it may differ in a replay. */
  readonly user: Served['user'];
  readonly metadata: Served['metadata'];
  readonly rootSessionId: Served['rootSessionId'];
  readonly #turn: Turn;
  readonly #services: Services;
  readonly #verbs: Verbs;
  readonly #grounds: Grounds;

  /** @internal */
  constructor(turn: Turn, services: Services, prefixes?: readonly string[], grounds: Grounds = new Grounds()) {
    this.sessionId = turn.session.id;
    this.tenant = turn.session.tenant;
    const served = servedBy(turn);
    this.user = served.user;
    this.metadata = served.metadata;
    this.rootSessionId = served.rootSessionId;
    this.#turn = turn;
    this.#services = services;
    this.#grounds = grounds;
    this.#verbs = new Verbs(turn, services, { name: 'ctx', prefixes });
  }

  // Overloads with different type parameters would leave the parameters of a stand-in for `step` without types.
  /** Runs `act` once and records what it returns or throws. */
  step<Result, _Output = Result, StandIn = never>(
    key: string,
    act: (call: ServedStepCall<StandIn>) => Result | PromiseLike<Result>,
    options?: OwnStepOptions<Result, Result> & { output?: undefined },
  ): Promise<Stored<Result>>;
  /** The same, with the result as the `output` schema gives it. */
  step<Result, Output = Result, StandIn = never>(
    key: string,
    act: (call: ServedStepCall<StandIn>) => Result | PromiseLike<Result>,
    options?: OwnStepOptions<Result, Output>,
  ): Promise<Stored<NoInfer<Output>>>;
  async step<Result, Output = Result>(
    key: string,
    act: (call: StepCall & Served) => Result | PromiseLike<Result>,
    options: OwnStepOptions<Result, Output> = {},
  ): Promise<Stored<NoInfer<Output>>> {
    checkGatedStep(`Step "${this.#key(key, 'step')}"`, options);
    const effect = options.effect && effectWithKey(options.effect, options.once);
    const run = (recheckOf?: StepsRecheck): Promise<Outcome> =>
      this.#verbs.step(key, act as (call: StepCall) => unknown, { ...options, effect }, (step) =>
        runGatedStep(this.#turn, this.#services, key, step, options, recheckOf?.(step.key)),
      );
    return resultOf(await (effect === 'read' ? run() : this.#grounds.act(run)));
  }

  /**
   * Whether this turn takes the new path of a change: false if it was already past this point when the code first had
   * the patch, and true otherwise. The answer is the same throughout a turn.
   */
  async patched(id: string): Promise<boolean> {
    this.#key(id, 'patched');
    return this.#verbs.patched(id);
  }

  /** Waits, holding no worker. */
  async sleep(key: string, duration: Duration, options: { was?: Was } = {}): Promise<void> {
    this.#key(key, 'sleep');
    checkKeys(`ctx.sleep("${key}")`, options, ['was']);
    await this.#verbs.sleep(key, duration, options.was);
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
    const answer = await this.#verbs.ask(key, { kind: 'question', args, message: question, expiry }, options.was);
    return toJson(answer.value);
  }

  /** Asks a person to approve `args`, and resolves to the answer, whose `args` are the ones that they were shown, or their edits. */
  async approve(key: string, args: unknown, options: ApproveOptions = {}): Promise<Answer> {
    const tool = this.#key(key, 'approve');
    checkApproveOptions(`ctx.approve("${key}")`, options);
    const today = toJson(args) ?? null;
    return this.#verbs.enter({ key, kind: 'approval', was: options.was }, (stored) =>
      runApproval(this.#turn, { key: stored, tool, args: today }, options, (recheck) => this.#grounds.add(recheck)),
    );
  }

  /** Waits for `session.signal(topic, value)`, and resolves to the value, or to undefined after `timeout`. The topic is the key unless given. */
  async receive(key: string, options: { topic?: string; timeout?: Duration; was?: Was } = {}): Promise<unknown> {
    checkKeys(`ctx.receive("${key}")`, options, ['topic', 'timeout', 'was']);
    this.#key(key, 'receive');
    const received = await this.#verbs.receive(key, options);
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
    checkText(`ctx.send("${key}")`, { sessionId: sessionId ?? null });
    this.#key(key, 'send');
    await this.#grounds.act(() => this.#verbs.send(key, sessionId, input, options));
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
    const { result, agent } = await this.#grounds.act(() => this.#verbs.child(key, child, input, options));
    return outputOf(result, agent);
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
    const scopes = this.#verbs.keysOf(key, earlierKeys(`ctx.map("${key}")`, options.was));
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
        const own = new WorkflowContext(this.#turn, this.#services, prefixes, this.#grounds.branch());
        results[index] = await each(own, item, index);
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
    return this.#verbs.wholeKey(key);
  }
}
