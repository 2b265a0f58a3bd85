import { once } from 'node:events';
import { createServer, type IncomingMessage, request, type ServerResponse } from 'node:http';
import { type Duplex, pipeline } from 'node:stream';
import { messageOf } from '../../kernel/errors.js';
import type { NetworkGuard } from '../../net/guard.js';
import { portOf } from '../../net/hosts.js';

export interface BrowserProxy {
  url: string;
  close(): void;
}

/**
 * The browser's only way out. Playwright's own list of origins does not see redirects, and knows nothing of addresses;
 * here every connection meets the guard, whatever caused it.
 */
export async function openBrowserProxy(guard: NetworkGuard): Promise<BrowserProxy> {
  const tunnels = new Set<Duplex>();
  const server = createServer((incoming, response) => {
    forward(guard, incoming, response).catch((error) => {
      response.writeHead(403, { 'content-type': 'text/plain; charset=utf-8' }).end(messageOf(error));
    });
  });
  server.on('connect', (incoming, browser) => {
    tunnels.add(browser);
    browser.on('error', () => {}).on('close', () => tunnels.delete(browser));
    tunnel(guard, incoming, browser).catch(() => browser.end('HTTP/1.1 403 Forbidden\r\n\r\n'));
  });
  await once(server.listen(0, '127.0.0.1').unref(), 'listening');
  const address = server.address();
  return {
    url: `http://127.0.0.1:${typeof address === 'object' ? address?.port : address}`,
    close() {
      server.close().closeAllConnections();
      for (const open of tunnels) open.destroy();
    },
  };
}

async function forward(guard: NetworkGuard, incoming: IncomingMessage, response: ServerResponse): Promise<void> {
  const url = new URL(incoming.url ?? '');
  const socket = await guard.connect(url.hostname, portOf(url));
  const { 'proxy-connection': _, ...headers } = incoming.headers;
  const outgoing = request(url, {
    method: incoming.method,
    headers: { ...headers, host: url.host, connection: 'close' },
    createConnection: () => socket,
  });
  outgoing.on('response', (reply) => {
    // Node reads status lines that it refuses to write, and a throw here would end the process.
    try {
      pipeline(reply, response.writeHead(reply.statusCode ?? 502, reply.rawHeaders), () => {});
    } catch {
      response.destroy();
    }
  });
  outgoing.on('error', () => response.destroy());
  response.on('close', () => socket.destroy());
  incoming.pipe(outgoing);
}

async function tunnel(guard: NetworkGuard, incoming: IncomingMessage, browser: Duplex): Promise<void> {
  const url = new URL(`https://${incoming.url}`);
  const socket = await guard.connect(url.hostname, portOf(url));
  browser.write('HTTP/1.1 200 Connection Established\r\n\r\n');
  pipeline(browser, socket, browser, () => {});
}
