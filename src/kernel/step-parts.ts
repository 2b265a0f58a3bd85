import { type Clock, never } from './clock.js';
import type { Event, NewEvent } from './events.js';
import type { Scope } from './scope.js';
import { type Outcome, runStep, type StepCall, type StepOptions } from './step.js';
import type { Amount, Refusal, Reservation } from './store.js';

/** What a step is made of. The two gates build theirs from these, since each has rules of its own around the intent. */
export class StepParts {
  readonly #scope: Scope;

  constructor(scope: Scope) {
    this.#scope = scope;
  }

  /** Takes `key` for a step, and returns its outcome if the log has one. */
  take(key: string): Promise<Event> | undefined {
    const scope = this.#scope;
    scope.useKey(key);
    const outcome = scope.entry(key)?.outcome;
    return outcome && scope.strands.deliver(outcome);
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

  /** Resolves once all that was recorded so far is on disk. */
  async flush(): Promise<void> {
    await this.#scope.strands.work(() => this.#scope.writer.flush());
  }

  /** Makes a call to the store, waiting for it if it is away. An outage must not fail the turn. */
  persist<Result>(call: () => Promise<Result>): Promise<Result> {
    const { strands, lease } = this.#scope;
    return strands.work(async () => {
      const answer = await lease.persist(async () => ({ result: await call() }));
      return answer ? answer.result : never();
    });
  }

  get clock(): Clock {
    return this.#scope.environment.clock;
  }

  /** `listener` runs just before the turn is fenced, and may still record. Returns the way to stop listening. */
  onAbort(listener: (reason: Error) => void): () => void {
    return this.#scope.onAbort(listener);
  }
}
