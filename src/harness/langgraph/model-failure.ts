// The model gate takes any failure that it cannot place for a passing one, and tries again. Some must go to the caller.
import { ContextOverflowError, getRetryable } from '@langchain/core/errors';
import { isRecord, PerdureError } from '../adapter.js';

/** How a model's client words its refusal of a block that it cannot put on the wire. */
const UNSENDABLE = /\b(blocks?|mime|media type|content type)\b/i;
const MOST_CAUSES = 8;
const LONGEST_MESSAGE = 500;

/** The gate's failures, by the error that LangChain was given for each. */
const failures = new WeakMap<Error, { failure: unknown }>();

/** What to throw at the gate for a model's error. `once` says that the gate must make no further attempt. */
export function forGate(model: string, error: unknown, once: boolean): unknown {
  if (!(error instanceof Error)) return error;
  const status = statusOf(error);
  if (ContextOverflowError.isInstance(error))
    return wrapper(new Error(error.message), error, { status, code: 'context_length_exceeded' });
  if (status === undefined) {
    const final = once || isUnsendable(error) || getRetryable(error) === false;
    // The gate still charges for it, since the provider may have done the work.
    return final ? wrapper(new Error(error.message), error, { type: 'invalid_request_error' }) : error;
  }
  const passing = status === 408 || status === 409 || status === 429 || status >= 500;
  if (!once || !passing) return error;
  const message = `Model "${model}" answered ${status}: ${error.message.slice(0, LONGEST_MESSAGE)}`;
  return wrapper(new PerdureError('step_failed', message), error, {});
}

export function unwrap(error: Error): Error {
  return 'wrapsOriginal' in error && error.cause instanceof Error ? error.cause : error;
}

/** Whether the provider, or its client, would not take the request as it was. */
export function isRefusal(error: Error): boolean {
  if (ContextOverflowError.isInstance(error) || isUnsendable(error)) return true;
  return [400, 413, 415, 422].includes(statusOf(error) ?? 0);
}

export function handOver(original: Error, failure: unknown): Error {
  failures.set(original, { failure });
  return original;
}

/** A model's error that LangChain only passed on fails the turn in the gate's words, which say what to do. */
export function inGateWords(error: unknown): unknown {
  let cause = error;
  for (let depth = 0; error instanceof Error && cause instanceof Error && depth < MOST_CAUSES; depth++) {
    const known = failures.get(cause);
    if (known && cause.message === error.message) return known.failure;
    cause = cause.cause;
  }
  return error;
}

function wrapper(outer: Error, cause: Error, fields: object): Error {
  return Object.assign(outer, fields, { cause, wrapsOriginal: true });
}

function statusOf(error: Error): number | undefined {
  const statuses = [error, error.cause].map((each) => (isRecord(each) ? each.status : undefined));
  return statuses.find((status) => typeof status === 'number');
}

function isUnsendable(error: Error): boolean {
  return error.constructor === Error && statusOf(error) === undefined && UNSENDABLE.test(error.message);
}
