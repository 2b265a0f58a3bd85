import { type Clock, within } from '../kernel/clock.js';
import { type Advertisement, advertise, liveWorkers, reserveTrees, unreserveTrees, withdraw } from '../store/fleet.js';
import { offerAgain } from '../store/sessions/held.js';
import type { SqlStore } from '../store/sql-store.js';

const SHORTEST_LIFE_MS = 3000;
// An advertisement lapses by itself, so a stop does not wait long for a store that is away.
const FAREWELL_MS = 2000;

/** This process's worker as the rest of the fleet sees it: which agents it has, and which trees are kept for it. */
export class Presence {
  readonly #store: SqlStore;
  readonly #clock: Clock;
  readonly #self: Advertisement;
  readonly #lifeMs: number;
  #stopTimer: (() => void) | undefined;

  constructor(store: SqlStore, clock: Clock, self: Advertisement, leaseMs: number) {
    this.#store = store;
    this.#clock = clock;
    this.#self = self;
    this.#lifeMs = Math.max(leaseMs, SHORTEST_LIFE_MS);
  }

  /** This worker's code may be what the sessions that were held for a change of code have been waiting for. */
  async start(): Promise<void> {
    await advertise(this.#store.database, this.#self, this.#lifeMs);
    await this.#offerHeld();
    this.#keepAlive();
  }

  /** Keeps trees from other workers: while this one lives, or, if `lasting`, until they are unreserved. */
  reserve(roots: readonly string[], lasting: boolean): Promise<void> {
    return reserveTrees(this.#store.database, this.#self.id, roots, lasting);
  }

  unreserve(roots: readonly string[]): Promise<void> {
    return unreserveTrees(this.#store.database, roots);
  }

  /** If it stops `gracefully`, the sessions that its code held are offered to the workers that remain. */
  async stop(gracefully: boolean): Promise<void> {
    const started = this.#stopTimer !== undefined;
    this.#stopTimer?.();
    this.#stopTimer = undefined;
    if (!gracefully || !started) return;
    const leave = async (): Promise<void> => {
      await withdraw(this.#store.database, this.#self.id);
      await this.#offerHeld(true);
    };
    await within(this.#clock, FAREWELL_MS, leave()).catch(() => {});
  }

  async #offerHeld(leaving = false): Promise<void> {
    const { database } = this.#store;
    const { onDemand, agents } = this.#self;
    if (onDemand || (leaving && !(await liveWorkers(database)).some((other) => !other.onDemand))) return;
    if ((await offerAgain(database, { agents })) > 0) this.#store.announce({ due: true });
  }

  #keepAlive(): void {
    this.#stopTimer = this.#clock.timer(this.#lifeMs / 3, async () => {
      // If the store is away, the worker's own poll says so. But an idle worker makes no other write that could find it full.
      await advertise(this.#store.database, this.#self, this.#lifeMs).catch((error) => this.#store.noteFailure(error));
      if (this.#stopTimer) this.#keepAlive();
    });
  }
}
