import { once } from 'node:events';
import { createServer, get } from 'node:http';
import type { AddressInfo } from 'node:net';
import fc from 'fast-check';
import { exportJWK, generateKeyPair, SignJWT, UnsecuredJWT } from 'jose';
import { agent, tool } from 'perdure';
import { createApp, serve } from 'perdure/server';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { z } from 'zod';
import { isLoopback } from '../../src/server/local.js';
import { readTenantLimits, setTenantLimits } from '../../src/store/tenant-limits.js';
import { MOCK_KEY, mockProvider } from '../support/provider.js';
import { eventsOf, openRuntime } from '../support/runtime.js';
import { billing, echo, openServer, openStream } from '../support/server.js';
import { onEachStore } from '../support/stores.js';

const silent = { level: 'silent' } as const;

describe('without keys', () => {
  test('the server will not listen beyond loopback', async () => {
    await expect(serve(await openRuntime(), { host: '0.0.0.0', port: 0 })).rejects.toThrow(/perdure keys create/);
  });

  test("a foreign Host, Origin or sender is refused, and the server's own origin is not", async () => {
    const { url } = await openServer();
    const statusWith = async (headers: Record<string, string>) =>
      (await once(get(`${url}/v1/sessions`, { headers }), 'response'))[0].resume().statusCode;
    for (const headers of [
      { host: 'page.example' },
      { host: '127.0.0.1.page.example', origin: 'http://127.0.0.1.page.example' },
      { origin: 'https://page.example' },
      { origin: 'http://127.0.0.1:1' },
      { origin: 'null' },
      { 'x-forwarded-for': '192.0.2.1' },
    ])
      expect(await statusWith(headers), JSON.stringify(headers)).toBe(403);
    for (const headers of [{}, { origin: url }, { host: 'localhost:1' }, { host: '[::1]:1' }])
      expect(await statusWith(headers)).toBe(200);
  });

  test('no name that only looks like loopback passes for it', () => {
    const property = fc.property(
      fc.constantFrom('localhost', '127.0.0.1', '::1'),
      fc.domain(),
      fc.ipV4(),
      (own, name, ip) => {
        expect([own, `${own}.${name}`, `${name}@${own}`].map(isLoopback)).toEqual([true, false, false]);
        expect(isLoopback(ip)).toBe(ip.startsWith('127.'));
      },
    );
    fc.assert(property, { seed: 1 });
  });

  test('only a listed origin passes CORS', async () => {
    const origin = 'https://app.example';
    const { call, newKey } = await openServer({}, { cors: [origin] });
    const allowed = async (method: string, from: string) =>
      (await call(method, '/v1/sessions', undefined, { origin: from })).headers.get('access-control-allow-origin');
    expect([await allowed('OPTIONS', origin), await allowed('GET', origin)]).toEqual([origin, origin]);
    await newKey('viewer');
    expect([await allowed('GET', origin), await allowed('GET', 'https://page.example')]).toEqual([origin, null]);
  });
});

onEachStore('keys and limits', (newDb) => {
  test('the first key closes a running server and its streams, and revoking the last does not reopen it', async () => {
    const db = await newDb();
    const { call, newKey, keys, url, runtime } = await openServer({ db });
    await runtime.start('echo', 1, { id: 's1' });
    const anonymous = await openStream(`${url}/v1/sessions/s1/events`);
    expect(anonymous.response.status).toBe(200);
    const viewer = await newKey('viewer');
    expect((await call('GET', '/v1/sessions')).status).toBe(401);
    await anonymous.read();

    const stream = await openStream(`${url}/v1/sessions/s1/events`, { authorization: `Bearer ${viewer.key}` });
    await stream.read(/turn.ended/);
    await keys.revoke(viewer.id);
    expect((await viewer.call('GET', '/v1/sessions')).body.detail).toMatch(/revoked/);
    await stream.read();
    expect((await (await openServer({ db })).call('GET', '/v1/sessions')).status).toBe(401);
    expect(JSON.stringify(await runtime.core.store.database.all('select * from perdure.records'))).not.toContain(
      viewer.key,
    );
  });

  test("a tenant's limits bind it alone", async () => {
    const { newKey, runtime, url } = await openServer({ db: await newDb() });
    const { database } = runtime.core.store;
    await setTenantLimits(database, 'slow', { requestsPerSecond: 0.01, maxRunning: 2 });
    await setTenantLimits(database, 'narrow', { maxStreams: 1 });
    const [slow, narrow] = [await newKey('viewer', 'slow'), await newKey('viewer', 'narrow')];
    expect((await slow.call('GET', '/v1/me')).status).toBe(200);
    const refused = await slow.call('GET', '/v1/me');
    expect(refused.body).toMatchObject({ status: 429, code: 'rate_limited' });
    expect(Number(refused.headers.get('retry-after'))).toBeGreaterThan(50);

    await runtime.tenant('narrow').start('echo', 1, { id: 's1' });
    const open = () => openStream(`${url}/v1/sessions/s1/events`, { authorization: `Bearer ${narrow.key}` });
    const first = await open();
    expect([first.response.status, (await open()).response.status]).toEqual([200, 429]);
    await first.close();
    await vi.waitFor(async () => expect((await open()).response.status).toBe(200), 20_000);

    await setTenantLimits(database, 'slow', { requestsPerSecond: null });
    expect(await readTenantLimits(database, 'slow')).toEqual({
      maxRunning: 2,
      requestsPerSecond: null,
      maxStreams: null,
    });
  });
});

test("the log records the key's name, not the name that the body claims", async () => {
  const { client, newKey } = await openServer({ agents: [billing().support] });
  const open = await client().start('support', 'Hello', { by: 'local-user' });
  await open.settled();
  expect((await eventsOf(open, 'turn.started'))[0].data.by).toBe('local-user');

  const session = await client(await newKey('operator', 'default', 'desk')).start('support', 'charge', { by: 'boss' });
  await session.answer((await session.settled()).requests[0].id, { decision: 'approve', by: 'boss' });
  await session.send('charge', { by: 'boss' });
  await session.settled();
  await session.cancel({ by: 'boss' });
  await session.settled();
  expect((await eventsOf(session)).flatMap(({ data }) => data.by ?? [])).toEqual(['desk', 'desk', 'desk', 'desk']);
});

describe('JWTs', () => {
  async function issuer() {
    const { publicKey, privateKey } = await generateKeyPair('ES256');
    const jwks = JSON.stringify({ keys: [await exportJWK(publicKey)] });
    const server = createServer(({ url }, response) => response.writeHead(url === '/jwks' ? 200 : 500).end(jwks));
    await once(server.listen(0, '127.0.0.1'), 'listening');
    onTestFinished(() => void server.close());
    const jwksUrl = `http://127.0.0.1:${(server.address() as AddressInfo).port}/jwks`;
    const now = Math.floor(Date.now() / 1000);
    const claims = {
      iss: 'idp',
      aud: 'perdure',
      sub: 'user-1',
      exp: now + 600,
      org: { id: 'acme' },
      role: ['x', 'operator'],
    };
    const sign = (changes = {}, key = privateKey) =>
      new SignJWT({ ...claims, ...changes }).setProtectedHeader({ alg: 'ES256' }).sign(key);
    return { sign, claims, now, jwt: { jwksUrl, issuer: 'idp', audience: 'perdure', tenantClaim: 'org.id' } };
  }

  test('a token gives its tenant, role and subject, and any flaw in it is refused', async () => {
    const { sign, jwt, claims, now } = await issuer();
    const { as } = await openServer({}, { jwt });
    const me = async (token?: string | Promise<string>) => as(await token)('GET', '/v1/me');
    expect((await me(sign())).body).toEqual({ tenant: 'acme', role: 'operator', name: 'user-1' });
    const flaws = [{ iss: 'x' }, { aud: 'x' }, { exp: now - 60 }, { exp: undefined }, { sub: undefined }, { org: 1 }];
    for (const flaw of flaws) expect((await me(sign(flaw))).status, JSON.stringify(flaw)).toBe(401);
    const forged = sign({}, (await generateKeyPair('ES256')).privateKey);
    for (const token of [undefined, 'a.b.c', forged, new UnsecuredJWT(claims).encode()])
      expect((await me(token)).status).toBe(401);
    expect((await me(sign({ role: 'guest' }))).status).toBe(403);
  });

  test('the role user counts only once it is turned on', async () => {
    const { sign, jwt } = await issuer();
    const me = async (users?: boolean) =>
      (await openServer({}, { jwt: { ...jwt, users } })).as(await sign({ role: 'user' }))('GET', '/v1/me');
    expect(await me()).toMatchObject({ status: 403, body: { detail: expect.stringContaining('not turned on') } });
    expect((await me(true)).body).toEqual({ tenant: 'acme', role: 'user', name: 'user-1' });
  });

  test('a stream ends when its token expires', async () => {
    const { sign, jwt, now } = await issuer();
    const { url, runtime } = await openServer({}, { jwt });
    await runtime.tenant('acme').start('echo', 1, { id: 's1' });
    const stream = await openStream(`${url}/v1/sessions/s1/events`, { authorization: `Bearer ${await sign()}` });
    await stream.read(/turn.ended/);
    const clock = vi.spyOn(Date, 'now').mockReturnValue((now + 700) * 1000);
    onTestFinished(() => clock.mockRestore());
    expect(await stream.read()).toMatch(/turn.ended/);
  });

  test('an issuer that is away gives 503, and half a configuration is refused', async () => {
    const { sign, jwt } = await issuer();
    const { as, runtime } = await openServer({}, { jwt: { ...jwt, jwksUrl: `${jwt.jwksUrl}-broken` } });
    expect((await as(await sign())('GET', '/v1/me')).status).toBe(503);
    expect(() => createApp(runtime, { jwt: { ...jwt, audience: '' } })).toThrow(/audience/);
  });
});

test("the app mounts under a base path, with or without the host's own sign-in", async () => {
  const runtime = await openRuntime({ agents: [echo] });
  const open = createApp(runtime, { basePath: '/agents/', log: silent });
  const me = (headers = {}) => new Request('http://localhost/agents/v1/me', { headers });
  expect((await open.fetch(me())).status).toBe(200);
  expect((await open.fetch(me(), { peer: '192.0.2.1' })).status).toBe(403);
  expect((await open.fetch(new Request('http://localhost/v1/me'))).status).toBe(404);

  const user = { tenant: 'acme', role: 'viewer', name: 'user-1' } as const;
  const authenticate = ({ headers }: Request) => (headers.has('x-user') ? user : undefined);
  const signedIn = createApp(runtime, { basePath: '/agents', authenticate, log: silent });
  expect((await signedIn.fetch(me())).status).toBe(401);
  expect(await (await signedIn.fetch(me({ 'x-user': '1' }))).json()).toEqual(user);
});

test('provider keys and declared secrets reach no log, error or response', async () => {
  const secret = 'declared-"secret"-value';
  const provider = await mockProvider([
    { calls: [{ tool: 'leak' }] },
    { error: { status: 401, message: `Bad key ${MOCK_KEY}` } },
  ]);
  const leak = tool({ name: 'leak', description: 'Leaks.', input: z.object({}), execute: () => `It is ${secret}` });
  const agents = [agent({ name: 'leaky', model: provider.model(), tools: [leak] })];
  const { client, newKey, logLines, runtime } = await openServer({ agents, secrets: [secret] });
  const { key, call } = await newKey('admin');
  const state = await (await client({ key }).start('leaky', `Mine is ${secret}`, { id: 's1' })).settled();
  expect(state.status).toBe('failed');

  const responses = [
    await call('GET', '/v1/sessions/s1/events'),
    await call('GET', '/v1/sessions/s1/steps'),
    await call('GET', `/v1/sessions/${encodeURIComponent(secret)}`),
    await call('POST', '/v1/sessions', { agent: MOCK_KEY, input: 1 }),
    await call('POST', '/v1/sessions/s1/forks', { effects: 'ask', id: `${secret}\n` }),
  ];
  vi.spyOn(runtime.core.catalog, 'sessions').mockRejectedValue(new Error(`A driver quoted ${secret}`));
  responses.push(await call('GET', '/v1/sessions'));
  for (const { text } of responses.slice(0, 5)) expect(text).toContain('[redacted]');
  expect(responses[5].body).toMatchObject({ status: 500, code: 'internal' });
  expect(logLines.map((line) => JSON.parse(line)).at(-1)).toMatchObject({
    level: 'error',
    requestId: responses[5].headers.get('x-request-id'),
    err: { message: 'A driver quoted [redacted]' },
  });
  const all = JSON.stringify(state) + responses.map(({ text }) => text).join() + logLines.join();
  for (const hidden of ['declared-', MOCK_KEY, key]) expect(all).not.toContain(hidden);
});
