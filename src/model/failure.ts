import { subscribe } from 'node:diagnostics_channel';
import { isPerdureError } from '../kernel/errors.js';
import { proxyFailureOf } from '../net/proxy-failure.js';
import { wordsOf } from './error-words.js';
import type { Connection } from './providers/connect.js';
import { withoutKeys } from './providers/keys.js';
import type { ModelErrorKind, ModelFailure } from './types.js';

type Origin = Omit<Connection, 'model'>;

/** Providers share no code for this, so these are their words: OpenAI, Anthropic, Google, then other servers. */
const CONTEXT = new RegExp(
  [
    'context_length_exceeded|maximum context length|exceeds the context window|input tokens exceed',
    'prompt is too long|exceed context limit|request_too_large',
    'input token count.{0,40}exceeds the maximum',
    'exceeds? the (available )?context (size|length)|exceed_context_size|maximum (prompt|model) length',
    'input is too long|reduce the length of the messages|context (window|length|size) (has been )?exceeded',
    'greater than the context length|loaded with context length of only|too many total text bytes',
    'prompt token count of \\d+ exceeds|context window exceeds limit|exceeded model token limit',
  ].join('|'),
  'i',
);
const REFUSAL = /content_filter|content_policy|content (management|filtering) policy|usage polic|ResponsibleAIPolicy/i;
const BAD_KEY = /API_KEY_INVALID|API key not valid|invalid_api_key|authentication_error|permission_error/i;
const NO_CREDIT =
  /insufficient_quota|credit balance is too low|insufficient.balance|billing_hard_limit|quota exceeded.{0,200}limit: 0\b/i;
/** An error inside a stream has no status, so it is known by these. */
const SLOW_DOWN = /rate.limit|too.many.(requests|tokens)|throttling|RESOURCE_EXHAUSTED/i;
/** One request is larger than the limit on tokens a minute, so no wait will let it through. */
const OVER_RATE = /request too large/i;
const UNSENDABLE = /^AI_(UnsupportedFunctionality|InvalidArgument|InvalidPrompt|NoSuchModel)Error$/;
const UNREACHED = /^(ECONNREFUSED|ENOTFOUND|EAI_AGAIN|E(HOST|NET)UNREACH|UND_ERR_CONNECT_TIMEOUT)$/;
/** These end the TLS handshake, which comes before the request. */
const UNTRUSTED = /CERT|^UNABLE_TO_(VERIFY|GET)_|^INVALID_(CA|PURPOSE)$/;
const NO_TLS = /^ERR_SSL_.*(WRONG_VERSION_NUMBER|PACKET_LENGTH_TOO_LONG|HANDSHAKE_FAILURE|PROTOCOL|UNRECOGNIZED_NAME)/;
const UNSHAKEN = /before secure TLS connection was established|^bad port$/;
const MAX_DETAIL_LENGTH = 500;
const MAX_CLUES_LENGTH = 8000;
const UNIT_MS: Record<string, number> = { h: 3_600_000, m: 60_000, s: 1000, ms: 1 };

/** A reset looks the same in the TLS handshake as after the request. Only `fetch` knows that it was still connecting. */
const whileConnecting = new WeakSet<object>();
subscribe('undici:client:connectError', (message) => whileConnecting.add(Object(field(message, 'error'))));

/** Sorts whatever a provider threw or streamed. `streaming` is whether it had accepted the request by then. */
export function describeFailure(id: string, error: unknown, streaming: boolean, origin: Origin = {}): ModelFailure {
  if (isPerdureError(error)) {
    // A scripted model's failed assertion must reach its test, and a fallback would hide it.
    if (error.code === 'check_failed')
      return { kind: 'rejected', message: error.message, billable: false, final: true };
    return { kind: error.code === 'missing_key' ? 'auth' : 'rejected', message: error.message, billable: streaming };
  }
  const proxy = proxyFailureOf(error);
  if (proxy) {
    const kind = isPerdureError(proxy) ? 'auth' : 'transient';
    return { kind, message: `Model "${id}" could not be reached. ${proxy.message}`, billable: false };
  }
  const name = String(field(error, 'name'));
  const unsent = !streaming && (UNSENDABLE.test(name) || name === 'AI_LoadAPIKeyError');
  const unreached = streaming ? undefined : unreachedCode(error);
  const status = errorStatus(error);
  const detail = wordsOf(error);
  const words = [detail, ...['responseBody', 'type', 'code'].map((key) => field(field(error, 'error') ?? error, key))];
  const clues = words.flatMap((word) => (typeof word === 'string' ? word.slice(0, MAX_CLUES_LENGTH) : [])).join(' ');
  const kind = unsent ? (UNSENDABLE.test(name) ? 'rejected' : 'auth') : kindOf(status, clues);
  const cause = withoutKeys(detail, origin.key)
    .slice(0, MAX_DETAIL_LENGTH)
    .replace(/[.\s]+$/, '');
  const what = unreached ? 'could not be reached' : status ? `answered ${status}` : 'failed';
  const fix = unreached ? checkAddress(unreached, origin) : fixFor(kind, status, clues, origin);
  const failure: ModelFailure = {
    kind,
    message: `Model "${id}" ${what}${cause && `: ${cause}`}.${fix && ` ${fix}`}`,
    billable: streaming || !(unsent || unreached || status),
    clues,
  };
  // Anthropic's package gives the status 500 to a stream that opens with such an error.
  const slowed = status === 429 || ((status ?? 500) === 500 && SLOW_DOWN.test(clues));
  if (kind === 'transient' && slowed) failure.rateLimited = true;
  const retryAfterMs = readRetryAfterMs(field(error, 'responseHeaders'), clues);
  if (retryAfterMs !== undefined) failure.retryAfterMs = retryAfterMs;
  return failure;
}

function kindOf(status: number | undefined, clues: string): ModelErrorKind {
  // An empty account answers 429 too, but waiting does not help it.
  if (status === 401 || status === 402 || NO_CREDIT.test(clues) || BAD_KEY.test(clues)) return 'auth';
  if (OVER_RATE.test(clues)) return 'context';
  if (status === 429 || (status === undefined && SLOW_DOWN.test(clues))) return 'transient';
  if (status === 413 || CONTEXT.test(clues)) return 'context';
  if (REFUSAL.test(clues)) return 'refusal';
  if (status === 403) return 'auth';
  if (status === undefined) return /invalid_request_error/.test(clues) ? 'rejected' : 'transient';
  return status === 408 || status === 409 || status >= 500 ? 'transient' : 'rejected';
}

function fixFor(kind: ModelErrorKind, status: number | undefined, clues: string, origin: Origin): string {
  if (status === 402 || NO_CREDIT.test(clues)) return "Check the account's credit.";
  if (kind === 'auth') return `Check the key${origin.keySource ? ` in ${origin.keySource}` : ''}.`;
  if (OVER_RATE.test(clues)) return "Shorten the input, or raise the account's limit on tokens.";
  if (kind === 'context') return 'Shorten the input, or use a model with a larger context window.';
  if (/does not support tools|--jinja|enable-auto-tool-choice/.test(clues)) return "Try toolMode: 'text'.";
  return status === 404 ? `Check the model's name${origin.urlSource ? ` and ${origin.urlSource}` : ''}.` : '';
}

function checkAddress(code: string, { url, urlSource }: Origin): string {
  if (UNTRUSTED.test(code))
    return "If its certificate is signed by an authority of your own, name that one's file in NODE_EXTRA_CA_CERTS.";
  if (NO_TLS.test(code)) return `Check that its server speaks https${urlSource ? `, or change ${urlSource}` : ''}.`;
  return url ? `Check that ${new URL(url).origin} is up, or change ${urlSource}.` : 'Check that its server is up.';
}

/** A cut socket throws with status 200, which is no error status. Errors inside a stream may carry one as `code`. */
function errorStatus(error: unknown): number | undefined {
  const status = field(error, 'statusCode') ?? field(error, 'code');
  return typeof status === 'number' && status >= 300 && status < 600 ? status : undefined;
}

/** The code of an error that came before the request could be sent. */
function unreachedCode(error: unknown): string | undefined {
  for (let cause = error, depth = 0; cause && depth < 5; cause = field(cause, 'cause'), depth++) {
    const code = String(field(cause, 'code'));
    const connecting =
      whileConnecting.has(Object(cause)) ||
      field(cause, 'syscall') === 'connect' ||
      UNSHAKEN.test(String(field(cause, 'message')));
    if (connecting || [UNREACHED, UNTRUSTED, NO_TLS].some((codes) => codes.test(code))) return code;
  }
  return undefined;
}

/** OpenAI has a header in milliseconds, Google puts the delay in the body, and inside a stream there are only words. */
function readRetryAfterMs(headers: unknown, body: string): number | undefined {
  const header = (name: string): string => String(field(headers, name) ?? '').trim() || 'absent';
  const delayMs = [
    Number(header('retry-after-ms')),
    Number(header('retry-after')) * 1000,
    Date.parse(header('retry-after')) - Date.now(),
    Number(/"retryDelay":\s*"([\d.]+)s"/.exec(body)?.[1]) * 1000,
    spokenDelayMs(body),
  ].find(Number.isFinite);
  return delayMs === undefined ? undefined : Math.max(0, Math.ceil(delayMs));
}

/** Reads "try again in 1m21.9s", "retry in 350ms" and "retry after 20 seconds". */
function spokenDelayMs(text: string): number {
  const [, delay = ''] =
    /(?:try again|retry) (?:in|after) ((?:[\d.]{1,16} ?(?:ms|milli|[hms])){1,3})/i.exec(text) ?? [];
  const terms = [
    ...delay
      .toLowerCase()
      .replace('milli', 'ms')
      .matchAll(/([\d.]+) ?(ms|[hms])/g),
  ];
  const total = terms.reduce((sum, [, amount, unit = '']) => sum + Number(amount) * (UNIT_MS[unit] ?? 0), 0);
  return terms.length > 0 ? total : Number.NaN;
}

function field(value: unknown, name: string): unknown {
  return typeof value === 'object' && value !== null ? Reflect.get(value, name) : undefined;
}
