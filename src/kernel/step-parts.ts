import { checkDepth } from './children.js';
import { type Clock, never } from './clock.js';
import type { Undo } from './compensation.js';
import { type End, holderOf, type Take, type Verdict } from './effects.js';
import type { Answer, Event, NewEvent } from './events.js';
import { type Hold, hold, holdOnce, lift, waitOut } from './holds.js';
import type { Json } from './json.js';
import type { Replay } from './replay.js';
import { type Question, request } from './request.js';
import type { Scope } from './scope.js';
import { type Outcome, runStep, type StepCall, type StepOptions } from './step.js';
import type { Amount, Refusal, Reservation } from './store.js';
import type { Wait } from './strands.js';

/** What a step is made of. The two gates build theirs from these, since each has rules of its own around the intent. */
export class StepParts {
  readonly #scope: Scope;

  constructor(scope: Scope) {
    this.#scope = scope;
  }

  /** Takes `key` for a step, and returns its outcome if the log has one. In a rehearsal, a step without one never ends. */
  take(key: string): Promise<Event> | undefined {
    const scope = this.#scope;
    scope.useKey(key);
    const outcome = scope.entry(key)?.outcome;
    if (outcome) return scope.strands.deliver(outcome);
    return scope.mayRun(key) ? undefined : never();
  }

  /** Runs the step of a key that is taken and has no outcome. */
  step(key: string, act: (call: StepCall) => unknown, options: StepOptions): Promise<Outcome> {
    return runStep(this.#scope, key, act, options);
  }

  /** Records that the step's last attempt was cut off, if that attempt has no end in the log. */
  noteCut(key: string): void {
    this.#scope.noteCut(key);
  }

  /** Commits an intent, and resolves if this worker may act on it. Call it inside `work`. */
  intend(intent: NewEvent): Promise<void> {
    return this.#scope.intend(intent);
  }

  /** Appends the step's outcome, and resolves to it as a replay would. */
  finish(outcome: NewEvent): Promise<Event> {
    return this.#scope.finish(outcome);
  }

  /** Commits a hold on budgets, and resolves to the reason if it is refused. */
  reserve(reservation: Reservation): Promise<Refusal | undefined> {
    const { strands, writer } = this.#scope;
    return strands.work(async () => {
      writer.draft.reserve.push(reservation);
      return (await writer.flush()).refused.find(({ key }) => key === reservation.key);
    });
  }

  /** Ends the hold for `key`, in the same commit as this tick's events. */
  settle(key: string, spent: Amount): void {
    if (!this.#scope.strands.fenced) this.#scope.writer.draft.settle.push({ key, spent });
  }

  /** Names the call under `key` to the store. */
  holderOf(key: string): string {
    return holderOf(this.#scope.lease.uid, this.#scope.turn, key);
  }

  /** Commits the reservation of a call's key and units, and resolves to what the store made of it. */
  takeEffect(take: Take): Promise<Verdict> {
    const { strands, writer } = this.#scope;
    return strands.work(async () => {
      writer.changeEffect(take);
      const { verdicts } = await writer.flush();
      return verdicts?.find(({ holder }) => holder === take.holder) ?? { holder: take.holder, is: 'again' };
    });
  }

  /** For a reservation that no outcome in this log will end. */
  endEffect(end: End): void {
    if (!this.#scope.strands.fenced) this.#scope.writer.changeEffect(end);
  }

  /** Waits, with no worker, until it is worth looking at `cause` again, or until `other` settles. */
  async watch(
    key: string,
    wait: { on: Wait['on']; cause: string; at?: number },
    other?: Promise<unknown>,
  ): Promise<void> {
    const { strands } = this.#scope;
    const watching = strands.watch(key, wait);
    await (other ? Promise.race([watching, other]) : watching);
    strands.endWatch(key);
  }

  /** As `turn.ask`, but undefined if the request is closed unanswered. */
  request(key: string, question: Question): Promise<Answer | undefined> {
    return request(this.#scope, key, question);
  }

  /** A person has approved something in this turn. */
  get approved(): boolean {
    return this.#scope.writer.journal.open?.approved === true;
  }

  /** Resolves once all that was recorded so far is on disk. */
  async flush(): Promise<void> {
    if (!this.#scope.passive) await this.#scope.strands.work(() => this.#scope.writer.flush());
  }

  /** Makes a call to the store, waiting for it if it is away. An outage must not fail the turn. */
  persist<Result>(call: () => Promise<Result>): Promise<Result> {
    const { strands, lease } = this.#scope;
    return strands.work(async () => {
      const answer = await lease.persist(async () => ({ result: await call() }));
      return answer ? answer.result : never();
    });
  }

  get replay(): Replay {
    return this.#scope.replay;
  }

  /** Nothing starts and nothing is written: the turn is only replayed, to check the code or to undo its steps. */
  get rehearsing(): boolean {
    return this.#scope.passive;
  }

  /** The turn was under way when this worker took the session. */
  get woken(): boolean {
    return this.#scope.woken;
  }

  /** The turn's input was sent to this very session, and by no parent. */
  get addressed(): boolean {
    const { open } = this.#scope.writer.journal;
    return !open?.inherited && !open?.replyTo;
  }

  recordedOr<Value extends Json | undefined>(recorded: Value, today: Value): Value {
    return this.#scope.recordedOr(recorded, today);
  }

  /** JSON text without the secrets that the log leaves out. */
  scrub(json: string): string {
    return this.#scope.environment.scrub?.(json) ?? json;
  }

  /** Throws if this session may start no child. */
  checkDepth(agent: string): void {
    checkDepth(this.#scope, agent);
  }

  /** Says how the step under `key` is undone, should the turn fail or be cancelled after it. */
  undoWith(key: string, undo: Undo): void {
    this.#scope.undos.set(key, undo);
  }

  /** Releases the session for a reason that is no one's answer. On its next worker the turn runs again. */
  hold(held: Hold): Promise<never> {
    return hold(this.#scope, held);
  }

  /** As `hold`, but when the turn runs again this resolves. */
  holdOnce(key: string, held: Hold): Promise<void> {
    return holdOnce(this.#scope, key, held);
  }

  /** Holds the session if waiting may mend `error`, and otherwise throws it. */
  waitOut(error: unknown): Promise<never> {
    return waitOut(this.#scope, error);
  }

  /** Says that the agent or tool which this session was held for can run. */
  found(cause: string): void {
    const { writer, strands, passive } = this.#scope;
    if (writer.journal.held?.cause === cause && !strands.fenced && !passive) lift(writer);
  }

  /** Says that a service is back, which wakes some of the sessions that its outage holds. */
  recovered(cause: string): void {
    if (!this.#scope.strands.fenced) this.#scope.writer.draft.recovered = cause;
  }

  get clock(): Clock {
    return this.#scope.environment.clock;
  }

  /** `listener` runs just before the turn is fenced, and may still record. Returns the way to stop listening. */
  onAbort(listener: (reason: Error) => void): () => void {
    return this.#scope.onAbort(listener);
  }
}
