import { backoffMs } from '../kernel/clock.js';
import { type Hold, outageCause, probeBackoffMs } from '../kernel/holds.js';
import { type Entry, SUBKEY } from '../kernel/journal.js';
import type { Turn } from '../kernel/turn.js';
import type { ModelCall } from './call.js';
import { ModelFailed } from './events.js';
import type { Outages } from './outages.js';
import type { Model, ModelFailure } from './types.js';

/** Where a call stands in its chain of retries and fallbacks. */
export interface Place {
  model: Model;
  /** Counts from 1, over all of the call's models. */
  attempt: number;
  hasFallback: boolean;
  /** Earlier failures of this model. A crash is not one. */
  retries: number;
  /** Its waits for the provider's rate limit, and when the first of them began. */
  waits: number;
  waitingSince: number | undefined;
  /** A reply was cut off in the little room that the budget had left. */
  starved: boolean;
  /** The wait that comes first. With `hold`, it is an outage's. */
  backoff: { key: string; ms: number; hold?: Hold } | undefined;
  /** When the call first failed. */
  failingSince: number | undefined;
  /** An outage has held it, so each attempt is a probe. */
  probing: boolean;
}

/** `heldUntil` is set if every model of the call is down: the session is held, until that time at the latest. */
export type Recovery = {
  next?: 'retry' | 'fallback';
  retryInMs?: number;
  heldUntil?: number;
  spared?: 'rate_limit' | 'budget';
};

/** A limit that lets no call through for this long is no passing crowd, so its refusals count as failures from then on. */
const RATE_LIMIT_PATIENCE_MS = 900_000;

/** A provider that asks for longer than a day has sent a timestamp, or has no time in mind that is worth waiting for. */
const LONGEST_ASKED_MS = 86_400_000;

/** It goes by the log alone, so a resume finds the same place. */
export function placeOf(call: ModelCall, entry: Entry | undefined): Place {
  const { key, models } = call;
  let index = 0;
  let retries = 0;
  let backoff: Place['backoff'];
  let failures = 0;
  let failingSince: number | undefined;
  let probing = false;
  let waits = 0;
  let waitingSince: number | undefined;
  let starved = false;
  for (const event of entry?.failures ?? []) {
    if (!ModelFailed.is(event)) continue;
    const { next, retryInMs: ms, heldUntil, spared, error } = event.data;
    failures += 1;
    if (next && !spared) failingSince ??= event.time;
    backoff = ms === undefined ? undefined : { key: `${key}${SUBKEY}backoff${failures}`, ms };
    if (backoff && heldUntil !== undefined) {
      const look = { from: event.time + backoff.ms, until: heldUntil };
      backoff.hold = { reason: 'unavailable', message: error.message, cause: causeOf(call), look };
      // Any of the models may be the first to come back.
      [index, retries, probing] = [0, 0, true];
    } else if (spared === 'budget') starved = true;
    else if (spared) [waits, waitingSince] = [waits + 1, waitingSince ?? event.time];
    else if (next === 'retry') retries += 1;
    else if (next === 'fallback')
      [index, retries, waits, waitingSince] = [Math.min(index + 1, models.length - 1), 0, 0, undefined];
  }
  const model = models[index];
  if (!model) throw new Error('A model call needs a model.');
  const attempt = (entry?.attempts ?? 0) + 1;
  const hasFallback = index + 1 < models.length;
  return { model, attempt, hasFallback, retries, waits, waitingSince, starved, backoff, failingSince, probing };
}

export function causeOf({ models }: ModelCall): string {
  return outageCause(models.map(({ id }) => id).join());
}

export function recoveryFrom(
  { kind, retryAfterMs: askedMs, rateLimited, final }: ModelFailure,
  call: ModelCall,
  place: Place,
  turn: Turn,
  outages: Outages,
): Recovery {
  if (final) return {};
  const { attempts = call.defaultAttempts ?? 5, firstSeconds = 0.5, longestSeconds = 60 } = call.retry ?? {};
  const { clock } = turn.parts;
  const failures = place.retries + 1;
  const now = turn.now();
  const [firstMs, longestMs] = [firstSeconds * 1000, longestSeconds * 1000];
  const waitedMs = now - (place.waitingSince ?? now);
  // With another model at hand, no one should wait long for this one.
  const tooLong = (ms = 0): boolean => place.hasFallback && kind === 'transient' && waitedMs + ms > longestMs;
  if (tooLong(askedMs)) return { next: 'fallback' };
  const retryAfterMs = askedMs !== undefined && askedMs <= LONGEST_ASKED_MS ? askedMs : undefined;
  if (rateLimited && waitedMs < RATE_LIMIT_PATIENCE_MS) {
    // All that were refused together were told the same time. Those that keep meeting there spread out.
    const spreadMs = Math.round(clock.random() * Math.min(longestMs, place.waits * firstMs));
    const waitMs =
      retryAfterMs === undefined ? backoffMs(clock, place.waits + 1, firstMs, longestMs) : retryAfterMs + spreadMs;
    return tooLong(waitMs) ? { next: 'fallback' } : { next: 'retry', retryInMs: waitMs, spared: 'rate_limit' };
  }
  const since = place.failingSince ?? now;
  const heldUntil = since + outages.limitMs;
  const ridesOut = kind === 'transient' && call.retry === undefined && outages.limitMs > 0;
  const down = ridesOut && (outages.failed(place.model.id) || place.probing);
  if (kind === 'transient' && failures < attempts && !down)
    return {
      next: 'retry',
      retryInMs: retryAfterMs ?? backoffMs(clock, failures, firstMs, longestMs),
    };
  if (place.hasFallback && !(kind === 'context' && call.canShorten?.())) return { next: 'fallback' };
  if (!ridesOut || now >= heldUntil) return {};
  return { next: 'retry', retryInMs: retryAfterMs ?? probeBackoffMs(clock, now - since), heldUntil };
}
