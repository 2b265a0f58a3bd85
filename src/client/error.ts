import type { ErrorCode } from '../kernel/errors.js';

/** The runtime's codes, and two of HTTP's own: no answer came, or the server has a fault. */
export type ClientErrorCode = ErrorCode | 'unreachable' | 'internal';

/** The same name, code and message that the runtime's own error has. */
export class PerdureError extends Error {
  override readonly name = 'PerdureError';
  readonly code: ClientErrorCode;
  /** The response's, if there was one. */
  readonly status: number | undefined;
  /** How long the server asked to be left alone. */
  readonly retryAfterMs: number;

  constructor(
    code: ClientErrorCode,
    message: string,
    details: ErrorOptions & { status?: number; retryAfterMs?: number } = {},
  ) {
    super(message, details);
    this.code = code;
    this.status = details.status;
    this.retryAfterMs = details.retryAfterMs ?? 0;
  }
}

/** The error in a response, which may be a proxy's and so not a problem document. */
export async function errorOf(response: Response): Promise<PerdureError> {
  const { status, headers } = response;
  const details = { status, retryAfterMs: Number(headers.get('retry-after')) * 1000 || 0 };
  const text = await response.text();
  if (headers.get('content-type')?.startsWith('application/problem+json')) {
    const { code = 'internal', detail = text } = JSON.parse(text);
    return new PerdureError(code, detail, details);
  }
  const code = status === 429 ? 'rate_limited' : status >= 502 && status <= 504 ? 'unreachable' : 'internal';
  return new PerdureError(code, `The answer was HTTP ${status}, and not from Perdure. Check the URL.`, details);
}

export function isTransient({ code, status }: PerdureError): boolean {
  return code === 'unreachable' || code === 'rate_limited' || status === 503;
}
