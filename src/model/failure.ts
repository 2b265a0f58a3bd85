import { isPerdureError, messageOf } from '../kernel/errors.js';
import type { Connection } from './providers.js';
import type { ModelErrorKind, ModelFailure } from './types.js';

type Origin = Omit<Connection, 'model'>;

/** Providers share no code for this, so these are their words: OpenAI, Anthropic, Google, then other servers. */
const CONTEXT = new RegExp(
  [
    'context_length_exceeded|maximum context length|exceeds the context window',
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
const NO_CREDIT = /insufficient_quota|credit balance is too low|billing_hard_limit/i;
const UNSENDABLE = /^AI_(UnsupportedFunctionality|InvalidArgument|InvalidPrompt|NoSuchModel)Error$/;
const UNREACHED = /^(ECONNREFUSED|ENOTFOUND|EAI_AGAIN|E(HOST|NET)UNREACH|UND_ERR_CONNECT_TIMEOUT)$/;
const MAX_DETAIL_LENGTH = 500;

/** Sorts whatever a provider threw or streamed. `streaming` is whether it had accepted the request by then. */
export function describeFailure(id: string, error: unknown, streaming: boolean, origin: Origin = {}): ModelFailure {
  if (isPerdureError(error)) {
    return { kind: error.code === 'missing_key' ? 'auth' : 'rejected', message: error.message, billable: streaming };
  }
  const name = String(field(error, 'name'));
  const unsent = !streaming && (UNSENDABLE.test(name) || name === 'AI_LoadAPIKeyError');
  const unreached = !streaming && isUnreached(error);
  const status = errorStatus(error);
  const detail = messageOf(field(error, 'error') ?? error);
  const words = [detail, ...['responseBody', 'type', 'code'].map((key) => field(field(error, 'error') ?? error, key))];
  const clues = words.filter((word) => typeof word === 'string').join(' ');
  const kind = unsent ? (UNSENDABLE.test(name) ? 'rejected' : 'auth') : kindOf(status, clues);
  const cause = redact(detail, origin.key)
    .slice(0, MAX_DETAIL_LENGTH)
    .replace(/[.\s]+$/, '');
  const what = unreached ? 'could not be reached' : status ? `answered ${status}` : 'failed';
  const fix = unreached ? checkAddress(origin) : fixFor(kind, status, clues, origin);
  const failure: ModelFailure = {
    kind,
    message: `Model "${id}" ${what}${cause && `: ${cause}`}.${fix && ` ${fix}`}`,
    billable: streaming || !(unsent || unreached || status),
  };
  const retryAfterMs = readRetryAfterMs(field(error, 'responseHeaders'), clues);
  if (retryAfterMs !== undefined) failure.retryAfterMs = retryAfterMs;
  return failure;
}

function kindOf(status: number | undefined, clues: string): ModelErrorKind {
  // An empty account answers 429 too, but waiting does not help it.
  if (status === 401 || status === 402 || NO_CREDIT.test(clues) || BAD_KEY.test(clues)) return 'auth';
  if (status === 429) return 'transient';
  if (status === 413 || CONTEXT.test(clues)) return 'context';
  if (REFUSAL.test(clues)) return 'refusal';
  if (status === 403) return 'auth';
  if (status === undefined) return /invalid_request_error/.test(clues) ? 'rejected' : 'transient';
  return status === 408 || status === 409 || status >= 500 ? 'transient' : 'rejected';
}

function fixFor(kind: ModelErrorKind, status: number | undefined, clues: string, origin: Origin): string {
  if (status === 402 || NO_CREDIT.test(clues)) return "Check the account's credit.";
  if (kind === 'auth') return `Check the key${origin.keySource ? ` in ${origin.keySource}` : ''}.`;
  if (kind === 'context') return 'Shorten the input, or use a model with a larger context window.';
  if (/does not support tools|--jinja|enable-auto-tool-choice/.test(clues)) return "Try toolMode: 'text'.";
  return status === 404 ? `Check the model's name${origin.urlSource ? ` and ${origin.urlSource}` : ''}.` : '';
}

function checkAddress({ url, urlSource }: Origin): string {
  return url ? `Check that ${new URL(url).origin} is up, or change ${urlSource}.` : 'Check that its server is up.';
}

/** A cut socket throws with status 200, which is no error status. Errors inside a stream may carry one as `code`. */
function errorStatus(error: unknown): number | undefined {
  const status = field(error, 'statusCode') ?? field(error, 'code');
  return typeof status === 'number' && status >= 300 && status < 600 ? status : undefined;
}

function isUnreached(error: unknown): boolean {
  for (let cause = error, depth = 0; cause && depth < 5; cause = field(cause, 'cause'), depth++) {
    if (UNREACHED.test(String(field(cause, 'code')))) return true;
  }
  return false;
}

/** OpenAI has a header in milliseconds, and Google puts the delay in the body. */
function readRetryAfterMs(headers: unknown, body: string): number | undefined {
  const header = (name: string): string => String(field(headers, name) ?? '').trim() || 'absent';
  const delayMs = [
    Number(header('retry-after-ms')),
    Number(header('retry-after')) * 1000,
    Date.parse(header('retry-after')) - Date.now(),
    Number(/"retryDelay":\s*"([\d.]+)s"/.exec(body)?.[1]) * 1000,
  ].find(Number.isFinite);
  return delayMs === undefined ? undefined : Math.max(0, Math.ceil(delayMs));
}

/** Servers quote keys back. That of a user's own model object is unknown here, so keys are also found by shape. */
function redact(text: string, key: string | undefined): string {
  // Local servers are given placeholders such as "x", which are no secret and would match ordinary words.
  const withoutKey = key && key.length >= 6 ? text.replaceAll(key, '[key]') : text;
  return withoutKey.replace(/\b(sk-|gsk_|xai-|AIza)[\w*-]{8,}|(?<=\bBearer |[?&]key=)[\w.~+/=-]{8,}/g, '[key]');
}

function field(value: unknown, name: string): unknown {
  return typeof value === 'object' && value !== null ? Reflect.get(value, name) : undefined;
}
