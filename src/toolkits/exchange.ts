import { z } from 'zod';
import { isPerdureError, messageOf, PerdureError } from '../kernel/errors.js';
import type { Effect } from '../kernel/step.js';
import type { Credentials } from '../net/credentials.js';
import { credentialHeaders, withCredentialQuery, withoutCredentialQuery } from '../net/credentials.js';
import { NetworkGuard } from '../net/guard.js';
import { portOf } from '../net/hosts.js';
import { guardedRequest, type HttpRequest } from '../net/request.js';
import { retryAfterMs, waitingOut } from '../net/retry-after.js';
import { withDeadline } from './deadline.js';
import { count, MEGABYTE, seconds } from './kit.js';
import type { RequestLimits } from './options.js';
import { readableBody } from './readable.js';
import { type Answered, statusLine } from './reply.js';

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
  /** It is a write with a key or units, which a failure gives back. Whatever its effect, an unclear end is then a doubt. */
  counted?: boolean;
  credentials?: Credentials;
  signal?: AbortSignal;
  /** The wait after a 429 that names none, for a service whose limit is known. */
  usualWaitMs?: number;
}

const MOST_REDIRECTS = 5;
const REDIRECTS = [301, 302, 303, 307, 308];
/** These say that the request was not carried out here. A 303, and often a 302, follows one that was. */
const MOVED = [301, 307, 308];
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
  if (['GET', 'HEAD', 'OPTIONS', 'QUERY'].includes(method)) return 'read';
  return ['PUT', 'DELETE'].includes(method) ? 'idempotent' : 'unsafe';
}

/**
 * Makes a request, and throws if its status is an error. If a call that changes something may or may not have done so,
 * the error is `outcome_unknown`, and the call's effect decides what follows.
 */
export async function exchange(channel: Channel, request: Exchange): Promise<Answered> {
  // A wait is outside the deadline, or the next try could be cut short, and a write put in doubt for nothing.
  let leftMs = channel.timeoutSeconds * 1000;
  const affordableWaitMs = (reply: Answered): number | undefined => {
    const ms = askedWaitMs(reply, request);
    leftMs -= ms ?? 0;
    return leftMs >= 0 ? ms : undefined;
  };
  const answered = await waitingOut(() => attempt(channel, request), affordableWaitMs, request.signal);
  if (answered.status === 302 && request.counted) throw unclearRedirect(answered, request);
  if (answered.status >= 400 || MOVED.includes(answered.status)) throw await failureOf(answered, request);
  return answered;
}

function askedWaitMs({ status, headers }: Answered, { effect, counted, usualWaitMs }: Exchange): number | undefined {
  const asked = retryAfterMs(headers['retry-after']);
  if (status === 429) return asked ?? usualWaitMs;
  return status === 503 && effect !== 'unsafe' && !counted ? asked : undefined;
}

async function attempt(channel: Channel, request: Exchange): Promise<Answered> {
  try {
    return await withDeadline(channel.timeoutSeconds, request.signal, (signal) => follow(channel, request, signal));
  } catch (error) {
    if (request.effect !== 'read' || request.counted || !isPerdureError(error, 'outcome_unknown')) throw error;
    throw new Error(error.message, { cause: error.cause });
  }
}

/** It may follow a write that worked, or lead to a login page, so it neither keeps a key nor frees it. */
function unclearRedirect(answered: Answered, { credentials = {} }: Exchange): Error {
  const next = locationOf(answered, credentials);
  const reply = `${answered.url.host} answered ${statusLine(answered.status)}${next ? `, to ${next.href}` : ''}.`;
  return new PerdureError('outcome_unknown', `${reply} That does not say whether the request was carried out.`);
}

async function failureOf(answered: Answered, { method, effect, counted, credentials = {} }: Exchange): Promise<Error> {
  const { status, url, headers, redirected, leftOrigin } = answered;
  const next = MOVED.includes(status) && locationOf(answered, credentials);
  const sentences = [
    `${url.host} answered ${statusLine(status)}.`,
    redirected && `It was redirected to ${url.href}${leftOrigin ? ', without credentials' : ''}.`,
    next && `The ${method} was not carried out, and was not sent on to ${next.href}.`,
    headers['retry-after'] && `Retry after: ${headers['retry-after']}.`,
    (await readableBody(answered, url).catch(() => '')).slice(0, ERROR_CHARS),
  ];
  const message = sentences.filter(Boolean).join(' ').trim();
  // A server that broke, or a gateway that gave up, does not say that nothing was done. 501 and 503 should, but some
  // proxies answer 503 when the server behind them hangs up, which is too little to free a key on.
  const unknown = status >= 500 && (counted || (effect !== 'read' && status !== 501 && status !== 503));
  return unknown ? new PerdureError('outcome_unknown', message) : new Error(message, { cause: { status } });
}

/**
 * Only a GET or HEAD is redirected, and the guard judges each hop. Credentials and headers stay behind once a hop leaves
 * the origin, even if a later one comes back: another server would have chosen what they are used for.
 */
async function follow({ guard, maxBytes }: Channel, request: Exchange, signal: AbortSignal): Promise<Answered> {
  const { method, credentials = {} } = request;
  const mayFollow = (method === 'GET' || method === 'HEAD') && request.effect === 'read';
  const headers = { ...request.headers, ...credentialHeaders(credentials) };
  let { url, body } = request;
  let leftOrigin = false;
  for (let hops = 0; ; hops++) {
    const sent: Pick<HttpRequest, 'url' | 'headers' | 'body'> = leftOrigin
      ? { url }
      : { url: withCredentialQuery(url, credentials), headers, body };
    const reply = await guardedRequest(guard, { ...sent, method, maxBytes, signal }).catch((error: unknown) => {
      if (hops === 0 || !isPerdureError(error, 'forbidden')) throw error;
      // The address is often the answer, as with a link to a download.
      throw new PerdureError('forbidden', `${request.url.host} redirected to ${url.href}. ${messageOf(error)}`);
    });
    const answered: Answered = { ...reply, url, redirected: hops > 0, leftOrigin };
    const next: URL | false | undefined =
      mayFollow && REDIRECTS.includes(reply.status) && locationOf(answered, credentials);
    if (!next) return answered;
    if (hops === MOST_REDIRECTS) throw new Error(`${request.url.host} redirected more than ${MOST_REDIRECTS} times.`);
    url = next;
    leftOrigin ||= next.origin !== request.url.origin;
    if (reply.status === 303) body = undefined;
  }
}

function locationOf({ headers: { location }, url }: Answered, credentials: Credentials): URL | undefined {
  if (!location || !URL.canParse(location, url.href)) return undefined;
  return withoutCredentialQuery(new URL(location, url), credentials);
}
