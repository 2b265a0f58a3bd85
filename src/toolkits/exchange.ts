import { STATUS_CODES } from 'node:http';
import { z } from 'zod';
import { isPerdureError, PerdureError } from '../kernel/errors.js';
import type { Effect } from '../kernel/step.js';
import type { Credentials } from '../net/credentials.js';
import { credentialHeaders, withCredentialQuery, withoutCredentialQuery } from '../net/credentials.js';
import { NetworkGuard } from '../net/guard.js';
import { portOf } from '../net/hosts.js';
import { guardedRequest, type HttpReply, type HttpRequest } from '../net/request.js';
import { withDeadline } from './deadline.js';
import { count, MEGABYTE, seconds } from './kit.js';
import type { RequestLimits } from './options.js';
import { readableBody } from './readable.js';

export const REQUEST_OPTIONS = {
  privateAddresses: z.array(z.string()).optional(),
  timeoutSeconds: seconds.default(30),
  maxBytes: count.default(2 * MEGABYTE),
};

export const httpUrl = z
  .string()
  .refine((text) => /^https?:\/\/[^/@]+(\/|$)/i.test(text) && URL.canParse(text), {
    message: 'expected an http(s) URL without a user or password',
  })
  .transform((text) => new URL(text));

/** What stays the same from one of a toolkit's requests to the next. */
export interface Channel extends Required<RequestLimits> {
  guard: NetworkGuard;
}

export interface Exchange extends Omit<HttpRequest, 'maxBytes' | 'signal'> {
  effect: Effect;
  credentials?: Credentials;
  signal?: AbortSignal;
}

/** `url` is where the reply came from, after any redirects. */
export type Answered = HttpReply & { url: URL; redirected: boolean };

const MOST_REDIRECTS = 5;
const REDIRECTS = [301, 302, 303, 307, 308];
const ERROR_CHARS = 2000;

/** A channel to the host and port of `url`, and nowhere else. */
export function channelTo(
  subject: string,
  url: URL,
  { privateAddresses, timeoutSeconds, maxBytes }: Required<RequestLimits> & { privateAddresses?: string[] },
): Channel {
  const guard = new NetworkGuard(subject, { hosts: [`${url.hostname}:${portOf(url)}`], privateAddresses });
  return { guard, timeoutSeconds, maxBytes };
}

/** What HTTP promises of each method. */
export function effectOfMethod(method: string): Effect {
  if (['GET', 'HEAD', 'OPTIONS'].includes(method)) return 'read';
  return ['PUT', 'DELETE'].includes(method) ? 'idempotent' : 'unsafe';
}

/**
 * Makes a request, and throws if its status is an error. If a call that changes something may or may not have done so,
 * the error is `outcome_unknown`, and the call's effect decides what follows.
 */
export async function exchange(channel: Channel, request: Exchange): Promise<Answered> {
  const changes = request.effect !== 'read';
  const answered = await withDeadline(channel.timeoutSeconds, request.signal, (signal) =>
    follow(channel, request, signal),
  ).catch((error: unknown) => {
    throw !changes && isPerdureError(error, 'outcome_unknown')
      ? new Error(error.message, { cause: error.cause })
      : error;
  });
  const { status, url, headers } = answered;
  if (status < 400) return answered;

  const retry = headers['retry-after'] ? ` Retry after: ${headers['retry-after']}.` : '';
  const moved = answered.redirected ? ` It was redirected to ${url.href}, without credentials.` : '';
  const detail = (await readableBody(answered, url).catch(() => '')).slice(0, ERROR_CHARS);
  const message = `${url.host} answered ${statusLine(status)}.${moved}${retry} ${detail}`.trim();
  // A server that broke, or a gateway that gave up, does not say that nothing was done. 501 and 503 do.
  const unknown = changes && status >= 500 && status !== 501 && status !== 503;
  throw unknown ? new PerdureError('outcome_unknown', message) : new Error(message, { cause: { status } });
}

/** The reply in words: its status, and its body as text. */
export async function replyText(answered: Answered): Promise<string> {
  const { status, url, redirected, headers } = answered;
  const notes = [
    statusLine(status),
    redirected && `Redirected to: ${url.href}`,
    headers.location && `Location: ${headers.location}`,
    headers.link && `Link: ${headers.link}`,
  ];
  // The request has had its effect, so a body that cannot be read must not make it look failed.
  const body = await readableBody(answered, url).catch((error: Error) => `[${error.message}]`);
  return `${notes.filter(Boolean).join('\n')}\n\n${body}`.trim();
}

/** Only a GET is redirected. The guard judges each hop, and only the first carries credentials or headers. */
async function follow({ guard, maxBytes }: Channel, request: Exchange, signal: AbortSignal): Promise<Answered> {
  const { method, body, credentials = {} } = request;
  let { url } = request;
  let reply = await guardedRequest(guard, {
    method,
    url: withCredentialQuery(url, credentials),
    headers: { ...request.headers, ...credentialHeaders(credentials) },
    body,
    maxBytes,
    signal,
  });
  for (let hops = 0; ; hops++) {
    const { location } = reply.headers;
    const followed = method === 'GET' && request.effect === 'read' && REDIRECTS.includes(reply.status);
    if (!followed || !location || !URL.canParse(location, url.href)) return { ...reply, url, redirected: hops > 0 };
    if (hops === MOST_REDIRECTS) throw new Error(`${request.url.host} redirected more than ${MOST_REDIRECTS} times.`);
    url = withoutCredentialQuery(new URL(location, url), credentials);
    reply = await guardedRequest(guard, { method, url, maxBytes, signal });
  }
}

function statusLine(status: number): string {
  return `${status} ${STATUS_CODES[status] ?? ''}`.trim();
}
