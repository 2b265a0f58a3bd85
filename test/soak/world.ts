// What the agents call, on loopback: a Chat Completions provider, and a bank that counts each payment.
import { once } from 'node:events';
import { createServer, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { toWire } from '../support/provider-wire.js';

/** One model reply: a call, or a stream that never ends. */
export type Move = { tool: string; args: object } | 'hang';
type Message = { role: string; content: string };

/** An input that tells the model what to do, a move for each reply. It then answers with the last result. */
export const plan = (...moves: Move[]) => JSON.stringify(moves);

function reply(messages: Message[], serial: number, response: ServerResponse) {
  const start = messages.findLastIndex(({ role }) => role === 'user');
  const results = messages.slice(start).filter(({ role }) => role === 'tool');
  // A board, and recalled memories, put text of their own around the input.
  const moves: Move[] = JSON.parse(/\[(["{].*)?\]$/m.exec(messages[start].content)?.[0] ?? '[]');
  const move = moves[results.length];
  const said = typeof move === 'object' ? { calls: [move] } : { text: ['Done: ', results.at(-1)?.content ?? ''] };
  const { body, ending } = toWire('compat', said, serial);
  response.writeHead(200, { 'content-type': 'text/event-stream' });
  for (const event of move === 'hang' ? body : [...body, ...ending])
    response.write(`data: ${typeof event === 'string' ? event : JSON.stringify(event)}\n\n`);
  if (move !== 'hang') response.end();
}

export async function startWorld() {
  const payments = new Map<string, number>();
  const hanging = new Set<ServerResponse>();
  let serial = 0;
  const server = createServer(async (request, response) => {
    const body = await text(request).catch(() => undefined);
    if (body === undefined) return;
    hanging.add(response.on('close', () => hanging.delete(response)));
    if (request.url !== '/bank') return reply(JSON.parse(body).messages, serial++, response);
    payments.set(body, (payments.get(body) ?? 0) + 1);
    response.end(`paid ${body}`);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const origin = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  return {
    payments,
    /** The responses that are still open. */
    hanging,
    env: { OPENAI_BASE_URL: `${origin}/v1`, OPENAI_API_KEY: 'dummy-key-for-tests', SOAK_BANK: `${origin}/bank` },
    close: () => server.close().closeAllConnections(),
  };
}
