import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type IncomingHttpHeaders, type RequestListener } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { SendMessageRequest, type Task } from '@a2a-js/sdk';
import { ClientFactory, JsonRpcTransportFactory } from '@a2a-js/sdk/client';
import { workflow } from 'perdure';
import { onTestFinished } from 'vitest';
import { latch } from '../support/runtime.js';

/** Asks twice, and gives both answers. */
export const interview = workflow({
  name: 'interview',
  run: async (ctx) => `${await ctx.ask('name', 'Your name?')} from ${await ctx.ask('town', 'Your town?')}`,
});

/** The official client. */
export function officialClient(url: string, key?: string) {
  const fetchImpl: typeof fetch = (address, init) =>
    fetch(address, { ...init, headers: { ...init?.headers, ...(key && { authorization: `Bearer ${key}` }) } });
  return new ClientFactory({ transports: [new JsonRpcTransportFactory({ fetchImpl })] }).createFromUrl(`${url}/`);
}

export function saying(content: string | object[], fields: object = {}, configuration: object = {}) {
  const parts = typeof content === 'string' ? [{ text: content }] : content;
  const message = { messageId: randomUUID(), role: 'ROLE_USER', parts, ...fields };
  return SendMessageRequest.fromJSON({ message, configuration });
}

export async function taskOf(reply: Promise<Task | object>) {
  return (await reply) as Task;
}

export const outputOf = (task: Task) => task.artifacts[0]?.parts[0].content?.value;

export async function listen(listener: RequestListener) {
  const server = createServer(listener).listen(0, '127.0.0.1');
  onTestFinished(() => void server.close().closeAllConnections());
  await once(server, 'listening');
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}

/** A receiver of notifications, which answers with `statuses` and then with 200. */
export async function openReceiver(statuses: number[] = []) {
  // biome-ignore lint/suspicious/noExplicitAny: it is JSON from the wire
  const posts: { headers: IncomingHttpHeaders; body: any }[] = [];
  let arrival = latch();
  const url = await listen(async (request, response) => {
    posts.push({ headers: request.headers, body: JSON.parse(await text(request)) });
    response.writeHead(statuses.shift() ?? 200).end();
    arrival.open();
    arrival = latch();
  });
  async function post(index: number) {
    while (posts.length <= index) await arrival.opened;
    return posts[index];
  }
  return { url, posts, post };
}
