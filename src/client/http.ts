import { Backoff, HttpAttempt } from './attempt.js';
import { errorOf, PerdureError } from './error.js';

export interface ClientOptions {
  /** The server's address, with its base path if it has one. */
  url: string | URL;
  /** An API key or a JWT. A function is called for each request, so that it can renew a token. */
  key?: string | (() => string | Promise<string>);
  /** How long to keep trying a server that is away or busy. Default 30. A wait that has begun never gives up. */
  retrySeconds?: number;
  /** How long one try may take. Default 60. */
  timeoutSeconds?: number;
  fetch?: (url: string, init: RequestInit) => Promise<Response>;
}

export interface RequestOptions {
  /** Undefined values are left out, and a date is sent as milliseconds. */
  query?: object;
  body?: unknown;
  signal?: AbortSignal;
  /** Says that sending it twice is harmless, so that it is tried again. By default only GET and PUT are. */
  idempotent?: boolean;
  /** @internal For work that grows with the store. */
  leastTimeoutMs?: number;
  /** @internal Hears that a try failed in a way that leaves its effect unknown. */
  onDoubt?(): void;
}

/** Requests to one server, with its key, retries and errors. */
export class Http {
  readonly timeoutMs: number;
  readonly #base: string;
  readonly #options: ClientOptions;

  constructor(options: ClientOptions) {
    this.#base = String(options.url).replace(/\/+$/, '');
    if (!/^https?:\/\/[^/@?#\s]+(\/[^?#]*)?$/i.test(this.#base))
      throw new PerdureError('invalid_config', 'The URL must look like http://127.0.0.1:7700, with no password in it.');
    this.#options = options;
    this.timeoutMs = (options.timeoutSeconds ?? 60) * 1000;
  }

  backoff(): Backoff {
    return new Backoff(this.#base, (this.#options.retrySeconds ?? 30) * 1000);
  }

  /** The caller names the shape of the answer, which the route's schema guarantees. */
  async json<Result>(
    method: string,
    path: string,
    options: RequestOptions = {},
    backoff: Backoff = this.backoff(),
  ): Promise<Result> {
    const { signal, idempotent = method === 'GET' || method === 'PUT' } = options;
    const url = withQuery(path, options.query);
    const body = options.body === undefined ? undefined : serialize(options.body);
    for (;;) {
      const attempt = new HttpAttempt(signal);
      try {
        const reading = this.send(url, { method, body, signal: attempt.signal }).then((response) => response.text());
        return JSON.parse(await attempt.within(Math.max(this.timeoutMs, options.leastTimeoutMs ?? 0), reading));
      } catch (error) {
        // A request over the rate limit was never acted on, so even one that is not idempotent can go again.
        const refused = error instanceof PerdureError && error.status !== undefined && error.status < 500;
        if (!refused) options.onDoubt?.();
        await (refused || idempotent ? backoff : new Backoff(this.#base, 0)).after(error, signal);
      } finally {
        attempt.end();
      }
    }
  }

  /** Starts a download, trying again as `json` does. A body that is cut off later is not fetched again. */
  async open(path: string, accept: string): Promise<Response> {
    for (const backoff = this.backoff(); ; ) {
      try {
        return await this.send(path, {}, accept);
      } catch (error) {
        await backoff.after(error, undefined);
      }
    }
  }

  /** One try, which gives a response of the accepted type or throws. */
  async send(path: string, init: RequestInit, accept = 'application/json'): Promise<Response> {
    const { key, fetch: given = fetch } = this.#options;
    const secret = (typeof key === 'function' ? await key() : key)?.trim();
    // The platform's own error would quote the key.
    if (secret && /[^!-~]/.test(secret))
      throw new PerdureError('invalid_config', 'The key holds a character that no key has. Copy it again.');
    const headers = {
      ...Object.fromEntries(new Headers(init.headers)),
      accept,
      ...(secret && { authorization: `Bearer ${secret}` }),
      ...(init.body !== undefined && { 'content-type': 'application/json' }),
    };
    const response = await given(this.#base + path, { ...init, headers });
    if (response.ok && response.headers.get('content-type')?.startsWith(accept)) return response;
    // A chat with nothing to resume.
    if (response.status === 204 && accept === 'text/event-stream') return response;
    throw await errorOf(response);
  }
}

/** An id as one segment of a path. */
export function segment(id: string): string {
  // A URL would drop these, and so name some other route.
  if (/^\.{0,2}$|\p{Cs}/u.test(id)) throw new PerdureError('not_found', `Nothing has the id ${JSON.stringify(id)}.`);
  return encodeURIComponent(id);
}

/** Unlike `randomUUID`, this also works on a page that is not served over HTTPS. */
export function randomId(): string {
  return Array.from(crypto.getRandomValues(new Uint8Array(12)), (byte) => byte.toString(16).padStart(2, '0')).join('');
}

export function withQuery(path: string, query: object = {}): string {
  const given = Object.entries(query).filter(([, value]) => value !== undefined);
  const search = new URLSearchParams();
  for (const [name, value] of given) search.set(name, String(value instanceof Date ? value.getTime() : value));
  return given.length > 0 ? `${path}?${search}` : path;
}

function serialize(body: unknown): string {
  try {
    return JSON.stringify(body, (_name, value) => (typeof value === 'bigint' ? String(value) : value));
  } catch (cause) {
    throw new PerdureError('not_serializable', 'The value has a cycle or is too deep, so it is not JSON.', { cause });
  }
}
