import { setTimeout as delay } from 'node:timers/promises';
import { isJSONRPCRequest, SdkHttpError, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';
import { messageOf } from '../../kernel/errors.js';
import { proxiedFetch } from '../../net/proxy.js';
import { waitingOut } from '../../net/retry-after.js';
import { type Channel, STREAM_ENDED } from './link.js';
import type { McpServerOptions } from './options.js';
import { askedMs, httpError } from './refusal.js';

type Sending = Parameters<StreamableHTTPClientTransport['send']>;

/** Gives the user's access token as it is now, if there is one. */
export type Bearer = () => string | undefined;

const FAREWELL_MS = 1000;
/** A 429 for these is not waited out here, where their timers would run on and a cancelled call would still be sent. */
const TIMED = ['tools/call', 'ping'];

class WatchfulTransport extends StreamableHTTPClientTransport {
  readonly #closed = new AbortController();

  override async send(...[message, options]: Sending): Promise<void> {
    if ('method' in message && TIMED.includes(message.method)) return this.#sendOnce(message, options);
    const attempt = (): Promise<unknown> => this.#sendOnce(message, options).catch((error) => error);
    const failure = await waitingOut(attempt, askedMs, this.#closed.signal);
    if (failure) throw failure;
  }

  override close(): Promise<void> {
    this.#closed.abort();
    return super.close();
  }

  /** Ends a request whose stream closes without a reply. The client would otherwise wait out its timeout. */
  #sendOnce(...[message, options]: Sending): Promise<void> {
    if (!isJSONRPCRequest(message) || options?.onRequestStreamEnd) return super.send(message, options);
    const error = { code: STREAM_ENDED, message: 'The connection ended before the reply' };
    // After a real reply, the client ignores this one.
    const onRequestStreamEnd = (): void => this.onmessage?.({ jsonrpc: '2.0', id: message.id, error });
    return super.send(message, { ...options, onRequestStreamEnd });
  }
}

/** A server at a streamable HTTP endpoint. Redirects are followed only within its origin, so headers stay there. */
export function httpChannel(url: string, { headers }: McpServerOptions, bearer: Bearer): Channel {
  let challenged: SdkHttpError | undefined;
  const transport = new WatchfulTransport(new URL(url), {
    async fetch(input, init) {
      const response = await proxiedFetch(input, withBearer(init, bearer()));
      if (![401, 403, 429].includes(response.status)) return response;
      const error = await httpError(response);
      if (error.status !== 429) challenged = error;
      throw error;
    },
    requestInit: { headers: { ...headers } },
  });
  return {
    transport,
    negotiate: true,
    challenged: () => challenged,
    explain: (error) => explainHttp(url, error),
    async end() {
      await Promise.race([transport.terminateSession().catch(() => {}), delay(FAREWELL_MS, null, { ref: false })]);
      await transport.close();
    },
  };
}

export function withBearer(init: RequestInit | undefined, token: string | undefined): RequestInit | undefined {
  if (token === undefined) return init;
  const headers = new Headers(init?.headers);
  headers.set('authorization', `Bearer ${token}`);
  return { ...init, headers };
}

export function explainHttp(url: string, error: unknown): string {
  const { origin } = new URL(url);
  if (!(error instanceof SdkHttpError)) return `${origin} gave no answer: ${messageOf(rootCause(error))}.`;
  if (error.status === 429) return `${origin} answered 429, so it is limiting requests.`;
  return `${origin} answered ${error.status}. Check "${[401, 403].includes(error.status) ? 'headers' : 'url'}".`;
}

function rootCause(error: unknown): unknown {
  return error instanceof Error && error.cause ? rootCause(error.cause) : error;
}
