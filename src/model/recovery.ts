import { backoffMs, type Clock } from '../kernel/clock.js';
import { type Entry, SUBKEY } from '../kernel/journal.js';
import type { ModelCall } from './call.js';
import { ModelFailed } from './events.js';
import type { Model, ModelFailure } from './types.js';

/** Where a call stands in its chain of retries and fallbacks. */
export interface Place {
  model: Model;
  /** Counts from 1, over all of the call's models. */
  attempt: number;
  hasFallback: boolean;
  /** Earlier failures of this model. A crash is not one. */
  retries: number;
  /** The wait that comes first. */
  backoff: { key: string; ms: number } | undefined;
}

export type Recovery = { next?: 'retry' | 'fallback'; retryInMs?: number };

/** It goes by the log alone, so a resume finds the same place. */
export function placeOf({ key, models }: ModelCall, entry: Entry | undefined): Place {
  let index = 0;
  let retries = 0;
  let backoff: Place['backoff'];
  let failures = 0;
  for (const event of entry?.failures ?? []) {
    if (!ModelFailed.is(event)) continue;
    const { next, retryInMs: ms } = event.data;
    failures += 1;
    backoff = ms === undefined ? undefined : { key: `${key}${SUBKEY}backoff${failures}`, ms };
    if (next === 'retry') retries += 1;
    else if (next === 'fallback') [index, retries] = [Math.min(index + 1, models.length - 1), 0];
  }
  const model = models[index];
  if (!model) throw new Error('A model call needs a model.');
  return { model, attempt: (entry?.attempts ?? 0) + 1, hasFallback: index + 1 < models.length, retries, backoff };
}

export function recoveryFrom(
  { kind, retryAfterMs }: ModelFailure,
  call: ModelCall,
  place: Place,
  clock: Clock,
): Recovery {
  const { attempts = 5, firstSeconds = 0.5, longestSeconds = 60 } = call.retry ?? {};
  const failures = place.retries + 1;
  if (kind === 'transient' && failures < attempts)
    return {
      next: 'retry',
      retryInMs: retryAfterMs ?? backoffMs(clock, failures, firstSeconds * 1000, longestSeconds * 1000),
    };
  return place.hasFallback && !(kind === 'context' && call.canShorten?.()) ? { next: 'fallback' } : {};
}
