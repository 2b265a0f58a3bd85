import { messageOf } from '../../kernel/errors.js';
import { requireBundled } from '../../kernel/package.js';

export type Timing = { cron: string; timezone: string } | { everyMs: number };

/** The first slot after a time, or null if there is none. */
export type Slots = (afterMs: number) => number | null;

/** An interval's slots count from `sinceMs`. Throws if the line cannot be read. */
export function slotsOf(timing: Timing, sinceMs: number): Slots {
  if ('everyMs' in timing) {
    const { everyMs } = timing;
    return (afterMs) => sinceMs + (Math.floor((afterMs - sinceMs) / everyMs) + 1) * everyMs;
  }
  // Loaded here, so that programs without a cron line do not pay for it.
  const { Cron }: typeof import('croner') = requireBundled('croner');
  // Without a function to call, it sets no timer.
  const cron = new Cron(timing.cron, { timezone: timing.timezone });
  return (afterMs) => cron.nextRun(new Date(afterMs))?.getTime() ?? null;
}

export function timingProblem(timing: Timing): string | undefined {
  if ('everyMs' in timing) return timing.everyMs >= 1000 ? undefined : '"every" must be one second or more.';
  const { cron, timezone } = timing;
  try {
    new Intl.DateTimeFormat('en', { timeZone: timezone });
  } catch {
    return `the time zone ${JSON.stringify(timezone)} is unknown. Use a name such as "Europe/Paris" or "UTC".`;
  }
  const line = `the cron line ${JSON.stringify(cron)}`;
  try {
    if (typeof cron !== 'string' || cron.includes(':')) throw new Error('it is not five fields');
    return slotsOf(timing, 0)(0) === null ? `${line} names a day that never comes.` : undefined;
  } catch (error) {
    const cause = messageOf(error).replace(/^CronPattern: |\.$/g, '');
    return `${line} is invalid: ${cause}. Write minute, hour, day, month and weekday, as in "0 9 * * 1-5".`;
  }
}

/** The last slot from `first` up to `nowMs`. It looks back in growing strides, so a year's downtime costs no more than an hour's. */
export function latestSlot(next: Slots, first: number, nowMs: number): number {
  let latest = first;
  for (let backMs = 1000; latest === first && nowMs - backMs > first; backMs *= 2) {
    const slot = next(nowMs - backMs);
    if (slot !== null && slot <= nowMs) latest = slot;
  }
  for (let slot = next(latest); slot !== null && slot <= nowMs; slot = next(slot)) latest = slot;
  return latest;
}
