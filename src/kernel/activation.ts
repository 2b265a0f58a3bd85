import { within } from './clock.js';
import { compensate, mustCompensate } from './compensation.js';
import type { Environment } from './environment.js';
import { type Ending, type Event, RequestAnswered } from './events.js';
import { Folds } from './folds.js';
import type { Harness } from './harness.js';
import { askAboutCode, closeLeftOut, endsOutage, isCodeRequest, lift, logHold, refusedCode } from './holds.js';
import { isOutcome } from './journal.js';
import type { Lease } from './lease.js';
import { CANCELLED, INTERRUPTED, Lifecycle } from './lifecycle.js';
import { Mailbox } from './mailbox.js';
import { runToEnd } from './run.js';
import { Scope } from './scope.js';
import { type Claimed, TOOL_CAUSE } from './store.js';
import { takeRetries } from './take-retries.js';
import { Turn } from './turn.js';
import { Writer } from './writer.js';

const FATAL_CRASHES = 5;
// A parent with this many steps to replay waits this long for a child before it parks. Otherwise each of its
// children's results would cost a replay of all those before it, and the work would grow with their square.
const LINGER_STEPS = 64;
const LINGER_MS = 1000;
// How long a step that must be undone gets to say what it did, once a cancel has aborted it.
const LAST_WORD_MS = 5000;

/** One session's stay on one worker, from its claim to its release. */
export class Activation<State = unknown> {
  /** It only waits for children, and takes up no slot. */
  lingering = false;
  /** It has got further since its last crash. */
  progressed = false;
  onSlotFreed: () => void = () => {};
  readonly lease: Lease;
  readonly #environment: Environment;
  readonly #harness: Harness<State>;
  readonly #claimed: Claimed;
  readonly #mailbox: Mailbox;
  #leaving: 'soon' | 'now' | undefined;
  #scope: Scope<State> | undefined;
  /** How the harness's run ended, until the loop takes note. */
  #ending: Ending | undefined;
  #idle = false;
  /** The open turn began on another worker. */
  #woken = false;
  /** A person decided about the code after this run of it began, so what the run finds is out of date. */
  #decided = false;
  #wake: () => void = () => {};

  constructor(environment: Environment, lease: Lease, harness: Harness<State>, claimed: Claimed) {
    this.lease = lease;
    this.#environment = environment;
    this.#harness = harness;
    this.#claimed = claimed;
    this.#mailbox = new Mailbox(environment.store, lease);
  }

  /** Resolves when the session has been released, or its lease lost. */
  run(): Promise<void> {
    return new Promise((resolve) => {
      this.lease.onLost = () => {
        this.#scope?.end('The lease was lost.');
        this.#wake();
        resolve();
      };
      this.#run().then(resolve, (error) => {
        // The lease is left to run out, so that a session that always fails here is counted as crashing.
        this.#environment.onError(error, this.lease.session);
        this.lease.lose();
      });
    });
  }

  /** Tells of the session's count of deliveries, or, without one, that it has gone up. */
  noteMail(delivered: number = Number.POSITIVE_INFINITY): void {
    if (this.#mailbox.hear(delivered)) this.#wake();
  }

  /** Hands the session back: `soon` lets calls under way finish, and `now` cuts them off. */
  leave(when: 'soon' | 'now'): void {
    if (this.#leaving !== 'now') this.#leaving = when;
    this.lease.hurried ||= when === 'now';
    this.#scope?.strands.halt();
    this.#wake();
  }

  async #run(): Promise<void> {
    const environment = this.#environment;
    const { lease } = this;
    const mailbox = this.#mailbox;
    const [folds] = await Promise.all([lease.persist(() => this.#restore()), mailbox.refresh()]);
    if (!folds) return;
    const writer: Writer<State> = new Writer(environment, lease, folds, this.#claimed.takeover);
    mailbox.onTake = (item) => writer.draft.consume.push(item);
    writer.onEvent = (event) => this.#onEvent(writer, event);
    writer.onReceipt = ({ delivered }) => this.noteMail(delivered);
    writer.onEffectEnded = () => this.#stirWatchers();
    const lifecycle = new Lifecycle(environment, lease.session, writer, mailbox);
    this.#woken = writer.journal.open !== undefined;

    while (!lease.lost) {
      await this.#handleMail(lifecycle, mailbox, writer);
      if (mailbox.list('retry').length > 0) {
        const stay = { store: environment.store, lease, lifecycle, mailbox, writer };
        if (await takeRetries(stay, this.#harness.replays ?? true)) return;
      }
      if (this.#ending) await this.#endTurn(lifecycle, writer, this.#ending);
      else if (this.#leaving === 'now' || (this.#leaving && !this.#scope)) break;
      else if (this.#scope) {
        if (this.#idle && this.#decided && this.#scope.replay.mismatch()) this.#endRun('A person decided.');
        else if (this.#idle && !(await this.#linger(this.#scope, mailbox))) break;
        else if (!this.#idle) await this.#rest(mailbox);
      } else if (writer.journal.open) this.#runHarness(writer, mailbox);
      else if (lifecycle.startTurn()) {
        if (mailbox.list('interrupt').length === 0) this.#runHarness(writer, mailbox);
      } else if (mailbox.more && mailbox.mayStartTurn) await writer.flush().then(() => mailbox.refresh());
      else break;
    }
    if (!lease.lost) await this.#release(writer, mailbox);
  }

  /** A session that is given up on is read without its harness's fold, which may be what crashes. */
  #restore(): Promise<Folds<State>> {
    const harness = this.#harness;
    const fatal = this.#claimed.crashes >= FATAL_CRASHES;
    return Folds.restore(
      this.#environment.store,
      this.lease.session,
      fatal ? { ...harness, fold: undefined } : harness,
    );
  }

  async #handleMail(lifecycle: Lifecycle, mailbox: Mailbox, writer: Writer<State>): Promise<void> {
    if (mailbox.behind) {
      await mailbox.refresh();
      this.#stir();
    }
    for (;;) {
      lifecycle.appendMailedEvents();
      if (this.#harness.takesSignal) lifecycle.dropSignals(this.#harness.takesSignal);
      const [cancel] = mailbox.list('cancel');
      if (!cancel || this.lease.lost) break;
      const { open } = writer.journal;
      // The cancel stays in the inbox while the turn's steps are undone.
      if (open?.compensating && !this.#ending) break;
      let stopped = open !== undefined && (!this.#ending || open.compensating?.status === 'cancelled');
      await this.#endTurn(lifecycle, writer, this.#ending ?? CANCELLED);
      if (writer.journal.open) continue;
      for (let dropped = 1; dropped > 0 && !this.lease.lost; stopped ||= dropped > 0) {
        if (mailbox.more) await writer.flush();
        await mailbox.refresh({ all: true });
        dropped = lifecycle.dropInputBefore(cancel);
      }
      mailbox.take(cancel);
      lifecycle.finishCancel(cancel.body.by, stopped);
      // Or the time of a dropped message would be read back as the next wake time.
      await writer.flush();
      await mailbox.refresh();
    }
    const { open } = writer.journal;
    if (!open || open.compensating || mailbox.list('interrupt').length === 0) return;
    await this.#endTurn(lifecycle, writer, this.#ending ?? INTERRUPTED);
    lifecycle.appendMailedEvents();
  }

  #runHarness(writer: Writer<State>, mailbox: Mailbox): void {
    const { crashes } = this.#claimed;
    if (crashes >= FATAL_CRASHES) {
      const message = `The session's worker died ${crashes} times in a row without progress, so the session may be the cause.`;
      this.#ending = { status: 'failed', stopReason: 'error', error: { code: 'poison', message } };
      this.#leaving = 'soon';
      return;
    }
    this.#ending = refusedCode(writer.journal);
    if (this.#ending) return;
    const harness = this.#harness;
    const { input = null, compensating } = writer.journal.open ?? {};
    const options = { replays: harness.replays ?? true, woken: this.#woken };
    const scope = new Scope(this.#environment, this.lease, writer, mailbox, options);
    this.#scope = scope;
    this.#idle = false;
    this.#decided = false;
    scope.strands.onIdle = () => {
      if (scope.replay.givesGrace()) return;
      this.#idle = true;
      this.#wake();
    };
    const finish = async (ending: Ending): Promise<void> => {
      scope.strands.onIdle = () => {};
      scope.strands.halt();
      if (scope.unsafe.size > 0) await Promise.all(scope.unsafe);
      if (scope.strands.fenced) return;
      if (ending.status === 'completed' || writer.journal.held?.reason === 'code_changed') lift(writer);
      this.#ending = ending;
      this.#wake();
    };
    const run = (): Promise<Ending> =>
      compensating ? compensate(scope, harness, compensating) : harness.run(new Turn(scope, input));
    void runToEnd(scope, run).then(finish);
  }

  #endRun(why: string): void {
    this.#scope?.end(why);
    this.#scope = undefined;
  }

  /** Ends the turn, unless it has steps to undo first. */
  async #endTurn(lifecycle: Lifecycle, writer: Writer<State>, given: Ending): Promise<void> {
    const scope = this.#scope;
    // A refusal that came with a cancel is why nothing is undone, so the ending must tell of it.
    const ending = (given.status === 'cancelled' && refusedCode(writer.journal)) || given;
    this.#endRun(`The turn was ${ending.status}.`);
    this.#ending = undefined;
    // Code that crashes its worker cannot be replayed to learn how its steps are undone.
    if (this.#claimed.crashes >= FATAL_CRASHES || !mustCompensate(this.lease.session, writer.journal, scope, ending)) {
      this.#woken = false;
      return lifecycle.endTurn(ending);
    }
    lifecycle.beginCompensation(ending);
    await within(this.#environment.clock, LAST_WORD_MS, Promise.all(scope?.undoableCalls ?? []));
    await this.#mailbox.refresh();
  }

  #onEvent(writer: Writer<State>, event: Event): void {
    const { held } = writer.journal;
    if (held?.reason === 'unavailable' && endsOutage(event)) {
      writer.draft.recovered = held.cause;
      lift(writer);
    } else if (held?.reason === 'code_changed' && event.type.endsWith('.started') && this.#scope?.replay.agrees)
      lift(writer);
    if (!isOutcome(event.type, event.data)) return;
    this.progressed = true;
    this.#idle = false;
    this.#decided ||= RequestAnswered.is(event) && isCodeRequest(event.data.key);
    this.#scope?.strands.settle(String(event.data.key), event);
    if (isCodeRequest(event.data.key)) this.#scope?.strands.poke();
  }

  /** New mail may end a wait, so the strands must say again that they are idle. */
  #stir(): void {
    this.#idle = false;
    this.#scope?.strands.poke();
  }

  #stirWatchers(): void {
    if (this.#scope?.strands.endWatches()) this.#stir();
  }

  /** Waits until there is something for the loop to do, or for `ms` at most. */
  async #rest(mailbox: Mailbox, ms: number = Number.POSITIVE_INFINITY): Promise<void> {
    if (mailbox.behind || this.#ending || this.lease.lost) return;
    const waitMs = Math.min(ms, (mailbox.nextAt ?? Number.POSITIVE_INFINITY) - this.lease.now());
    const woken = new Promise<void>((resolve) => {
      this.#wake = resolve;
    });
    const stopTimer = Number.isFinite(waitMs) ? this.#environment.clock.timer(waitMs, this.#wake) : undefined;
    await woken;
    stopTimer?.();
  }

  /** True if the turn can go on after all, and false if it is to park. */
  async #linger(scope: Scope<State>, mailbox: Mailbox): Promise<boolean> {
    const costly = scope.writer.journal.entries.size >= LINGER_STEPS && scope.strands.waiting().on.has('child');
    if (costly && !this.#leaving) {
      this.lingering = true;
      this.onSlotFreed();
      await this.#rest(mailbox, LINGER_MS);
      this.lingering = false;
    }
    if (scope.strands.working) this.#idle = false;
    return !this.#idle || this.#ending !== undefined || (!this.#leaving && mailbox.behind);
  }

  async #release(writer: Writer<State>, mailbox: Mailbox): Promise<void> {
    const { lease } = this;
    const { open, ending } = writer.journal;
    const waiting = this.#scope?.strands.waiting();
    const mismatch = this.#scope?.replay.mismatch();
    this.#scope?.end('The session left this worker.');
    const unfinished =
      open !== undefined || mailbox.more || mailbox.list('message', 'steer', 'interrupt', 'result', 'retry').length > 0;
    const { seen } = mailbox;
    if (this.#leaving && unfinished) {
      await writer.release({ status: 'running', wakeAt: lease.now(), seen }, false);
      return;
    }
    const hold = mismatch ? askAboutCode(this.#environment, lease, writer, mismatch) : waiting?.hold;
    const held = hold && logHold(this.#environment, lease, writer, hold);
    if (!hold) lift(writer);
    if (!hold && this.#scope) closeLeftOut(this.#scope);
    // Code that disagrees with the log may do nothing when its timers come due.
    const until = mismatch ? null : waiting?.until;
    const times = [until, mailbox.nextAt, held?.wakeAt].filter((time) => typeof time === 'number');
    const wakeAt = times.length > 0 ? Math.min(...times) : null;
    // Input that is left between turns waits for the session's concurrency key, and the store wakes it when that is free.
    const resting = unfinished && !mailbox.mayStartTurn ? 'running' : (ending?.status ?? 'completed');
    const status = held?.status ?? (open ? 'waiting' : resting);
    const watched = waiting?.cause === undefined ? undefined : { cause: waiting.cause };
    // A child that needs an outsider says so itself.
    const outside = hold
      ? hold.cause.startsWith(TOOL_CAUSE)
      : waiting?.on.has('outside') === true && !waiting.on.has('child');
    await writer.release({ status, wakeAt, seen, held: held?.held ?? watched }, outside);
  }
}
