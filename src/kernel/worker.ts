import { AsyncResource } from 'node:async_hooks';
import { Activation } from './activation.js';
import { deadlineIn, monotonicMs, within } from './clock.js';
import type { Environment } from './environment.js';
import { isPerdureError } from './errors.js';
import type { Harness } from './harness.js';
import { CLOCK_STEP_MS, Lease } from './lease.js';
import type { Claimed, Hint, SessionRow } from './store.js';

export interface WorkerOptions extends Environment {
  /** Names this worker in the leases that it holds. */
  id: string;
  /** The harnesses that it runs. It claims no session of any other. */
  harnesses: ReadonlyMap<string, Harness>;
  /** The most sessions that run here at once. */
  concurrency: number;
  /** How often it looks for work and mail that no hint told it of. */
  pollMs: number;
  /** If set, it claims only sessions in these trees. The set may grow. */
  roots?: ReadonlySet<string>;
  /** Hears of each claim, with how long the session had been due. */
  onClaim?(claimed: Claimed, delayMs: number): void;
  /** Hears of each group of suspects before it runs. */
  onSuspects?(suspects: readonly Claimed[]): void;
}

// After an outage, how long live workers get to hand back their sessions before those count as crashed.
const HAND_BACK_MS = 3000;

/** Claims sessions that are due, runs them until they rest, and keeps their leases alive meanwhile. */
export class Worker {
  readonly #options: WorkerOptions;
  readonly #running = new Map<Activation, Promise<void>>();
  readonly #byUid = new Map<string, Activation>();
  readonly #stops = new Map<string, () => void>();
  /** A claim may be set off by anyone's send or commit, whose async context must not become a session's. */
  readonly #context = new AsyncResource('perdure.worker');
  #draining = false;
  #claiming: Promise<void> | undefined;
  #claimAgain = false;
  /** The last claim passed over sessions that may have crashed their worker. */
  #suspectsDue = false;
  #suspects: Activation[] = [];
  /** Leases that were lost while the store was away. */
  readonly #lapsed = new Set<Lease>();
  /** Set while the store is failing. It tells whether that has lasted long enough for leases to run out. */
  #failingLong: (() => boolean) | undefined;
  #mayTakeOver: () => boolean = () => true;
  /** This machine's clock less its monotonic one, which changes only when the clock is set or the machine sleeps. */
  #clockOffsetMs: number;

  constructor(options: WorkerOptions) {
    this.#options = options;
    this.#clockOffsetMs = options.clock.now() - monotonicMs(options.clock);
  }

  /** How many sessions are on this worker. */
  get active(): number {
    return this.#running.size;
  }

  start(): void {
    const { store, pollMs, leaseMs } = this.#options;
    this.#stops.set(
      'hints',
      store.onHint((hint) => this.#onHint(hint)),
    );
    this.#every('poll', pollMs, async () => {
      this.wake();
      await Promise.all([this.#checkMail(), this.#checkClock()]);
    });
    this.#every('renew', leaseMs / 3, () => this.#renew());
    this.wake();
  }

  /** Looks for due sessions now. */
  wake(): void {
    this.#claimAgain = true;
    this.#claiming ??= this.#claimAll().finally(() => {
      this.#claiming = undefined;
      if (this.#claimAgain && !this.#draining) this.wake();
    });
  }

  /** Hands back the sessions that match, once their calls under way have finished. */
  evict(matches: (session: SessionRow) => boolean): void {
    for (const activation of this.#running.keys()) if (matches(activation.lease.session)) activation.leave('soon');
  }

  /** Stops claiming, gives calls under way `graceMs` to finish, and hands every session back. */
  async stop(graceMs: number): Promise<void> {
    const { clock, leaseMs } = this.#options;
    this.#draining = true;
    // No step may start while a claim is under way, and what that claim brings must leave too.
    this.evict(() => true);
    await this.#claiming;
    this.evict(() => true);
    await within(clock, graceMs, Promise.all(this.#running.values()));
    for (const activation of this.#running.keys()) activation.leave('now');
    await within(clock, leaseMs, Promise.all(this.#running.values()));
    this.kill();
  }

  /** Stops at once and writes nothing more, as a crash would. */
  kill(): void {
    this.#draining = true;
    for (const stop of this.#stops.values()) stop();
    this.#stops.clear();
    for (const { lease } of this.#running.keys()) lease.lose();
  }

  #every(name: string, ms: number, task: () => Promise<void>): void {
    const tick = async (): Promise<void> => {
      await this.#guard(task);
      if (this.#stops.has(name)) this.#every(name, ms, task);
    };
    this.#stops.set(name, this.#options.clock.timer(ms, tick));
  }

  /** Reports the first of a run of failures. The next poll tries again. */
  async #guard(task: () => Promise<void>): Promise<void> {
    try {
      await task();
    } catch (error) {
      const { clock, leaseMs, onError } = this.#options;
      if (!this.#failingLong) onError(error);
      this.#failingLong ??= deadlineIn(clock, leaseMs / 2);
      if (this.#failingLong()) this.#mayTakeOver = deadlineIn(clock, HAND_BACK_MS);
    }
  }

  #onHint({ mailed, due }: Hint): void {
    if (due) this.wake();
    if (!mailed) void this.#guard(() => this.#checkMail());
    for (const uid of mailed ?? []) this.#byUid.get(uid)?.noteMail();
  }

  async #claimAll(): Promise<void> {
    // One tick's hints and freed slots share a claim.
    await new Promise<void>((resolve) => this.#options.clock.defer(resolve));
    this.#claimAgain = false;
    if (!this.#draining) await this.#guard(() => this.#claim());
  }

  async #claim(): Promise<void> {
    const { store, clock, id, harnesses, roots, concurrency, leaseMs } = this.#options;
    await this.#handBack();
    this.#suspects = this.#suspects.filter((suspect) => !suspect.progressed && this.#running.has(suspect));
    if (this.#suspects.length > 0) return;
    const busy = [...this.#running.keys()].filter(({ lingering }) => !lingering);
    const suspects = this.#suspectsDue;
    const limit = suspects ? concurrency : concurrency - busy.length;
    if (limit <= 0 || roots?.size === 0 || harnesses.size === 0) return;
    // After a pause, this worker's own leases would look as if they were free.
    const leases = [...this.#running.keys()].map(({ lease }) => lease);
    if (leases.some(({ expired }) => expired)) await this.#renew();

    const load = new Map<string, number>();
    for (const { lease } of busy) load.set(lease.session.tenant, (load.get(lease.session.tenant) ?? 0) + 1);
    const expired = deadlineIn(clock, leaseMs);
    const query = {
      owner: id,
      harnesses: [...harnesses.keys()],
      roots: roots && [...roots],
      limit,
      leaseMs,
      load,
      suspects,
      noTakeovers: this.#failingLong?.() === true || !this.#mayTakeOver(),
      own: [...leases.filter(({ troubled }) => troubled), ...this.#lapsed].map(({ uid }) => uid),
    };
    const { claimed, suspectsDue, now } = await store.claim(query);
    if (this.#failingLong?.()) this.#mayTakeOver = deadlineIn(clock, HAND_BACK_MS);
    this.#failingLong = undefined;
    if (!this.#stops.has('poll')) return; // Killed meanwhile.
    const alone = suspects && claimed.length > 0 ? this.#makeRoomFor(claimed) : undefined;
    for (const each of claimed) this.#context.runInAsyncScope(() => this.#activate(each, expired, now, alone));

    this.#suspectsDue = suspectsDue;
    if (suspects || suspectsDue) this.#claimAgain = true;
  }

  #activate(claimed: Claimed, expired: () => boolean, storeNow: number, alone: Promise<void> | undefined): void {
    const options = this.#options;
    const harness = options.harnesses.get(claimed.session.harness);
    if (!harness) return;
    this.#byUid.get(claimed.uid)?.lease.lose();
    const activation = new Activation(options, new Lease(options, claimed, expired, storeNow), harness, claimed);
    if (alone) this.#suspects.push(activation);
    const started = alone ? alone.then(() => activation.run()) : activation.run();
    activation.onSlotFreed = () => this.wake();
    this.#byUid.set(claimed.uid, activation);
    options.onClaim?.(claimed, storeNow - claimed.dueAt);
    const done = started.then(() => {
      this.#running.delete(activation);
      if (this.#byUid.get(claimed.uid) === activation) this.#byUid.delete(claimed.uid);
      if (activation.lease.lapsed) this.#lapsed.add(activation.lease);
      this.wake();
    });
    this.#running.set(activation, done);
  }

  /** The sessions that run here get one lease's time to leave first, so that the next crash is not put down to them. */
  #makeRoomFor(suspects: readonly Claimed[]): Promise<void> {
    const { clock, leaseMs, onSuspects } = this.#options;
    onSuspects?.(suspects);
    this.evict(() => true);
    return within(clock, leaseMs, Promise.all(this.#running.values()));
  }

  /** A session goes back after its late outcomes, so that its next worker finds no call in doubt. */
  async #handBack(): Promise<void> {
    const leases = [...this.#lapsed].filter(({ quiet }) => quiet);
    if (leases.length === 0) return;
    await this.#options.store.handBack(leases);
    for (const lease of leases) this.#lapsed.delete(lease);
  }

  async #checkClock(): Promise<void> {
    const { clock, store } = this.#options;
    const offsetMs = clock.now() - monotonicMs(clock);
    if (Math.abs(offsetMs - this.#clockOffsetMs) < CLOCK_STEP_MS) return;
    const storeNow = await store.now();
    this.#clockOffsetMs = offsetMs;
    for (const { lease } of this.#running.keys()) lease.syncClock(storeNow);
  }

  async #checkMail(): Promise<void> {
    const asked = new Map(this.#byUid);
    if (asked.size === 0) return;
    const pulses = new Map((await this.#options.store.pulse([...asked.keys()])).map((pulse) => [pulse.uid, pulse]));
    for (const [uid, activation] of asked) {
      const pulse = pulses.get(uid);
      if (pulse?.epoch === activation.lease.epoch) activation.noteMail(pulse.delivered);
      else activation.lease.lose(); // Taken over, or deleted.
    }
  }

  async #renew(): Promise<void> {
    const { store, clock, leaseMs } = this.#options;
    const leases = [...this.#byUid.values()].map(({ lease }) => lease);
    if (leases.length === 0) return;
    const expired = deadlineIn(clock, leaseMs);
    // A store that does not answer must not leave calls running under leases that others may by now have taken.
    const giveUp = (): void => {
      for (const lease of leases) {
        lease.noteStoreTrouble();
        if (lease.expired) lease.lose();
      }
    };
    const stopTimer = clock.timer(leaseMs, giveUp);
    try {
      const held = new Set(await store.renew(leases, leaseMs));
      for (const lease of leases) {
        if (held.has(lease.uid)) lease.renewed(expired);
        else lease.lose();
      }
    } catch (error) {
      if (isPerdureError(error, 'store_full')) for (const lease of leases) lease.noteStoreTrouble();
      else giveUp();
      throw error;
    } finally {
      stopTimer();
    }
  }
}
