import { plainResult } from '../agent/plain-result.js';
import type { Definition, Services } from '../definition/definition.js';
import { never } from '../kernel/clock.js';
import type { Duration } from '../kernel/duration.js';
import { reviveError, storeError } from '../kernel/errors.js';
import type { Answer, ChildResult, Ending, NewEvent } from '../kernel/events.js';
import { digest } from '../kernel/ids.js';
import { rootKey } from '../kernel/journal.js';
import { canonical, isRecord, type Json, toJson } from '../kernel/json.js';
import { checkKeys } from '../kernel/options.js';
import type { Received } from '../kernel/receive.js';
import type { Question } from '../kernel/request.js';
import { type Served, servedBy } from '../kernel/served.js';
import type { Effect, Outcome, Reconciled, StepCall, StepOptions } from '../kernel/step.js';
import type { Turn } from '../kernel/turn.js';
import type { ModelOutcome, RetryOptions } from '../model/call.js';
import { enclosing } from '../tool/current-call.js';
import type { Layers, Policy } from '../tool/policy.js';
import type { SchemaLike } from '../tool/schema.js';
import { type PreparedStep, type ServedStepCall, STEP_OPTIONS } from '../workflow/step.js';
import { Verbs } from '../workflow/verbs.js';
import { doubtIn, isCounted, noEffect, refuseOnce, withCarriedResult } from './counted.js';
import { TurnKept } from './events.js';
import { Failures } from './failures.js';
import type { Folded, PastTurn } from './history.js';
import { type ForeignModelCall, foreignReply, gatedCall, type ModelRules } from './model-call.js';
import { askOwnApproval } from './own-approval.js';
import type { ErrorClass } from './thrown.js';
import { type ForeignToolCall, gatedTool, ruleFor, type ToolRule } from './tool-call.js';

// How long a framework gets, between two calls, to bring its other branches to a gate before the session parks.
const GRACE_MS = 25;

export { currentCall } from '../tool/current-call.js';

export interface HarnessStepOptions {
  /** Default `unsafe`: if it is cut off, it never runs again by itself. */
  effect?: Effect;
  timeoutSeconds?: number;
  /** Finds out whether an unsafe step that was cut off took effect. */
  reconcile?(call: StepCall): Reconciled | PromiseLike<Reconciled>;
  /** Its key in earlier code. */
  was?: string | readonly string[];
  /** The shape of its result. A new result that does not fit gives an `error`; one recorded by other code holds the session. */
  output?: SchemaLike;
  /** Runs it again after it throws, under the same idempotency key. By default it is not. */
  retry?: RetryOptions;
  /** @internal The adapter has put it through the tool gate in another way. */
  permitted?: boolean;
  /** @internal It only passes the turn's input on. */
  relays?: boolean;
  /** @internal */
  kind?: StepOptions['kind'];
  /** @internal */
  intent?: StepOptions['intent'];
  /** @internal */
  store?: StepOptions['store'];
}

export interface TurnSetup extends ModelRules {
  tools?: Readonly<Record<string, ToolRule>>;
  policy?: Policy;
  services: Services;
  end(ending: Ending): void;
}

/**
 * What a harness can do in one turn. After a crash or a wait the turn runs again from its top, and each key that has
 * an outcome is answered from the log. When the session parks, pending calls never settle and `signal` aborts.
 */
export class HarnessTurn<State = undefined> {
  readonly sessionId: string;
  readonly tenant: string;
  /** Whom the session serves, as a tool's call has it. */
  readonly user: Served['user'];
  readonly metadata: Served['metadata'];
  readonly rootSessionId: Served['rootSessionId'];
  readonly context: Served['context'];
  /** Counts from 1. */
  readonly number: number;
  readonly input: Json;
  /** Aborts when the turn ends or leaves this worker. Pass it to the framework's run. */
  readonly signal: AbortSignal;
  readonly #turn: Turn<Folded<State>>;
  readonly #setup: TurnSetup;
  readonly #policies: Layers | undefined;
  readonly #verbs: Verbs;
  readonly #counts = new Map<string, number>();
  readonly #models = new Map<string, Promise<ModelOutcome>>();
  readonly #tools = new Map<string, Promise<Outcome>>();
  /** By name, the last call of each tool. */
  readonly #seen = new Map<string, ForeignToolCall>();
  readonly #failures = new Failures();
  /** The keys that the log had when this run of the turn began. */
  readonly #resumed: readonly string[];
  #rewound = false;
  #endGrace: (() => void) | undefined;

  /** @internal */
  constructor(turn: Turn<Folded<State>>, setup: TurnSetup) {
    this.#turn = turn;
    this.#setup = setup;
    this.#policies = setup.policy && [[setup.policy]];
    this.#verbs = new Verbs(turn, setup.services, { name: 'turn', policies: this.#policies });
    this.sessionId = turn.session.id;
    this.tenant = turn.session.tenant;
    const served = servedBy(turn);
    this.user = served.user;
    this.metadata = served.metadata;
    this.rootSessionId = served.rootSessionId;
    this.context = served.context;
    this.number = turn.number;
    this.input = structuredClone(turn.input);
    this.signal = turn.signal;
    this.#resumed = turn.keys().map(rootKey);
  }

  /** The harness's fold of the log, always up to date. */
  get state(): State {
    return this.#turn.state.own;
  }

  /** @internal */
  get served(): ReturnType<typeof servedBy> {
    return servedBy(this.#turn);
  }

  /** Whether the session draws on a budget. Work whose cost cannot be bounded must then be refused. */
  get budgeted(): boolean {
    return this.#setup.services.budgeted(this.#turn);
  }

  /** The session's earlier turns, oldest first. A fork has its parent's. */
  get history(): readonly PastTurn[] {
    return this.#turn.state.past;
  }

  /**
   * A new key: `name`, then how often it has been asked for. So it is the same in a replay as long as things that can
   * happen at once differ in `name` or `identity`, or are interchangeable.
   */
  key(name: string, identity?: unknown): string {
    // A replay skips a finished tool, so the calls inside it must be counted apart.
    const outer = enclosing.getStore();
    const mark = identity === undefined ? '' : `~${digest(canonical(toJson(identity))).slice(0, 10)}`;
    const stem = `${outer?.turn === this ? `${outer.key}/` : ''}${name}${mark}`;
    const count = (this.#counts.get(stem) ?? 0) + 1;
    this.#counts.set(stem, count);
    return `${stem}.${count}`;
  }

  /** Lets a framework run part of the turn again on this worker: keys count anew, and calls made so far are not repeated. */
  rewind(): void {
    this.#counts.clear();
    this.#rewound = true;
  }

  /** Runs a framework's model call through the model gate. Resolves to its `reply`, or throws what it failed with. */
  async model(call: ForeignModelCall): Promise<Json> {
    const run: ForeignModelCall['run'] = (attempt) => this.#failures.watch(call.key, () => call.run(attempt));
    const outcome = await this.#pass(this.#models, call.key, () =>
      this.#verbs.enter({ key: call.key, kind: 'model', harmless: true }, (key) =>
        this.#setup.services.callModel(this.#turn, gatedCall({ ...call, key, run }, this.#setup)),
      ),
    );
    if ('reply' in outcome) return foreignReply(outcome.reply.content);
    const { error } = outcome;
    // A framework could catch an error and carry on.
    if (error.code === 'budget') return this.end({ status: 'stopped', stopReason: 'budget', error });
    throw this.#failures.note(reviveError(error), call.key, error);
  }

  /**
   * Runs a framework's tool through the tool gate. A call that fails or is denied resolves to its `error`.
   * If the outcome has a `note`, show that to the model too: the result may be an earlier call's, or be absent.
   */
  async tool(call: ForeignToolCall): Promise<Outcome> {
    const { name, key = this.key(name, call.args) } = call;
    const args = toJson(call.args) ?? null;
    const rule = ruleFor(this.#setup.tools ?? {}, call);
    this.#seen.set(name, call);
    const run: ForeignToolCall['run'] = (given, step) =>
      this.#failures.watch(key, () => enclosing.run({ turn: this, key, call: step }, call.run, given, step));
    const counted: ForeignToolCall['run'] = async (given, step) => {
      try {
        return await run(given, step);
      } catch (error) {
        throw doubtIn(error) ?? error;
      }
    };
    const tool = rule.subAgent
      ? gatedTool(name, { ...rule, effect: 'read', once: rule.once && refuseOnce }, (admitted) => ({ admitted }), call)
      : gatedTool(name, rule, isCounted(rule) ? counted : run, call);
    const policies = this.#policies;
    this.#setup.services.notSecret(name);
    const gate = (): Promise<Outcome> =>
      this.#verbs.enter({ key, kind: 'tool', harmless: tool.effect === 'read' }, (stored) =>
        this.#setup.services.callTool(this.#turn, {
          key: stored,
          name,
          args,
          policies,
          tools: new Map([[name, tool]]),
        }),
      );
    const outcome = withCarriedResult(structuredClone(await this.#pass(this.#tools, key, gate)));
    if (outcome.reused) outcome.result = plainResult(outcome.result);
    const admitted = rule.subAgent && isRecord(outcome.result) ? outcome.result.admitted : undefined;
    const ended = admitted === undefined ? outcome : await this.#runSubAgent(key, (step) => run(admitted, step));
    // Without a word, the model would take the start of a result for all of it.
    if (ended.cutFromBytes && ended.result !== undefined)
      ended.result += `\n[The result was cut here. It had ${ended.cutFromBytes} bytes.]`;
    if (!ended.error) return ended;
    const { thrown: _thrown, ...error } = ended.error;
    return this.#failures.note({ ...ended, error }, key, ended.error);
  }

  /** @internal What the harness's `tools` option says of a tool. */
  ruleOf(name: string): ToolRule {
    return ruleFor(this.#setup.tools ?? {}, { name });
  }

  /**
   * @internal For a call's `run` to return, when its result says that the tool failed, or stopped to ask and will run
   * again. The adapter gets that result back, but the call's `once` key and its units are freed.
   */
  withoutEffect<Result>(name: string, result: Result): Result {
    if (isCounted(this.ruleOf(name))) throw noEffect(result);
    return result;
  }

  /**
   * @internal The error that the call's own code threw, given what `model` threw or `tool` gave. A replay rebuilds it,
   * as one of `classes` if it was. Undefined if the gate itself refused the call.
   */
  thrownBy(failure: unknown, classes: readonly ErrorClass[] = []): Error | undefined {
    return this.#failures.thrownBy(failure, classes);
  }

  /**
   * @internal Calls `tell` if `key` is new, while the log has a call of the same name and another identity that this run
   * of the turn does not ask for.
   */
  onReplaced(key: string, tell: () => void): void {
    const name = key.slice(0, key.lastIndexOf('~') + 1);
    const siblings = name
      ? this.#resumed.filter((each) => each.startsWith(name) && !each.includes('/', name.length))
      : [];
    if (siblings.length === 0 || siblings.includes(key)) return;
    const look = (): void => {
      if (siblings.some((each) => !this.#models.has(each) && !this.#tools.has(each))) tell();
    };
    // Calls that start at once are all asked for by then.
    this.#turn.parts.clock.timer(GRACE_MS, look);
  }

  /** @internal What the turn fails with, if `error` escapes its code. */
  explain(error: unknown): unknown {
    return this.#failures.explain(error);
  }

  /** Records the intent, acts, and records the outcome. A recorded outcome is returned without acting. */
  step<StandIn = never>(
    key: string,
    act: (call: ServedStepCall<StandIn>) => unknown,
    options: HarnessStepOptions = {},
  ): Promise<Outcome> {
    const { kind, intent, store, permitted, relays, ...given } = options;
    checkKeys(`Step "${key}"`, given, STEP_OPTIONS);
    const perform = async ({ key, act, output, ...settings }: PreparedStep): Promise<Outcome> => {
      const step = { key, kind: kind ?? 'step', effect: settings.effect, args: toJson(intent?.args) ?? {}, relays };
      const deciding = !permitted && this.#setup.services.permitStep(this.#turn, step);
      if (deciding) await deciding;
      const { reconcile } = given;
      return this.#turn.step(key, (call) => act(this.#served(call)), {
        ...settings,
        kind,
        intent,
        reconcile: reconcile && ((call) => reconcile(this.#served(call))),
        store: output ? (value) => ({ result: toJson(value), ...output.marks() }) : store,
      });
    };
    return this.#verbs.step(key, act as (call: StepCall) => unknown, options, perform).then(structuredClone);
  }

  /** Whether this turn takes the new path of a change: false if it was already past this point when the code first had the patch. */
  patched(id: string): boolean {
    return this.#verbs.patched(id);
  }

  /** Sends a message to a session of the same tenant, once, or a signal if it has a `topic`. */
  send(
    key: string,
    sessionId: string,
    input: unknown,
    options: { topic?: string; after?: Duration } = {},
  ): Promise<void> {
    checkKeys(`turn.send("${key}")`, options, ['topic', 'after']);
    // Programs without types may rely on 0 or null to mean "now" here, though a workflow refuses both.
    const after = options.after === undefined ? undefined : options.after || { ms: 0 };
    return this.#verbs.send(key, sessionId, input, { topic: options.topic, after });
  }

  /** Takes the next signal on `topic`, or releases the worker until one comes or the time is up. The topic is the key unless given. */
  receive(key: string, options: { topic?: string; timeout?: Duration } = {}): Promise<Received> {
    checkKeys(`turn.receive("${key}")`, options, ['topic', 'timeout']);
    return this.#verbs.receive(key, options).then(structuredClone);
  }

  /** Waits, holding no worker. */
  sleep(key: string, duration: Duration): Promise<void> {
    return this.#verbs.sleep(key, duration);
  }

  /** Opens a request, and releases the worker until a person answers. */
  ask(key: string, question: Question): Promise<Answer> {
    const { kind, tool } = question;
    if (kind !== 'approval' || tool === undefined) return this.#verbs.ask(key, question).then(structuredClone);
    // Not all that is asked is about a tool, so `*` may make an approval harder to give, but never easier.
    const approver = this.#setup.tools?.[tool]?.approver === 'user' ? 'user' : question.approver;
    const ask = (stored: string): Promise<Answer> =>
      askOwnApproval(this.#turn, stored, { ...question, tool, approver }, this.ruleOf(tool), this.#seen.get(tool));
    return this.#verbs.enter({ key, kind }, ask).then(structuredClone);
  }

  /** Runs one of the harness's `uses` as a child session, to the end of its turn. The harness's policy binds it too. */
  child(key: string, child: Definition | string, input?: unknown): Promise<ChildResult> {
    return this.#verbs.child(key, child, input).then(({ result }) => structuredClone(result));
  }

  /** Appends an event for the fold. A replay would append it again, so look at `state` first. */
  record(event: NewEvent): void {
    this.#turn.record(event);
  }

  /** Resolves once all that was recorded is on disk. */
  flush(): Promise<void> {
    return this.#turn.parts.flush();
  }

  /** Saves a value, such as the framework's messages of this turn, for later turns to find in `history`. */
  keep(value: unknown): void {
    const kept = toJson(value) ?? null;
    if (canonical(kept) !== canonical(this.#turn.state.current.kept)) this.#turn.record(TurnKept({ value: kept }));
  }

  /** Keeps the session from parking while `task` awaits something that is none of these methods. */
  work<Result>(task: () => Result | PromiseLike<Result>): Promise<Result> {
    return this.#turn.work(task);
  }

  /** Ends the turn at once, from any depth. It never settles, so no `catch` can swallow it. */
  end(ending: Ending): Promise<never> {
    this.#setup.end(ending);
    return never();
  }

  /** @internal For an adapter that learns only as it runs that its code claims all that it did before. */
  checkReplay(): void {
    this.#turn.parts.replay.strict = true;
  }

  /** @internal Nothing starts and nothing is written: the turn is only replayed, to check the code. */
  get rehearsing(): boolean {
    return this.#turn.parts.rehearsing;
  }

  #served({ idempotencyKey, signal }: StepCall): StepCall {
    return { ...servedBy(this.#turn), idempotencyKey, signal };
  }

  async #runSubAgent(key: string, run: (call: StepCall) => unknown): Promise<Outcome> {
    const idempotencyKey = digest(this.#turn.session.uid, this.number, key);
    try {
      return { result: toJson(await run(this.#served({ idempotencyKey, signal: this.signal }))) };
    } catch (error) {
      return { error: storeError(error, 'tool_failed') };
    }
  }

  async #pass<Result>(made: Map<string, Promise<Result>>, key: string, gate: () => Promise<Result>): Promise<Result> {
    const call = (this.#rewound && made.get(key)) || gate();
    made.set(key, call);
    this.#grace();
    const result = await call;
    this.#grace();
    return result;
  }

  #grace(): void {
    const endEarlier = this.#endGrace;
    void this.#turn.work(
      () =>
        new Promise<void>((resolve) => {
          const stopTimer = this.#turn.parts.clock.timer(GRACE_MS, resolve);
          this.#endGrace = () => {
            stopTimer();
            resolve();
          };
        }),
    );
    endEarlier?.();
  }
}
