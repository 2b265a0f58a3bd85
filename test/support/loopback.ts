import { once } from 'node:events';
import { createServer, type IncomingHttpHeaders, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { onTestFinished } from 'vitest';

export type Seen = { method: string; url: string; headers: IncomingHttpHeaders; body: string };

/** An HTTP server on loopback that keeps what it was sent, and closes when the test ends. */
export async function loopback(answer: (request: Seen, response: ServerResponse) => unknown = (_, out) => out.end()) {
  const seen: Seen[] = [];
  const server = createServer(async (incoming, response) => {
    const { method = '', url = '', headers } = incoming;
    const request = { method, url, headers, body: await text(incoming) };
    seen.push(request);
    answer(request, response);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const close = () => void server.close().closeAllConnections();
  onTestFinished(close);
  const { port } = server.address() as AddressInfo;
  return { seen, port, close, host: `127.0.0.1:${port}`, url: `http://127.0.0.1:${port}` };
}

export function sendJson(response: ServerResponse, value: unknown, status = 200) {
  response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(value));
}
