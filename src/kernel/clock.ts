import { randomBytes } from 'node:crypto';

/** All that the kernel knows of time and chance, so that a simulation can supply its own. */
export interface Clock {
  /** Milliseconds since 1970, which may be set forward or back. The time of record comes from the store. */
  now(): number;
  /** Milliseconds that are never set, but stand still while the machine sleeps. Without it, `now` is taken for them. */
  monotonic?(): number;
  /** Runs `callback` after `ms`, unless the returned function is called first. */
  timer(ms: number, callback: () => void): () => void;
  /** Runs `callback` in the next tick, after every promise that is ready has run. */
  defer(callback: () => void): void;
  /** Runs `callback` at the end of this tick: after every promise that is ready, and before any new input. */
  atEnd(callback: () => void): void;
  /** From 0 up to, but not including, 1. */
  random(): number;
  /** Sixteen hexadecimal digits that no one else will draw. */
  token(): string;
}

// Node fires a longer timer at once.
const LONGEST_TIMER_MS = 2 ** 31 - 1;

const atEnd: (() => void)[] = [];

function endTick(): void {
  for (const callback of atEnd.splice(0)) callback();
}

export const systemClock: Clock = {
  now: () => Date.now(),
  monotonic: () => performance.now(),
  timer(ms, callback) {
    let handle: NodeJS.Timeout;
    const wait = (leftMs: number): void => {
      handle =
        leftMs > LONGEST_TIMER_MS
          ? setTimeout(wait, LONGEST_TIMER_MS, leftMs - LONGEST_TIMER_MS)
          : setTimeout(callback, leftMs);
    };
    wait(Math.max(0, ms));
    return () => clearTimeout(handle);
  },
  defer: (callback) => void setImmediate(callback),
  atEnd(callback) {
    // What a promise's callback gives to `nextTick` runs once no promise is ready.
    if (atEnd.push(callback) === 1) void Promise.resolve().then(() => process.nextTick(endTick));
  },
  random: () => Math.random(),
  token: () => randomBytes(8).toString('hex'),
};

export function monotonicMs(clock: Clock): number {
  return clock.monotonic?.() ?? clock.now();
}

/** Tells whether `ms` have passed from now on either clock, so that neither a sleep nor a step back can hide it. */
export function deadlineIn(clock: Clock, ms: number): () => boolean {
  const wall = clock.now() + ms;
  const steady = monotonicMs(clock) + ms;
  return () => clock.now() >= wall || monotonicMs(clock) >= steady;
}

export function pause(clock: Clock, ms: number): Promise<void> {
  return new Promise((resolve) => clock.timer(ms, resolve));
}

/** Waits for `promise`, but no longer than `ms`. */
export function within(clock: Clock, ms: number, promise: Promise<unknown>): Promise<void> {
  return new Promise((resolve, reject) => {
    const stop = clock.timer(ms, resolve);
    promise.then(() => resolve(), reject).finally(stop);
  });
}

/** Exponential backoff with jitter, for the `attempt`th failure counting from 1. */
export function backoffMs(clock: Pick<Clock, 'random'>, attempt: number, firstMs: number, longestMs: number): number {
  return Math.round(Math.min(longestMs, firstMs * 2 ** (attempt - 1)) * (0.75 + clock.random() / 4));
}

/** Suspends the caller for good. Unlike an exception, no `catch` can swallow it; the garbage collector ends it. */
export function never(): Promise<never> {
  return new Promise(() => {});
}
