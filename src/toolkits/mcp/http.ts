import { setTimeout as delay } from 'node:timers/promises';
import { isJSONRPCRequest, SdkHttpError, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';
import { messageOf } from '../../kernel/errors.js';
import { proxiedFetch } from '../../net/proxy.js';
import { type Channel, STREAM_ENDED } from './link.js';
import type { McpServerOptions } from './options.js';

const FAREWELL_MS = 1000;

/** Ends a request whose stream closes without a reply. The client would otherwise wait out its timeout. */
class WatchfulTransport extends StreamableHTTPClientTransport {
  override send(...[message, options]: Parameters<StreamableHTTPClientTransport['send']>): Promise<void> {
    if (!isJSONRPCRequest(message) || options?.onRequestStreamEnd) return super.send(message, options);
    const error = { code: STREAM_ENDED, message: 'The connection ended before the reply' };
    // After a real reply, the client ignores this one.
    const onRequestStreamEnd = (): void => this.onmessage?.({ jsonrpc: '2.0', id: message.id, error });
    return super.send(message, { ...options, onRequestStreamEnd });
  }
}

/** A server at a streamable HTTP endpoint. Redirects are followed only within its origin, so headers stay there. */
export function httpChannel(url: string, { headers }: McpServerOptions): Channel {
  const transport = new WatchfulTransport(new URL(url), {
    fetch: proxiedFetch,
    requestInit: { headers: { ...headers } },
  });
  return {
    transport,
    negotiate: true,
    explain(error) {
      const { origin } = new URL(url);
      if (!(error instanceof SdkHttpError)) return `${origin} gave no answer: ${messageOf(rootCause(error))}.`;
      return `${origin} answered ${error.status}. Check "${[401, 403].includes(error.status) ? 'headers' : 'url'}".`;
    },
    async end() {
      await Promise.race([transport.terminateSession().catch(() => {}), delay(FAREWELL_MS, null, { ref: false })]);
      await transport.close();
    },
  };
}

function rootCause(error: unknown): unknown {
  return error instanceof Error && error.cause ? rootCause(error.cause) : error;
}
