import { extractWWWAuthenticateParams, ProtocolError, SdkErrorCode, SdkHttpError } from '@modelcontextprotocol/client';
import { isPerdureError } from '../../kernel/errors.js';
import { isRecord } from '../../kernel/json.js';
import { proxyFailureOf } from '../../net/proxy-failure.js';
import { retryAfterMs } from '../../net/retry-after.js';
import type { Challenge } from './oauth/flow.js';

const REASON_CHARS = 500;
/** Failures to connect, and certificates that were not believed. Either way nothing was sent. */
const UNSENT = /^(ECONNREFUSED|ENOTFOUND|EAI_AGAIN|UND_ERR_CONNECT_TIMEOUT)$|CERT|^UNABLE_TO_(VERIFY|GET)_/;

/** The client's own error for a status, with the headers that the client would drop. */
export async function httpError(response: Response): Promise<SdkHttpError> {
  const { status, statusText, headers } = response;
  const { scope, resourceMetadataUrl, error } = extractWWWAuthenticateParams(response);
  const asksForToken = status === 401 || (status === 403 && error === 'insufficient_scope');
  return new SdkHttpError(SdkErrorCode.ClientHttpNotImplemented, `HTTP ${status}`, {
    status,
    statusText,
    text: await response.text().catch(() => ''),
    scope: /\bscope="([^"]+)"/.exec(headers.get('www-authenticate') ?? '')?.[1],
    challenge: asksForToken ? { status, scope, resourceMetadataUrl: resourceMetadataUrl?.href } : undefined,
    askedMs: status === 429 ? retryAfterMs(headers.get('retry-after')) : undefined,
  });
}

/** Whether the status says that the request was turned away. A 5xx or a timeout may come after the work was done. */
export function isRefusal(error: unknown): error is SdkHttpError {
  return error instanceof SdkHttpError && error.status < 500 && error.status !== 408;
}

/** JSON-RPC's like of a 5xx: an internal error, or the closed connection or the timeout that a proxy passes on. */
export function isBreakdown(error: unknown): boolean {
  return error instanceof ProtocolError && [-32_603, -32_000, -32_001].includes(error.code);
}

/** What the server asked for, if it turned a request away for want of a token or of a scope. */
export function challengeOf(error: unknown): (Challenge & { status: number }) | undefined {
  if (error instanceof SdkHttpError) return error.data.challenge ? Object(error.data.challenge) : undefined;
  // A refusal of some later request says nothing of a call that was cut off.
  if (!(error instanceof Error) || isPerdureError(error, 'outcome_unknown')) return undefined;
  return error.cause instanceof SdkHttpError ? challengeOf(error.cause) : undefined;
}

/** The wait that a 429 asked for. */
export function askedMs(error: unknown): number | undefined {
  const ms = error instanceof SdkHttpError ? error.data.askedMs : undefined;
  return typeof ms === 'number' ? ms : undefined;
}

export function refusalText(subject: string, error: SdkHttpError): string {
  const { status, scope, text } = error.data;
  const waitMs = askedMs(error);
  const reason = reasonIn(typeof text === 'string' ? text.trim() : '').slice(0, REASON_CHARS);
  const sentences = [
    `${subject} refused the call with status ${status}.`,
    'The call did not run.',
    scope && `It needs a credential with the scope "${scope}".`,
    waitMs !== undefined && `It may be tried again in ${Math.ceil(waitMs / 1000)} s.`,
    reason && `The server said: ${reason}`,
  ];
  return sentences.filter(Boolean).join(' ');
}

function reasonIn(body: string): string {
  // A gateway's web page tells a model nothing.
  if (body.startsWith('<')) return '';
  try {
    const { error, error_description: description } = JSON.parse(body);
    return String(description ?? error?.message ?? body);
  } catch {
    return body;
  }
}

/** Whether a request failed before any of it reached the server. */
export function wasNeverSent(error: unknown): boolean {
  if (proxyFailureOf(error)) return true;
  const cause = isRecord(error) ? error.cause : undefined;
  const attempts: unknown[] = cause instanceof AggregateError ? cause.errors : [cause];
  return attempts.every((each) => isRecord(each) && (each.syscall === 'connect' || UNSENT.test(String(each.code))));
}
