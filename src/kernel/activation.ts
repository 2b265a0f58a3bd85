import type { Environment } from './environment.js';
import { storeError } from './errors.js';
import type { Ending, Event } from './events.js';
import { Folds } from './folds.js';
import type { Harness } from './harness.js';
import { isOutcome } from './journal.js';
import type { Lease } from './lease.js';
import { CANCELLED, INTERRUPTED, Lifecycle } from './lifecycle.js';
import { Mailbox } from './mailbox.js';
import { Scope } from './scope.js';
import type { Claimed } from './store.js';
import { Turn } from './turn.js';
import { Writer } from './writer.js';

const FATAL_CRASHES = 5;
// A parent with this many steps to replay waits this long for a child before it parks. Otherwise each of its
// children's results would cost a replay of all those before it, and the work would grow with their square.
const LINGER_STEPS = 64;
const LINGER_MS = 1000;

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
    writer.onEvent = (event) => this.#onEvent(event);
    writer.onReceipt = ({ delivered }) => this.noteMail(delivered);
    const lifecycle = new Lifecycle(environment, lease.session, writer, mailbox);

    while (!lease.lost) {
      await this.#handleMail(lifecycle, mailbox, writer);
      if (this.#ending) this.#endTurn(lifecycle, this.#ending);
      else if (this.#leaving === 'now' || (this.#leaving && !this.#scope)) break;
      else if (this.#scope) {
        if (this.#idle && !(await this.#linger(this.#scope, mailbox))) break;
        if (!this.#idle) await this.#rest(mailbox);
      } else if (writer.journal.open || lifecycle.startTurn()) this.#runHarness(writer, mailbox);
      else if (mailbox.more) await writer.flush().then(() => mailbox.refresh());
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
      const [cancel] = mailbox.list('cancel');
      if (!cancel || this.lease.lost) break;
      let stopped = this.#ending === undefined && writer.journal.open !== undefined;
      this.#endTurn(lifecycle, this.#ending ?? CANCELLED);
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
    if (writer.journal.open && mailbox.list('interrupt').length > 0)
      this.#endTurn(lifecycle, this.#ending ?? INTERRUPTED);
  }

  #runHarness(writer: Writer<State>, mailbox: Mailbox): void {
    const { crashes } = this.#claimed;
    if (crashes >= FATAL_CRASHES) {
      const message = `The session's worker died ${crashes} times in a row without progress, so the session may be the cause.`;
      this.#ending = { status: 'failed', stopReason: 'error', error: { code: 'poison', message } };
      this.#leaving = 'soon';
      return;
    }
    const scope = new Scope(this.#environment, this.lease, writer, mailbox, this.#harness.replays ?? true);
    const turn = new Turn(scope, writer.journal.open?.input ?? null);
    this.#scope = scope;
    this.#idle = false;
    scope.strands.onIdle = () => {
      this.#idle = true;
      this.#wake();
    };
    const finish = async (ending: Ending): Promise<void> => {
      scope.strands.onIdle = () => {};
      scope.strands.halt();
      if (scope.unsafe.size > 0) await Promise.all(scope.unsafe);
      if (scope.strands.fenced) return;
      this.#ending = ending;
      this.#wake();
    };
    new Promise<Ending>((resolve) => resolve(this.#harness.run(turn))).then(finish, (error) =>
      finish({ status: 'failed', stopReason: 'error', error: storeError(error, 'error') }),
    );
  }

  #endTurn(lifecycle: Lifecycle, ending: Ending): void {
    this.#scope?.end(`The turn was ${ending.status}.`);
    this.#scope = undefined;
    this.#ending = undefined;
    lifecycle.endTurn(ending);
  }

  #onEvent(event: Event): void {
    if (!isOutcome(event.type, event.data)) return;
    this.progressed = true;
    this.#idle = false;
    this.#scope?.strands.settle(String(event.data.key), event);
  }

  /** New mail may end a wait, so the strands must say again that they are idle. */
  #stir(): void {
    this.#idle = false;
    this.#scope?.strands.poke();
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
    const { open, ending } = writer.journal;
    const waiting = this.#scope?.strands.waiting();
    this.#scope?.end('The session left this worker.');
    const unfinished =
      open !== undefined || mailbox.more || mailbox.list('message', 'steer', 'interrupt', 'result').length > 0;
    const { seen } = mailbox;
    if (this.#leaving && unfinished) {
      await writer.release({ status: 'running', wakeAt: this.lease.now(), seen }, false);
      return;
    }
    const times = [waiting?.until, mailbox.nextAt].filter((time) => typeof time === 'number');
    const wakeAt = times.length > 0 ? Math.min(...times) : null;
    const status = open ? 'waiting' : (ending?.status ?? 'completed');
    // A child that needs an outsider says so itself.
    const outside = waiting?.on.has('outside') === true && !waiting.on.has('child');
    await writer.release({ status, wakeAt, seen }, outside);
  }
}
