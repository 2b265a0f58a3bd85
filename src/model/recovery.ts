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
  /** The wait that comes first. With `hold`, it is an outage's. */
  backoff: { key: string; ms: number; hold?: Hold } | undefined;
  /** When the call first failed. */
  failingSince: number | undefined;
  /** An outage has held it, so each attempt is a probe. */
  probing: boolean;
}

/** `heldUntil` is set if every model of the call is down: the session is held, until that time at the latest. */
export type Recovery = { next?: 'retry' | 'fallback'; retryInMs?: number; heldUntil?: number };

/** It goes by the log alone, so a resume finds the same place. */
export function placeOf(call: ModelCall, entry: Entry | undefined): Place {
  const { key, models } = call;
  let index = 0;
  let retries = 0;
  let backoff: Place['backoff'];
  let failures = 0;
  let failingSince: number | undefined;
  let probing = false;
  for (const event of entry?.failures ?? []) {
    if (!ModelFailed.is(event)) continue;
    const { next, retryInMs: ms, heldUntil, error } = event.data;
    failures += 1;
    if (next) failingSince ??= event.time;
    backoff = ms === undefined ? undefined : { key: `${key}${SUBKEY}backoff${failures}`, ms };
    if (backoff && heldUntil !== undefined) {
      const look = { from: event.time + backoff.ms, until: heldUntil };
      backoff.hold = { reason: 'unavailable', message: error.message, cause: causeOf(call), look };
      // Any of the models may be the first to come back.
      [index, retries, probing] = [0, 0, true];
    } else if (next === 'retry') retries += 1;
    else if (next === 'fallback') [index, retries] = [Math.min(index + 1, models.length - 1), 0];
  }
  const model = models[index];
  if (!model) throw new Error('A model call needs a model.');
  const attempt = (entry?.attempts ?? 0) + 1;
  return { model, attempt, hasFallback: index + 1 < models.length, retries, backoff, failingSince, probing };
}

export function causeOf({ models }: ModelCall): string {
  return outageCause(models.map(({ id }) => id).join());
}

export function recoveryFrom(
  { kind, retryAfterMs }: ModelFailure,
  call: ModelCall,
  place: Place,
  turn: Turn,
  outages: Outages,
): Recovery {
  const { attempts = call.defaultAttempts ?? 5, firstSeconds = 0.5, longestSeconds = 60 } = call.retry ?? {};
  const { clock } = turn.parts;
  const failures = place.retries + 1;
  const now = turn.now();
  const since = place.failingSince ?? now;
  const heldUntil = since + outages.limitMs;
  const ridesOut = kind === 'transient' && call.retry === undefined && outages.limitMs > 0;
  const down = ridesOut && (outages.failed(place.model.id) || place.probing);
  if (kind === 'transient' && failures < attempts && !down)
    return {
      next: 'retry',
      retryInMs: retryAfterMs ?? backoffMs(clock, failures, firstSeconds * 1000, longestSeconds * 1000),
    };
  if (place.hasFallback && !(kind === 'context' && call.canShorten?.())) return { next: 'fallback' };
  if (!ridesOut || now >= heldUntil) return {};
  return { next: 'retry', retryInMs: retryAfterMs ?? probeBackoffMs(clock, now - since), heldUntil };
}
