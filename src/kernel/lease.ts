import { backoffMs, pause } from './clock.js';
import { type Environment, scrubbed } from './environment.js';
import { isPerdureError } from './errors.js';
import type { Claimed, Mail, SessionRow } from './store.js';

const SALVAGE_ATTEMPTS = 30;

/** One worker's right to write one session's log, and the store calls that depend on it. */
export class Lease {
  readonly uid: string;
  readonly epoch: number;
  readonly session: SessionRow;
  /** Set once it is certain, or can no longer be ruled out, that another worker may have the session. */
  lost = false;
  onLost: () => void = () => {};
  readonly #environment: Environment;
  /** The store's clock less this machine's. */
  readonly #skewMs: number;
  #validUntil: number;

  /** `askedAt` is from before the claim, so that the lease runs out here no later than it does in the store. */
  constructor(environment: Environment, claimed: Claimed, askedAt: number, storeNow: number) {
    this.uid = claimed.uid;
    this.epoch = claimed.epoch;
    this.session = claimed.session;
    this.#environment = environment;
    // From the answer, so that this clock may lag the store's but never leads it, and a log's times never go back.
    this.#skewMs = storeNow - environment.clock.now();
    this.#validUntil = askedAt + environment.leaseMs;
  }

  /** The time by the store's clock. */
  now(): number {
    return Math.round(this.#environment.clock.now() + this.#skewMs);
  }

  get expired(): boolean {
    return this.#environment.clock.now() >= this.#validUntil;
  }

  renewed(askedAt: number): void {
    this.#validUntil = Math.max(this.#validUntil, askedAt + this.#environment.leaseMs);
  }

  lose(): void {
    if (this.lost) return;
    this.lost = true;
    this.onLost();
  }

  /** Whether it is safe to act on the world. After a pause longer than the lease, only the store can tell. */
  async confirm(): Promise<boolean> {
    const { store, clock, leaseMs } = this.#environment;
    while (!this.lost && this.expired) {
      const askedAt = clock.now();
      const held = await this.persist(() => store.renew([this], leaseMs));
      if (held?.length) this.renewed(askedAt);
      else this.lose();
    }
    return !this.lost;
  }

  /** Calls the store until it answers. Undefined if the lease was lost first, or the store failed for good. */
  async persist<Result>(call: () => Promise<Result>): Promise<Result | undefined> {
    const { clock, onError } = this.#environment;
    for (let attempt = 1; !this.lost; attempt++) {
      try {
        return await call();
      } catch (error) {
        const passing = isPerdureError(error, 'store_unavailable');
        if (attempt === 1 || !passing) onError(error, this.session);
        if (passing && !this.expired) await pause(clock, backoffMs(clock, attempt, 20, 1000));
        else this.lose();
      }
    }
    return undefined;
  }

  /** Sends the session an outcome that can no longer be appended. Anyone may write to an inbox, so no lease is needed. */
  async salvage(mail: Mail): Promise<void> {
    const { store, clock, onError } = this.#environment;
    const clean = scrubbed(this.#environment, mail);
    for (let attempt = 1; ; attempt++) {
      try {
        return void (await store.deliver(this.uid, clean));
      } catch (error) {
        if (isPerdureError(error, 'closed')) return;
        if (!isPerdureError(error, 'store_unavailable') || attempt === SALVAGE_ATTEMPTS)
          return onError(error, this.session);
        await pause(clock, backoffMs(clock, attempt, 50, 2000));
      }
    }
  }
}
