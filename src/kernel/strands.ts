import { type Clock, never } from './clock.js';
import type { Event } from './events.js';
import type { Hold } from './holds.js';

/** A way for a wait to end other than by mail that names its key. */
export interface Trigger {
  /** The time at which it fired or will fire, if that is known. */
  at(): number | undefined;
  fire(): void;
}

export interface Wait {
  /** Who can end it: a child, the clock, or someone outside the session's tree. */
  on: 'child' | 'time' | 'outside' | 'person' | 'hold';
  trigger?: Trigger;
  hold?: Hold;
  /** What a watch is for. */
  cause?: string;
}

interface Ready {
  seq: number;
  resume(): void;
}

/**
 * The concurrent strands of one turn: which are working, which are waiting, and which is resumed next. It reports when
 * none can go on, which is when the session parks.
 */
export class Strands {
  /** No more work starts, but work under way may finish. */
  halted = false;
  /** Nothing that the harness does has any effect now. */
  fenced = false;
  /** The sequence number of the last outcome that was delivered. */
  position = 0;
  onIdle: () => void = () => {};
  readonly #clock: Clock;
  readonly #now: () => number;
  readonly #ordered: boolean;
  readonly #waits = new Map<string, Wait & { resume(outcome: Event): void }>();
  readonly #triggers = new Map<string, Trigger>();
  /** Latest first. */
  readonly #ready: Ready[] = [];
  #working = 0;
  #stalled = 0;
  #resumedThisTick = false;
  #tickDue = false;
  #stopTimer: (() => void) | undefined;

  constructor(clock: Clock, now: () => number, ordered: boolean) {
    this.#clock = clock;
    this.#now = now;
    this.#ordered = ordered;
  }

  get working(): boolean {
    return this.#working > 0;
  }

  /** Keeps the session on its worker while `task` runs. */
  async work<Result>(task: () => Result | PromiseLike<Result>): Promise<Result> {
    if (this.halted) return never();
    this.#working += 1;
    try {
      return await task();
    } finally {
      this.#working -= 1;
      if (this.#mayIdle) this.poke();
      if (this.fenced) await never();
    }
  }

  /** Counts a strand as waiting, for another strand, until the returned function is called. */
  stall(): () => void {
    this.#stalled += 1;
    this.poke();
    return () => {
      this.#stalled -= 1;
    };
  }

  /** Resolves to the outcome of `key`, once it is appended. */
  wait(key: string, wait: Wait): Promise<Event> {
    if (wait.trigger) this.#triggers.set(key, wait.trigger);
    this.poke();
    return new Promise((resume) => this.#waits.set(key, { ...wait, resume }));
  }

  /**
   * Waits for something in the store to change, which no event tells of. It ends at `at`, at `endWatches`, or with the
   * session's next wake. `key` is never logged.
   */
  watch(key: string, wait: { on: Wait['on']; cause: string; at?: number }): Promise<unknown> {
    const trigger = { at: () => wait.at, fire: () => this.endWatch(key) };
    return this.wait(key, { on: wait.on, cause: wait.cause, trigger });
  }

  /** Its strand goes on to no code of the harness's before another outcome, so it needs no place in their order. */
  endWatch(key: string): void {
    const wait = this.#waits.get(key);
    this.#waits.delete(key);
    this.#triggers.delete(key);
    if (!this.fenced) wait?.resume({ seq: this.position, type: 'watch', time: 0, data: {} });
  }

  /** True if there were any. */
  endWatches(): boolean {
    const keys = [...this.#waits].flatMap(([key, { cause }]) => (cause === undefined ? [] : key));
    for (const key of keys) this.endWatch(key);
    return keys.length > 0;
  }

  /** Ends the wait for `key`, if there is one. */
  settle(key: string, outcome: Event): void {
    const wait = this.#waits.get(key);
    if (!wait) return;
    this.#waits.delete(key);
    this.#triggers.delete(key);
    this.#enqueue({ seq: outcome.seq, resume: () => wait.resume(outcome) });
  }

  /** Resolves to `outcome`, in its turn. */
  deliver(outcome: Event): Promise<Event> {
    return new Promise((resolve) => this.#enqueue({ seq: outcome.seq, resume: () => resolve(outcome) }));
  }

  /** As `deliver`, for an outcome that has just been appended. Resuming in this tick lets the next step share its commit. */
  deliverNew(outcome: Event): Event | Promise<Event> {
    if (!this.#ordered) return outcome;
    if (this.#resumedThisTick || this.#ready.length > 0) return this.deliver(outcome);
    this.#resumedThisTick = true;
    this.position = outcome.seq;
    this.poke();
    return outcome;
  }

  /** What the strands are waiting for. */
  waiting(): { on: Set<Wait['on']>; until: number | null; hold: Hold | undefined; cause?: string } {
    const waits = [...this.#waits.values()];
    const hold = waits.find((wait) => wait.hold)?.hold;
    const cause = waits.find((wait) => wait.cause)?.cause;
    return { on: new Set(waits.map((wait) => wait.on)), until: this.#earliest()?.at ?? null, hold, cause };
  }

  /** The keys that strands are waiting on. */
  awaited(): string[] {
    return [...this.#waits.keys()];
  }

  halt(): void {
    this.halted = true;
    this.poke();
  }

  fence(): void {
    this.halted = true;
    this.fenced = true;
    this.#stopTimer?.();
  }

  /** Has another look in the next tick, when every strand that can run has run. */
  poke(): void {
    if (this.#tickDue || this.fenced) return;
    this.#tickDue = true;
    this.#clock.defer(() => this.#tick());
  }

  /**
   * A harness that replays gets its outcomes in log order, one in each tick, both live and in replay. So whatever it
   * does with one is done before it sees the next, and a race ends the same way every time.
   */
  #enqueue(ready: Ready): void {
    if (this.#ordered) this.#ready.splice(this.#ready.findLastIndex((other) => other.seq > ready.seq) + 1, 0, ready);
    else if (!this.fenced) ready.resume();
    this.poke();
  }

  #tick(): void {
    this.#tickDue = false;
    if (this.fenced) return;
    this.#stopTimer?.();
    const next = this.#ready.pop();
    const earliest = next ? undefined : this.#earliest();
    this.#resumedThisTick = next !== undefined;
    if (next) {
      this.position = next.seq;
      next.resume();
      this.poke();
    } else if (earliest && earliest.at <= this.#now()) {
      this.#triggers.delete(earliest.key);
      earliest.trigger.fire();
      this.poke();
    } else {
      if (earliest) this.#stopTimer = this.#clock.timer(earliest.at - this.#now(), () => this.poke());
      if (this.#working === 0 && this.#mayIdle) this.onIdle();
    }
  }

  get #mayIdle(): boolean {
    return this.#waits.size > 0 || this.#stalled > 0 || this.halted;
  }

  #earliest(): { key: string; trigger: Trigger; at: number } | undefined {
    let earliest: { key: string; trigger: Trigger; at: number } | undefined;
    for (const [key, trigger] of this.#triggers) {
      const at = trigger.at();
      if (at !== undefined && (!earliest || at < earliest.at)) earliest = { key, trigger, at };
    }
    return earliest;
  }
}
