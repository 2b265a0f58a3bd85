// One simulated process: the real runtime and store, with a clock and a database connection that can go wrong.
import { PerdureError, SqlStore, startRuntime } from './product.mjs';

export const LEASE_MS = 450;

export const isAway = (error) => error.code === 'store_unavailable' || error.code === 'store_full';

export class Machine {
  dead = false;
  calls = 0;
  runtime;
  #world;
  #frozenUntil = 0;
  #listeners = new Set();

  constructor(world) {
    this.#world = world;
    const { timeline } = world;
    this.skewMs = timeline.upTo(20_000) - 10_000;
    this.clock = {
      now: () => timeline.now + this.skewMs,
      monotonic: () => timeline.now,
      timer: (ms, callback) => this.#timer(ms, callback),
      defer: (callback) => void this.#timer(0, callback),
      atEnd: (callback) => void this.#timer(0, callback, true),
      random: () => timeline.random(),
      token: timeline.token,
    };
  }

  async start(options) {
    const store = new SqlStore(this.#connection(), this.clock);
    const onError = (error) => isAway(error) || this.#world.violation(`A worker reported: ${error.stack}`);
    this.runtime = await startRuntime({ ...options, leaseMs: LEASE_MS, onError }, this.clock, async () => store);
    this.runtime.core.onSuspects = () => this.#world.count('suspects');
  }

  /** Never resolves if the process dies first, and resolves late if it is frozen. */
  sleep(ms) {
    return new Promise((resolve) => this.#timer(ms, resolve));
  }

  freeze(ms) {
    this.#frozenUntil = this.#world.timeline.now + ms;
  }

  /** It may yet have something to say, such as the late outcome of a call that timed out. */
  get restless() {
    return !this.dead && (this.calls > 0 || this.#world.timeline.now < this.#frozenUntil);
  }

  kill() {
    this.dead = true;
    // Only frees real timers: whatever this tries to write is never sent.
    this.runtime?.core.worker?.kill();
  }

  hear(hint) {
    this.#timer(1, () => {
      for (const listener of this.#listeners) listener(hint);
    });
  }

  #timer(ms, callback, first) {
    const { timeline } = this.#world;
    const fire = () => {
      if (this.dead) return;
      if (timeline.now < this.#frozenUntil) stop = timeline.timer(this.#frozenUntil - timeline.now, fire);
      else callback();
    };
    let stop = timeline.timer(ms, fire, first);
    return () => stop();
  }

  /** A call can be slow in either direction, fail before it arrives, or take effect and then lose its answer. */
  async #call(run) {
    const world = this.#world;
    const { timeline } = world;
    const fails = (what) => {
      if (!timeline.chance(world.errorRate)) return;
      world.count(what);
      throw new PerdureError('store_unavailable', 'The simulated store is away.');
    };
    const latencyMs = () => (timeline.chance(world.errorRate / 4) ? timeline.upTo(2 * LEASE_MS) : timeline.upTo(3));
    if (this.dead) await this.sleep(0);
    await timeline.sleep(latencyMs());
    const result = await run(() => fails('store errors')).finally(() => this.sleep(latencyMs()));
    fails('lost acknowledgements');
    return result;
  }

  #connection() {
    const world = this.#world;
    const { database } = world;
    const call = (run, writes) =>
      this.#call(async (mayFail) => {
        const { timeline, downUntil } = world;
        const failure =
          timeline.now < downUntil.store
            ? 'store_unavailable'
            : writes && timeline.now < downUntil.disk && 'store_full';
        // A refusal takes a moment, or a caller that insists would never let time pass.
        if (failure)
          throw await timeline.sleep(20).then(() => new PerdureError(failure, 'The simulated store is out.'));
        mayFail();
        return run();
      });
    return {
      dialect: database.dialect,
      location: 'simulated',
      all: (...given) => call(() => database.all(...given)),
      transaction: (work) => call(() => database.transaction((sql, now) => work(this.#watched(sql), now)), true),
      schemaVersion: () => call(() => database.schemaVersion()),
      publish: (hint) => {
        for (const other of world.machines) if (other !== this && world.timeline.chance(0.8)) other.hear(hint);
      },
      subscribe: (listener) => {
        this.#listeners.add(listener);
        return () => this.#listeners.delete(listener);
      },
      close: async () => {},
    };
  }

  /**
   * Only the epoch fences a frozen worker that wakes before its successor has written anything. Chance alone would
   * rarely bring that about, so the successor sometimes freezes too, until just after the other has woken.
   */
  #claimed(uid) {
    const { holders, timeline } = this.#world;
    const former = holders.get(uid);
    holders.set(uid, this);
    const asleep = former && former !== this && !former.dead && timeline.now < former.#frozenUntil;
    if (!asleep || !timeline.chance(0.5)) return;
    this.#world.count('pauses');
    this.#frozenUntil = Math.max(this.#frozenUntil, former.#frozenUntil + 50);
  }

  /** Keeps the simulation's own account of who holds each lease, from what is really written. */
  #watched(sql) {
    const world = this.#world;
    return {
      all: (...given) => sql.all(...given),
      insert: (table, rows, onConflict) => {
        const stranger = table === 'events' && rows.find(({ uid }) => world.holders.get(uid) !== this);
        if (stranger) world.violation(`Promise 3: a worker without the lease appended ${stranger.type}.`);
        if (table === 'events') world.stored(rows);
        return sql.insert(table, rows, onConflict);
      },
      update: (table, key, rows) => {
        for (const row of rows) if (table === 'sessions' && 'epoch' in row) this.#claimed(row.uid);
        return sql.update(table, key, rows);
      },
    };
  }
}
