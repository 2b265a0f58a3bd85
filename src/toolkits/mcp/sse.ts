import { SdkError, SdkErrorCode, SSEClientTransport, SseError } from '@modelcontextprotocol/client';
import { proxiedFetch } from '../../net/proxy.js';
import { type Bearer, explainHttp, withBearer } from './http.js';
import { type Channel, START_MS } from './link.js';
import type { McpServerOptions } from './options.js';
import { httpError } from './refusal.js';

class SseTransport extends SSEClientTransport {
  /** Why a request failed. The event source passes on only the words. */
  failure: unknown;
  #giveUp: ((error: unknown) => void) | undefined;

  /** The client sets no limit on the wait for the stream's first event. */
  override async start(): Promise<void> {
    const { onerror } = this;
    const late = new SdkError(SdkErrorCode.RequestTimeout, 'Its event stream named no endpoint');
    const timer = setTimeout(() => this.#giveUp?.(late), START_MS);
    await new Promise<void>((resolve, reject) => {
      this.#giveUp = reject;
      super.start().then(resolve, (error) => reject(this.failure ?? error));
    }).finally(() => clearTimeout(timer));
    this.onerror = (error) => {
      onerror?.(error);
      // The stream is the session. The event source would open another by itself, on which no reply ever comes.
      if (error instanceof SseError) queueMicrotask(() => void this.close());
    };
  }

  override close(): Promise<void> {
    this.#giveUp?.(new SdkError(SdkErrorCode.ConnectionClosed, 'Connection closed'));
    return super.close();
  }
}

/** A server that speaks the older transport, in which all replies come on one stream of events. */
export function sseChannel(url: string, { headers }: McpServerOptions, bearer: Bearer): Channel {
  const transport: SseTransport = new SseTransport(new URL(url), {
    async fetch(input, init) {
      try {
        const response = await proxiedFetch(input, withBearer(init, bearer()));
        if (response.status >= 400) throw await httpError(response);
        return response;
      } catch (error) {
        transport.failure = error;
        throw error;
      }
    },
    requestInit: { headers: { ...headers } },
  });
  return { transport, explain: (error) => explainHttp(url, error), end: () => transport.close() };
}
