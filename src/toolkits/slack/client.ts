import type { KnownBlock, WebClient } from '@slack/web-api';
import { messageOf, PerdureError } from '../../kernel/errors.js';
import { isRecord } from '../../kernel/json.js';
import { importOptional } from '../../kernel/optional.js';
import { misconfigured } from '../../kernel/options.js';
import { proxiedFetch } from '../../net/proxy.js';
import { tunnelAgent } from '../../net/proxy-agent.js';
import { proxyFailureOf } from '../../net/proxy-failure.js';
import { waitingOut } from '../../net/retry-after.js';
import { withDeadline } from '../deadline.js';
import type { SlackConnection } from '../options.js';

export interface Post {
  channel: string;
  text: string;
  thread?: string;
  /** Kept in the message's metadata, where it can be found again. */
  key: string;
  /** Whether `*bold*` and the like take effect. */
  formatted: boolean;
  /** Shown in place of `text`, which is then only for notifications. Their own text must be escaped already. */
  blocks?: KnownBlock[];
}

/** What is known of a call that failed. */
export interface SlackFailure {
  problem: string;
  /** `refused` will not change, `undone` may go through another time, and `unknown` may have gone through. */
  outcome: 'refused' | 'undone' | 'unknown';
  retryAfterMs?: number;
}

export const CHANNEL_ID = /^[CGD][A-Z\d]{2,}$/;
const TIMEOUT_SECONDS = 30;
// Slack says of these that part of the operation may have succeeded.
const UNSURE = ['fatal_error', 'internal_error', 'request_timeout'];
const PASSING = ['ratelimited', 'rate_limited', 'service_unavailable'];
const NEVER_CONNECTED = ['ECONNREFUSED', 'ENOTFOUND', 'EAI_AGAIN'];

export function slackToken(subject: string, { token = process.env.SLACK_BOT_TOKEN }: SlackConnection): string {
  if (typeof token === 'string' && token.trim()) return token.trim();
  throw misconfigured(subject, 'it needs a bot token. Set "token" or SLACK_BOT_TOKEN.');
}

export function loadSlack(): Promise<typeof import('@slack/web-api')> {
  return importOptional('Slack', ['@slack/web-api'], () => import('@slack/web-api'));
}

/** A client for one call, which `signal` aborts. It never retries: a second post would be a second message. */
export async function slackClient({ token, apiUrl }: SlackConnection, signal: AbortSignal): Promise<WebClient> {
  const slack = await loadSlack();
  const url = new URL(apiUrl ?? 'https://slack.com/api/');
  // Each release ignores the other's options.
  const forVersion7 = {
    agent: tunnelAgent(url, { signal }),
    requestInterceptor: <Request extends object>(request: Request): Request => Object.assign(request, { signal }),
  };
  const forVersion8 = { fetch: fetchFor(url, signal) };
  return new slack.WebClient(token, {
    ...forVersion7,
    ...forVersion8,
    slackApiUrl: apiUrl,
    retryConfig: { retries: 0 },
    rejectRateLimitedCalls: true,
    timeout: TIMEOUT_SECONDS * 1000,
    logLevel: slack.LogLevel.ERROR,
  });
}

/** Takes the same route as `tunnelAgent`: only HTTPS goes through a proxy. */
function fetchFor({ protocol }: URL, outer: AbortSignal): typeof fetch {
  const send = protocol === 'https:' ? proxiedFetch : fetch;
  return (url, init) =>
    withDeadline(TIMEOUT_SECONDS, outer, async (signal) => {
      const response = await send(url, { ...init, signal });
      // The body is read here, so that the deadline covers it.
      return new Response(response.body && (await response.arrayBuffer()), response);
    });
}

/** Every mention and disguised link needs a `<`. */
export function escaped(text: string): string {
  return text.replaceAll('&', '&amp;').replaceAll('<', '&lt;').replaceAll('>', '&gt;');
}

/** Posts text as text: it is escaped, and Slack is told not to make mentions or links of its own. */
export async function postText(client: WebClient, post: Post): Promise<string> {
  const { channel, text, thread, key, formatted, blocks } = post;
  const { ts } = await client.chat.postMessage({
    channel,
    thread_ts: thread,
    text: escaped(text),
    blocks,
    mrkdwn: formatted,
    parse: 'none',
    link_names: false,
    // A preview makes Slack fetch the URL, with whatever has been put in it.
    unfurl_links: false,
    unfurl_media: false,
    metadata: { event_type: 'perdure_message', event_payload: { key } },
  });
  if (!ts) throw new Error('The reply names no message.');
  return ts;
}

/** Makes a call, and again after a rate limit. Throws `outcome_unknown` if a write that failed may have gone through. */
export async function callSlack<Value>(
  effect: 'read' | 'unsafe',
  call: () => Promise<Value>,
  signal: AbortSignal,
): Promise<Value> {
  const attempt = (): Promise<{ value: Value } | SlackFailure> => call().then((value) => ({ value }), slackFailure);
  const last = await waitingOut(attempt, (each) => ('value' in each ? undefined : each.retryAfterMs), signal);
  if ('value' in last) return last.value;
  if (effect === 'unsafe' && last.outcome === 'unknown') throw new PerdureError('outcome_unknown', last.problem);
  throw new Error(last.problem);
}

/** Keeps nothing of the client's error, which holds the request and so the token. */
export function slackFailure(error: unknown): SlackFailure {
  const { data, original, retryAfter, statusCode } = isRecord(error) ? error : {};
  const ofProxy = proxyFailureOf(original ?? error);
  if (ofProxy) return { problem: `Slack was not reached. ${ofProxy.message}`, outcome: 'undone' };
  if (typeof retryAfter === 'number') {
    const problem = `Slack's rate limit was reached. Try again in ${retryAfter} s.`;
    return { problem, outcome: 'undone', retryAfterMs: retryAfter * 1000 };
  }
  if (isRecord(data) && typeof data.error === 'string' && /^\w+$/.test(data.error)) {
    const problem = `Slack answered "${data.error}".${data.needed ? ` The token needs the scope ${data.needed}.` : ''}`;
    if (UNSURE.includes(data.error)) return { problem, outcome: 'unknown' };
    return { problem, outcome: PASSING.includes(data.error) ? 'undone' : 'refused' };
  }
  // The client has no class or field for a 429 that names no wait.
  if (messageOf(error).startsWith('Retry header did not contain'))
    return { problem: "Slack's rate limit was reached.", outcome: 'undone' };
  // Version 8 uses `fetch`, whose error says only "fetch failed" and has the reason as its cause.
  const cause = original instanceof TypeError && isRecord(original.cause) ? original.cause : original;
  const code = isRecord(cause) ? String(cause.code) : '';
  const reason = cause === original ? messageOf(error) : messageOf(cause) || code;
  const undone = Number(statusCode) < 500 || NEVER_CONNECTED.includes(code);
  return { problem: `The call to Slack failed. ${reason}`, outcome: undone ? 'undone' : 'unknown' };
}
