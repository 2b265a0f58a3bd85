// The model gate takes any failure that it cannot place for a passing one, and tries again. Some must go to the caller.
import { ContextOverflowError, getRetryable } from '@langchain/core/errors';
import { statusOf, type Verdict } from '../adapter.js';

/** How a model's client words its refusal of a block that it cannot put on the wire. */
const UNSENDABLE = /\b(blocks?|mime|media type|content type)\b/i;

export function kindOf(error: unknown): Pick<Verdict, 'kind'> {
  if (!(error instanceof Error)) return {};
  if (ContextOverflowError.isInstance(error)) return { kind: 'context' };
  const lasting = isUnsendable(error) || (statusOf(error) === undefined && getRetryable(error) === false);
  return lasting ? { kind: 'rejected' } : {};
}

/** Whether the provider, or its client, would not take the request as it was. */
export function isRefusal(error: Error): boolean {
  if (ContextOverflowError.isInstance(error) || isUnsendable(error)) return true;
  return [400, 413, 415, 422].includes(statusOf(error) ?? 0);
}

function isUnsendable(error: Error): boolean {
  return error.constructor === Error && statusOf(error) === undefined && UNSENDABLE.test(error.message);
}
