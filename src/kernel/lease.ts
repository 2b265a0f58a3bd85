import { backoffMs, deadlineIn, monotonicMs, pause } from './clock.js';
import { type Environment, scrubbed } from './environment.js';
import { isPerdureError, isStoreAway } from './errors.js';
import type { Claimed, Mail, SessionRow } from './store.js';

/** A smaller difference between two readings of the store's clock is put down to the time that asking takes. */
export const CLOCK_STEP_MS = 1000;
const LONGEST_PAUSE_MS = 500;

/** One worker's right to write one session's log, and the store calls that depend on it. */
export class Lease {
  readonly uid: string;
  readonly epoch: number;
  readonly session: SessionRow;
  /** Set once it is certain, or can no longer be ruled out, that another worker may have the session. */
  lost = false;
  /** It was lost while the store was failing, so the session is not to blame. */
  lapsed = false;
  /** The worker is stopping, and cannot wait for a full disk. */
  hurried = false;
  onLost: () => void = () => {};
  onClockStep: () => void = () => {};
  readonly #environment: Environment;
  /** The store's clock less this machine's monotonic one. */
  #skewMs: number;
  #expired: () => boolean;
  #troubleIsOld: () => boolean = () => true;
  #calls = 0;

  /** `expired` counts from before the claim, so that the lease runs out here no later than it does in the store. */
  constructor(environment: Environment, claimed: Claimed, expired: () => boolean, storeNow: number) {
    this.uid = claimed.uid;
    this.epoch = claimed.epoch;
    this.session = claimed.session;
    this.#environment = environment;
    // From the answer, so that this clock may lag the store's but never leads it, and a log's times never go back.
    this.#skewMs = storeNow - monotonicMs(environment.clock);
    this.#expired = expired;
  }

  /** The time by the store's clock. */
  now(): number {
    return Math.round(monotonicMs(this.#environment.clock) + this.#skewMs);
  }

  /** Follows the store's clock after that was set, or after this machine slept. */
  syncClock(storeNow: number): void {
    const stepMs = storeNow - this.now();
    if (Math.abs(stepMs) < CLOCK_STEP_MS) return;
    this.#skewMs += stepMs;
    this.onClockStep();
  }

  get expired(): boolean {
    return this.#expired();
  }

  /** No commit or late outcome is on its way. */
  get quiet(): boolean {
    return this.#calls === 0;
  }

  /** The store has failed it within the last lease's time. */
  get troubled(): boolean {
    return !this.#troubleIsOld();
  }

  renewed(expired: () => boolean): void {
    this.#expired = expired;
  }

  noteStoreTrouble(): void {
    this.#troubleIsOld = deadlineIn(this.#environment.clock, this.#environment.leaseMs);
  }

  lose(): void {
    if (this.lost) return;
    this.lost = true;
    this.lapsed = this.troubled;
    this.onLost();
  }

  /** Whether it is safe to act on the world. After a pause longer than the lease, only the store can tell. */
  async confirm(): Promise<boolean> {
    const { store, clock, leaseMs } = this.#environment;
    while (!this.lost && this.expired) {
      const expired = deadlineIn(clock, leaseMs);
      const held = await this.persist(() => store.renew([this], leaseMs));
      if (held?.length) this.renewed(expired);
      else this.lose();
    }
    return !this.lost;
  }

  /** Calls the store until it answers. Undefined if the lease was lost first, or the store failed for good. */
  async persist<Result>(call: () => Promise<Result>): Promise<Result | undefined> {
    const { clock, onError } = this.#environment;
    this.#calls += 1;
    try {
      for (let attempt = 1; !this.lost; attempt++) {
        try {
          return await call();
        } catch (error) {
          const away = isStoreAway(error);
          if (attempt === 1 || !away) onError(error, this.session);
          if (away) this.noteStoreTrouble();
          // On a full disk no other worker can do better, and letting go would only cut the calls under way.
          const waits = isPerdureError(error, 'store_full') ? !this.hurried : away && !this.expired;
          if (waits) await pause(clock, backoffMs(clock, attempt, 20, LONGEST_PAUSE_MS));
          else this.lose();
        }
      }
      return undefined;
    } finally {
      this.#calls -= 1;
    }
  }

  /**
   * Sends the session an outcome that can no longer be appended, however long the store is away. Anyone may write to an
   * inbox, so no lease is needed.
   */
  async salvage(mail: Mail): Promise<void> {
    const { store, clock, onError } = this.#environment;
    const clean = scrubbed(this.#environment, mail);
    this.#calls += 1;
    for (let attempt = 1; ; attempt++) {
      const error = await store.deliver(this.uid, clean).then(
        () => undefined,
        (failure: unknown) => failure,
      );
      if (!isStoreAway(error)) {
        if (error && !isPerdureError(error, 'closed')) onError(error, this.session);
        break;
      }
      await pause(clock, backoffMs(clock, attempt, 50, LONGEST_PAUSE_MS));
    }
    this.#calls -= 1;
  }
}
