import { STATUS_CODES } from 'node:http';
import { z } from 'zod';
import { type ErrorCode, isPerdureError, PerdureError } from '../kernel/errors.js';
import type { Secrets } from '../runtime/secrets.js';

const STATUSES: Partial<Record<ErrorCode, number>> = {
  invalid_input: 400,
  invalid_config: 400,
  not_serializable: 400,
  limit_exceeded: 400,
  unauthorized: 401,
  forbidden: 403,
  not_found: 404,
  conflict: 409,
  busy: 409,
  rate_limited: 429,
  closed: 503,
  store_unavailable: 503,
  store_full: 507,
};
// Messages quote what was sent, which may be megabytes.
const DETAIL_CHARS = 1000;
const JSON_STRING = /"(?:[^"\\\p{Cc}]|\\["\\/bfnrt]|\\u[\da-f]{4})*"/gu;

/** The body of every error. */
export const Problem = z.object({
  type: z.string(),
  title: z.string(),
  status: z.int(),
  code: z.string(),
  detail: z.string(),
});

/** An error that needs another status than its code's usual one, or headers. */
export class HttpError extends PerdureError {
  readonly status: number;
  readonly headers: Record<string, string>;

  constructor(status: number, code: ErrorCode, message: string, headers: Record<string, string> = {}) {
    super(code, message);
    this.status = status;
    this.headers = headers;
  }
}

export function statusOf(error: unknown): number {
  if (error instanceof HttpError) return error.status;
  return (isPerdureError(error) && STATUSES[error.code]) || 500;
}

/** An error as RFC 9457 has it. The cause of a fault in the server may name its files and hosts, so only the log gets that. */
export function problem(error: unknown, secrets: Secrets, requestId: string): Response {
  const status = statusOf(error);
  const code = isPerdureError(error) ? error.code : 'internal';
  const shown = isPerdureError(error) && (status < 500 || error instanceof HttpError);
  const detail = shown
    ? detailOf(error.message, secrets)
    : `The server could not handle this (${code}). Its log has the cause, under request ${requestId}.`;
  const headers = {
    'content-type': 'application/problem+json',
    ...(status === 401 && { 'www-authenticate': 'Bearer' }),
    ...(status === 503 && { 'retry-after': '1' }),
    ...(error instanceof HttpError && error.headers),
  };
  const body = { type: 'about:blank', title: STATUS_CODES[status], status, code, detail };
  return new Response(JSON.stringify(body), { status, headers });
}

/** Messages quote values as JSON, in which a secret that holds a quote or a backslash looks different. */
export function detailOf(message: string, secrets: Secrets): string {
  const text = secrets.scrubText(message).slice(0, DETAIL_CHARS);
  return text.replace(JSON_STRING, (quoted) => secrets.scrubJson(quoted));
}

export function parseInput<Value>(part: string, schema: z.ZodType<Value>, given: unknown): Value {
  const result = schema.safeParse(given);
  if (result.success) return result.data;
  const problems = result.error.issues
    .slice(0, 5)
    .map(({ path, message }) => (path.length > 0 ? `"${path.join('.')}": ${message}` : message));
  throw new PerdureError('invalid_input', `The request's ${part} is invalid. ${problems.join('; ')}.`);
}
