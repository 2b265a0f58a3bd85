import { once } from 'node:events';
import { get } from 'node:http';
import type { AddressInfo } from 'node:net';
import express from 'express';
import { agent } from 'perdure';
import { createClient } from 'perdure/client';
import { type AppOptions, createApp, nodeHandler } from 'perdure/server';
import { scriptedModel } from 'perdure/testing';
import { expect, onTestFinished, test, vi } from 'vitest';
import { chat } from '../package/bundled.js';
import { openRuntime } from '../support/runtime.js';
import { echo, openStream } from '../support/server.js';
import { PATIENTLY } from '../support/service.js';

const host = agent({ name: 'host', forUsers: true, model: scriptedModel([({ input }) => `Heard ${input}`]) });

async function mount(middleware: unknown[], options: AppOptions = {}) {
  const runtime = await openRuntime({ agents: [echo, host] });
  const app = createApp(runtime, { basePath: '/agents', log: { level: 'silent' }, ...options });
  const fetched = vi.spyOn(app, 'fetch');
  const server = express()
    .use('/agents', ...middleware, nodeHandler(app))
    .listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => void server.close().closeAllConnections());
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}/agents`;
  return { url, fetched, runtime, client: createClient({ url, retrySeconds: 0 }) };
}

test.each([
  ['no parser', []],
  ['express.json()', [express.json()]],
  ['express.raw()', [express.raw({ type: '*/*' })]],
  ['express.text()', [express.text({ type: '*/*' })]],
])('a session runs behind %s', async (_name, middleware) => {
  const { client, url, fetched } = await mount(middleware);
  const session = await client.start('echo', { text: 'Zoë' }, { id: 'a/b' });
  expect((await session.settled()).output).toEqual({ text: 'Zoë' });
  const empty = { method: 'POST', headers: { 'content-type': 'application/json' }, body: '' };
  expect((await fetch(`${url}/v1/sessions/a%2Fb/cancel`, empty)).status).toBe(202);
  expect(fetched).toHaveBeenLastCalledWith(expect.anything(), { peer: '127.0.0.1' });
});

test('a body that a form parser has taken is refused with the remedy', async () => {
  const { url } = await mount([express.urlencoded()]);
  const response = await fetch(`${url}/v1/sessions`, { method: 'POST', body: new URLSearchParams({ agent: 'echo' }) });
  expect(await response.json()).toMatchObject({ status: 400, detail: expect.stringContaining('mount Perdure before') });
});

test('the console and the OpenAPI document are under the mount, and a missing base path is pointed out', async () => {
  const { url } = await mount([]);
  expect(await fetch(url)).toMatchObject({ status: 200, url: `${url}/` });
  expect((await (await fetch(`${url}/openapi.json`)).json()).servers).toEqual([{ url: '/agents' }]);

  const { client } = await mount([], { basePath: undefined });
  await expect(client.me()).rejects.toThrow('If the app is mounted on /agents, give it that as its "basePath".');
});

test('a user whom middleware has signed in can chat', async () => {
  const signIn = (request, _response, next) => {
    request.user = request.headers.cookie?.replace('user=', '');
    next();
  };
  const { url, runtime } = await mount([express.json(), signIn], {
    authenticate: (_request, { user }) => user && { tenant: 'default', role: 'user', name: user },
  });
  expect(await chat(url, 'host', 'Hi', { cookie: 'user=ann' })).toBe('Heard Hi');
  expect((await runtime.sessions()).items).toMatchObject([{ user: 'ann' }]);
  expect((await fetch(`${url}/v1/me`)).status).toBe(401);
});

test('events stream as they happen, and a stream ends when its reader leaves', async () => {
  const { url, client } = await mount([express.json()]);
  const session = await client.start('echo', 'first', { id: 's1' });
  const stream = await openStream(`${url}/v1/sessions/s1/events`);
  // This is what keeps the `compression` middleware from gathering the stream up.
  expect(stream.response.headers.get('cache-control')).toContain('no-transform');
  await stream.read(/turn\.ended/);
  await session.send('second');
  await stream.read(/second/);

  const metrics = async () => (await fetch(`${url}/metrics`)).text();
  expect(await metrics()).toContain('perdure_open_streams 1');
  await stream.close();
  await vi.waitFor(async () => expect(await metrics()).toContain('perdure_open_streams 0'), PATIENTLY);
});

test('a request whose caller left during middleware, and so has no address, is dropped', async () => {
  const passedOn = vi.fn();
  const { url, fetched } = await mount([
    ({ socket }, _response, next) => {
      socket.once('close', () => passedOn(next()));
      leaving.destroy();
    },
  ]);
  const leaving = get(`${url}/v1/me`).on('error', () => {});
  await vi.waitFor(() => expect(passedOn).toHaveBeenCalled(), PATIENTLY);
  expect(fetched).not.toHaveBeenCalled();
});
