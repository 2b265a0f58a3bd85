import { createHmac } from 'node:crypto';
import { messageOf } from '../../kernel/errors.js';
import { checkKeys, misconfigured } from '../../kernel/options.js';
import { proxiedFetch } from '../../net/proxy.js';
import type { WebhookOptions } from '../../runtime/feature-options.js';
import type { Failure, Notice, Notifier } from './notify.js';

const SUBJECT = 'The webhook';
const RETRY_SECONDS = [5, 300, 1800, 7200, 18_000, 36_000, 50_400, 72_000, 86_400];
const SHORTEST_KEY_BYTES = 24;

/** The option, or else what the environment says. */
export function webhookOptionsOf(given: WebhookOptions | undefined): WebhookOptions | undefined {
  const { PERDURE_WEBHOOK_URL: url, PERDURE_WEBHOOK_SECRET: secret = '' } = process.env;
  return given ?? (url ? { url, secret } : undefined);
}

/**
 * Posts notices, signed as Standard Webhooks lays down. Without options it starts none, but still takes up those that
 * other workers started, as failed attempts: left alone they would keep their trees from ever settling.
 */
export function webhookNotifier(options: WebhookOptions | undefined): Notifier {
  if (!options) {
    const send = async (): Promise<Failure> => ({ problem: 'This worker has no webhook. Set PERDURE_WEBHOOK_URL.' });
    return { name: 'webhook', enabled: false, retrySeconds: RETRY_SECONDS, send };
  }
  checkKeys(SUBJECT, options, ['url', 'secret', 'retrySeconds']);
  const { retrySeconds = RETRY_SECONDS } = options;
  if (!Array.isArray(retrySeconds) || !retrySeconds.every((seconds) => Number.isFinite(seconds) && seconds > 0))
    throw misconfigured(SUBJECT, '"retrySeconds" must be a list of numbers above 0.');
  const url = parseUrl(options.url);
  const keys = String(options.secret).trim().split(/\s+/).map(parseKey);
  return { name: 'webhook', enabled: true, retrySeconds, send: (notice, signal) => post(url, keys, notice, signal) };
}

// Neither message repeats the value, since a URL can be a secret too.
function parseUrl(text: string): URL {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (url && /^https?:$/.test(url.protocol) && !url.username && !url.password) return url;
  throw misconfigured(SUBJECT, '"url" (or PERDURE_WEBHOOK_URL) must be an http(s) URL without a user or password.');
}

function parseKey(secret: string): Buffer {
  const key = Buffer.from(/^(?:whsec_)?([A-Za-z\d+/]+={0,2})$/.exec(secret)?.[1] ?? '', 'base64');
  if (key.length >= SHORTEST_KEY_BYTES) return key;
  throw misconfigured(
    SUBJECT,
    `"secret" (or PERDURE_WEBHOOK_SECRET) must be "whsec_" and at least ${SHORTEST_KEY_BYTES} bytes in base64. Make one with: echo whsec_$(openssl rand -base64 32)`,
  );
}

async function post(
  url: URL,
  keys: readonly Buffer[],
  notice: Notice,
  signal: AbortSignal,
): Promise<Failure | undefined> {
  const { tenant, rootSessionId, request, openedAt } = notice;
  const timestamp = new Date(openedAt).toISOString();
  const body = JSON.stringify({ type: 'request.opened', timestamp, data: { ...request, tenant, rootSessionId } });
  const id = `msg_${notice.id}`;
  const sentAt = Math.floor(Date.now() / 1000);
  const sign = (key: Buffer): string => createHmac('sha256', key).update(`${id}.${sentAt}.${body}`).digest('base64');
  const headers = {
    'content-type': 'application/json',
    'webhook-id': id,
    'webhook-timestamp': String(sentAt),
    'webhook-signature': keys.map((key) => `v1,${sign(key)}`).join(' '),
  };
  try {
    const response = await proxiedFetch(url, { method: 'POST', headers, body, signal, redirect: 'manual' });
    await response.body?.cancel();
    if (response.ok) return undefined;
    const retryAfterMs = retryAfterMsOf(response.headers.get('retry-after') ?? '');
    return { problem: `The receiver answered ${response.status}.`, final: response.status === 410, retryAfterMs };
  } catch (error) {
    return {
      problem: `The receiver was not reached (${messageOf((error instanceof Error && error.cause) || error)}).`,
    };
  }
}

function retryAfterMsOf(header: string): number {
  return /^\d{1,9}$/.test(header) ? Number(header) * 1000 : Date.parse(header) - Date.now() || 0;
}
