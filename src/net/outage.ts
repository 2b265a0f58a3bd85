import { isRecord } from '../kernel/json.js';

/** `ENOTFOUND` is left out: DNS has answered that the name does not exist. */
const CODES: ReadonlySet<unknown> = new Set([
  'ECONNREFUSED',
  'ECONNRESET',
  'ECONNABORTED',
  'EPIPE',
  'ETIMEDOUT',
  'EAI_AGAIN',
  'ENETDOWN',
  'ENETUNREACH',
  'EHOSTDOWN',
  'EHOSTUNREACH',
  // This machine is short of processes or descriptors.
  'EAGAIN',
  'EMFILE',
  'ENFILE',
  'UND_ERR_SOCKET',
  'UND_ERR_CONNECT_TIMEOUT',
  'UND_ERR_HEADERS_TIMEOUT',
  'UND_ERR_BODY_TIMEOUT',
]);
// A chain of causes can be a cycle.
const MOST_CAUSES = 8;

export function isOutageStatus(status: number): boolean {
  return status === 408 || status === 429 || (status >= 500 && status < 600);
}

/** Whether waiting may mend a failed request, going by the `code`, `status` or timeout of the error or of its causes. */
export function isOutage(error: unknown, depth = 0): boolean {
  if (!isRecord(error) || depth > MOST_CAUSES) return false;
  if (typeof error.status === 'number') return isOutageStatus(error.status);
  if (CODES.has(error.code) || error.name === 'TimeoutError') return true;
  const causes: unknown[] = error instanceof AggregateError ? error.errors : [error.cause];
  return causes.some((cause) => isOutage(cause, depth + 1));
}
