import type { StoredError } from '../kernel/errors.js';
import type { Answer, Fields } from '../kernel/events.js';

/** An outcome that stands in for the call, which does not run. `more` is logged with the result. */
export type Instead = { instead: { error: StoredError } | { result: unknown; settledBy: string; more?: Fields } };

export function refuse(code: string, message: string): Instead {
  return { instead: { error: { code, message } } };
}

export function forbid(reason: string): Instead {
  return refuse('forbidden', `A policy forbids this call, so it did not run. ${reason}`);
}

export function denial({ by = 'a person', reason }: Answer): Instead {
  return refuse('denied', `The call was denied by ${by}, and did not run.${reason ? ` Reason: ${reason}` : ''}`);
}
