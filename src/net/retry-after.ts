import { setTimeout as sleep } from 'node:timers/promises';

/** The call keeps its worker meanwhile, so a longer wait is left to the caller. */
const LONGEST_WAIT_MS = 30_000;
const MOST_WAITS = 3;

/** A `Retry-After` header, which holds seconds or a date, as milliseconds from now. */
export function retryAfterMs(header: string | null | undefined): number | undefined {
  const text = header?.trim() ?? '';
  if (/^\d+(\.\d+)?$/.test(text)) return Math.ceil(Number(text) * 1000);
  // `Date.parse` finds a date in almost anything, such as "-1". Each of HTTP's three forms starts with the weekday.
  if (!/^(mon|tue|wed|thu|fri|sat|sun)/i.test(text)) return undefined;
  // The oldest form names no zone, and would be read as local time.
  const date = Date.parse(/:\d\d \d{4}$/.test(text) ? `${text} GMT` : text);
  return Number.isNaN(date) ? undefined : Math.max(0, date - Date.now());
}

/**
 * Makes a request again after the wait that its reply asks for, up to three times and 30 s in all, and gives the last
 * reply. `askedMs` gives a wait only for a reply which says that nothing was done, as a 429 does.
 */
export async function waitingOut<Reply>(
  request: () => Promise<Reply>,
  askedMs: (reply: Reply) => number | undefined,
  signal?: AbortSignal,
): Promise<Reply> {
  let leftMs = LONGEST_WAIT_MS;
  for (let waits = 0; ; waits++) {
    const reply = await request();
    const ms = askedMs(reply);
    if (ms === undefined || ms > leftMs || waits === MOST_WAITS) return reply;
    leftMs -= ms;
    await sleep(ms, undefined, { signal });
  }
}
