import { type Child, runChild, startChild } from './children.js';
import { scrubbed } from './environment.js';
import { PerdureError, reviveError } from './errors.js';
import { type Answer, type ChildResult, type Fields, MessageSteered, type NewEvent, type Usage } from './events.js';
import { digest } from './ids.js';
import { type Entry, noUsage, SUBKEY } from './journal.js';
import type { Json } from './json.js';
import { type Received, receive } from './receive.js';
import { answerOwn, type Question, request } from './request.js';
import type { Scope } from './scope.js';
import type { Served } from './served.js';
import type { Outcome, StepCall, StepOptions } from './step.js';
import { StepParts } from './step-parts.js';
import type { MailBody, SessionRow } from './store.js';

/**
 * What a harness can do in one turn. Every key names one thing in the turn, and finds its record after a resume.
 * When the session parks, is cancelled or moves to another worker, pending calls never settle and `signal` aborts.
 */
export class Turn<State = unknown> {
  /** As it was when this worker took the session. */
  readonly session: SessionRow;
  /** Counts from 1. */
  readonly number: number;
  readonly input: Json;
  /** The harness's fold of the log, always up to date. */
  readonly state: State;
  /** @internal */
  readonly parts: StepParts;
  /** @internal What the worker has found out about whom the turn serves, beyond the session's row. */
  supplied: Partial<Served> | undefined;
  readonly #scope: Scope<State>;

  /** @internal */
  constructor(scope: Scope<State>, input: Json) {
    this.#scope = scope;
    this.parts = new StepParts(scope);
    this.session = scope.lease.session;
    this.number = scope.turn;
    this.input = input;
    this.state = scope.writer.folds.state;
  }

  get signal(): AbortSignal {
    return this.#scope.signal;
  }

  /** What this turn has used, its finished children included. */
  get usage(): Usage {
    return this.#scope.writer.journal.open?.usage ?? noUsage();
  }

  /** How long this turn has been on a worker. Waits and downtime do not count. */
  get runningMs(): number {
    return this.#scope.writer.runningMs;
  }

  /** Values that steps have stored beside their results. They outlast the turn, and follow forks. */
  get memo(): Readonly<Fields> {
    return this.#scope.writer.journal.memo;
  }

  /** The store's time. It differs in a replay, so decide nothing by it outside a step. */
  now(): number {
    return this.#scope.lease.now();
  }

  /** Records the intent, acts, and records the outcome. A recorded outcome is returned without acting. */
  async step(key: string, act: (call: StepCall) => unknown, options: StepOptions = {}): Promise<Outcome> {
    const recorded = this.parts.take(key);
    return recorded ? (await recorded).data : this.parts.step(key, act, options);
  }

  /** Delivers mail to a session of the same tenant, once, now or `at` a later time. */
  async send(key: string, recipient: string, body: MailBody, options: { at?: number } = {}): Promise<void> {
    const { environment, lease, replay } = this.#scope;
    // A send that was cut off may have arrived, so it goes to the same session again.
    const begun = this.entry(key)?.intent?.data.to;
    const sessionId = typeof begun === 'string' ? this.#scope.recordedOr(begun, recipient) : recipient;
    const { store, maxUnread } = environment;
    const deliver = async (): Promise<string | undefined> => {
      const to = sessionId === this.session.id ? this.session : await store.find(this.session.tenant, sessionId);
      const mail = {
        id: `send:${digest(this.session.uid, this.number, replay.keys.givenAs(key))}`,
        body,
        at: options.at,
      };
      return to
        ? store.deliver(to.uid, scrubbed(environment, mail), to === this.session ? {} : { maxUnread })
        : 'missing';
    };
    const intent = { to: sessionId, at: options.at };
    const { result, error } = await this.step(key, () => lease.persist(deliver), {
      kind: 'send',
      effect: 'idempotent',
      intent,
    });
    if (error) throw reviveError(error);
    if (result === 'missing') throw new PerdureError('not_found', `There is no session "${sessionId}" to send to.`);
    if (result === 'full') {
      throw new PerdureError(
        'limit_exceeded',
        `Session "${sessionId}" has reached the limit of ${maxUnread} unread messages.`,
      );
    }
  }

  /** Takes the next signal on `topic`, or releases the worker until one comes or the time is up. */
  receive(key: string, topic: string, options: { timeoutMs?: number } = {}): Promise<Received> {
    return receive(this.#scope, key, topic, options.timeoutMs);
  }

  async sleep(key: string, ms: number): Promise<void> {
    await receive(this.#scope, key, undefined, ms);
  }

  /** Opens a request, and releases the worker until a person answers. */
  async ask(key: string, question: Question): Promise<Answer> {
    // A fork can begin between the closing of a request and the end of its turn.
    return (await request(this.#scope, key, question)) ?? this.ask(`${key}${SUBKEY}again`, question);
  }

  /** Answers one of this turn's own requests, unless a person already has. */
  answer(key: string, answer: Answer): void {
    answerOwn(this.#scope, key, answer);
  }

  /** Runs a child session to the end of its turn. It is cancelled if this turn ends first. */
  child(key: string, child: Child): Promise<ChildResult> {
    return runChild(this.#scope, key, child);
  }

  /** Starts a child that outlives this turn, and returns its id. Its `ChildResult` comes as the input of a later turn. */
  spawn(key: string, child: Child): string {
    return startChild(this.#scope, key, child, true);
  }

  /** Logs the messages that were sent to steer this turn, so that the fold sees them. Returns how many there were. */
  async takeSteering(): Promise<number> {
    const { mailbox, strands } = this.#scope;
    const catchingUp = mailbox.catchingUp();
    if (catchingUp) await strands.work(() => catchingUp);
    const items = strands.fenced ? [] : mailbox.list('steer');
    for (const item of items) {
      mailbox.take(item);
      this.record(MessageSteered({ input: item.body.input, messageId: item.id, by: item.body.by }));
    }
    return items.length;
  }

  /** Appends an event of the harness's own. Its data must be plain JSON. A replay would append it again. */
  record(event: NewEvent): void {
    this.#scope.append(event);
  }

  /** Keeps the session from parking while `task` awaits something that is not one of these verbs. */
  work<Result>(task: () => Result | PromiseLike<Result>): Promise<Result> {
    return this.#scope.strands.work(task);
  }

  /** What the log holds for `key` in this turn. */
  entry(key: string): Entry | undefined {
    return this.#scope.entry(key);
  }

  /** @internal The keys that have an entry in this turn. */
  keys(): string[] {
    return [...this.#scope.writer.journal.entries.keys()];
  }
}
