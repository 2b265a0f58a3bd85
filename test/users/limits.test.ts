import { agent, tool, workflow } from 'perdure';
import { createApp } from 'perdure/server';
import { scriptedModel } from 'perdure/testing';
import { expect, onTestFinished, test, vi } from 'vitest';
import { z } from 'zod';
import { authenticate, openShop, shop } from '../support/chat.js';
import { project } from '../support/cli.js';
import { eventsOf, openRuntime } from '../support/runtime.js';
import { openServer, openStream } from '../support/server.js';
import { onEachStore, sqliteDb } from '../support/stores.js';

const hi = { id: 'c1', messages: [{ id: 'm', role: 'user', parts: [{ type: 'text', text: 'Hi' }] }] };

onEachStore('a token', (newDb) => {
  test("is a user on any server, carries the back end's choices, and is refused once it has ended", async () => {
    const db = await newDb();
    const who = tool({
      name: 'who',
      effect: 'read',
      input: z.object({ customer: z.string() }),
      returnDirect: true,
      execute: (_, call) => call.metadata,
    });
    const policy = { scopes: [{ argument: 'customer', equals: { bound: 'customer' } }] };
    const model = scriptedModel([{ tool: 'who', args: { customer: 'c-1' } }]);
    const { as, call, runtime } = await openServer({
      db,
      agents: [agent({ name: 'support', forUsers: true, model, tools: [who], policy })],
    });
    expect((await call('POST', '/v1/tokens', { user: 'ann' })).body.detail).toMatch(/lock you out/);
    const backEnd = (await openRuntime({ db, worker: false })).tenant('acme');
    const { token, expiresAt } = await backEnd.keys.token({
      user: 'ann',
      bind: { customer: 'c-1' },
      metadata: { plan: 'gold' },
    });
    expect((await as(token)('GET', '/v1/me')).body).toEqual({ tenant: 'acme', role: 'user', name: 'ann' });
    expect((await call('GET', '/v1/me')).status).toBe(401);
    expect((await as(token)('POST', '/v1/tokens', { user: 'bob' })).status).toBe(403);
    expect((await as(token.replace(String(expiresAt), String(expiresAt + 1)))('GET', '/v1/me')).status).toBe(401);
    await as(token)('POST', '/v1/chat/support', hi);
    expect((await backEnd.session('c1').state()).output).toEqual({ plan: 'gold' });
    const records = () => runtime.core.store.database.all("select * from perdure.records where kind = 'token'");
    expect(JSON.stringify(await records())).not.toContain(token.slice(-20));

    const brief = await backEnd.keys.token({ user: 'ann', seconds: 0.001 });
    await vi.waitUntil(() => Date.now() > brief.expiresAt + 5);
    const { status, body } = await as(brief.token)('POST', '/v1/chat/support', { ...hi, id: 'c2' });
    expect([status, body.detail, (await backEnd.sessions()).items.length]).toEqual([
      401,
      expect.stringMatching(/expired/),
      1,
    ]);
    await backEnd.keys.token({ user: 'bob' });
    expect(await records()).toHaveLength(2);
  });
});

test('a stream ends, with an error for the page, when its token does', async () => {
  const { runtime, url } = await openServer({ agents: [shop().support] });
  const { token, expiresAt } = await runtime.keys.token({ user: 'ann' });
  await (await runtime.start('support', 'refund', { id: 'c1', user: 'ann' })).settled();
  const stream = await openStream(`${url}/v1/chat/support/c1/stream`, {
    authorization: `Bearer ${token}`,
    'perdure-follow': 'true',
  });
  await stream.read(/data-waiting/);
  const clock = vi.spyOn(Date, 'now').mockReturnValue(expiresAt);
  onTestFinished(() => clock.mockRestore());
  expect(await stream.read()).toMatch(/"type":"error".*Resume/);
});

test("the command line makes a user's key and token, and prints a conversation", async () => {
  const db = sqliteDb();
  const { as, url } = await openServer({ db, agents: [shop().support] });
  const { perdure } = project();
  const [nameless, key, token] = await Promise.all(
    ['create --role user', 'create --role user --name u-17', 'token u-17 --seconds 60'].map((args) =>
      perdure('keys', ...args.split(' '), '--db', db),
    ),
  );
  expect(nameless.stderr).toMatch(/needs a name/);
  await as(key.stdout.trim())('POST', '/v1/chat/support', hi);
  expect((await perdure('messages', 'c1', '--url', url, '--key', token.stdout.trim())).stdout).toBe(
    'user\nHi\n\nassistant\nHeard Hi\n\n',
  );
});

test("another site's page cannot act with a user's cookies, and a user must have a name", async () => {
  const runtime = await openRuntime({ agents: [shop().support] });
  const post = (name, headers) =>
    createApp(runtime, {
      authenticate: () => ({ tenant: 'default', role: 'user', name }),
      cors: ['https://friend.example'],
      log: { level: 'silent' },
    })
      .fetch(
        new Request('https://shop.example/v1/sessions', {
          method: 'POST',
          headers,
          body: '{"agent":"support","input":"Hi"}',
        }),
      )
      .then(({ status }) => status);
  const from = (origin, site) => ({ origin, 'sec-fetch-site': site });
  expect(await post('ann', from('https://evil.example', 'cross-site'))).toBe(403);
  expect(await post('ann', from('https://friend.example', 'cross-site'))).toBe(201);
  expect(await post('ann', from('https://shop.example', 'same-origin'))).toBe(201);
  for (const name of [undefined, '']) expect(await post(name, {})).toBe(400);
});

test("one user's rate and streams run out without another's", async () => {
  const requestsPerMinute = ({ user }) => (user === 'ann' ? 2 : undefined);
  const { as, runtime, url } = await openShop({}, { users: { requestsPerMinute, maxStreams: 1 } });
  const me = async (who) => as(who)('GET', '/v1/me');
  const answers = [
    await me('user:ann'),
    await me('user:ann'),
    await me('user:ann'),
    await me('user:bob'),
    await me('admin:ann'),
  ];
  expect(answers.map(({ status }) => status)).toEqual([200, 200, 429, 200, 200]);
  expect(Number(answers[2].headers.get('retry-after'))).toBeGreaterThan(1);

  const stream = async (user) => {
    await (await runtime.start('support', 'refund', { id: user, user })).settled();
    const headers = { authorization: `Bearer user:${user}`, 'perdure-follow': 'true' };
    return (await openStream(`${url}/v1/chat/support/${user}/stream`, headers)).response.status;
  };
  expect([await stream('bob'), await stream('bob'), await stream('cy')]).toEqual([200, 429, 200]);
  expect((await as('user:bob')('POST', '/v1/chat/support', hi)).status).toBe(429);
  await expect(runtime.session('c1').state()).rejects.toThrow(/no session/);
});

onEachStore("a user's budget", (newDb) => {
  const usage = { inputTokens: 10, outputTokens: 600 };
  const model = { id: scriptedModel(() => ({ text: 'Yes.', usage })), maxOutputTokens: 600 };
  const child = agent({ name: 'child', model });
  const parent = workflow({ name: 'parent', uses: [child], run: (ctx) => ctx.run('ask', child, 'Hi') });

  test('binds each user apart, across sessions and children, and one may have caps of its own', async () => {
    const runtime = await openRuntime({ db: await newDb(), agents: [parent] });
    const earlier = await runtime.start('parent', 1, { user: 'ann' });
    await earlier.settled();
    await runtime.budgets.set('@user', { tokens: 2000, per: 'day' });
    await runtime.budgets.set('@user:bob', { tokens: 100_000 });
    const run = (user, count) =>
      Promise.all(Array.from({ length: count }, async () => (await runtime.start('parent', 1, { user })).settled()));
    const done = async (user) => (await run(user, 5)).filter(({ status }) => status === 'completed').length;
    const [ann, bob, cy, nobody] = await Promise.all(['ann', 'bob', 'cy', undefined].map(done));
    expect([ann, bob, nobody]).toEqual([cy, 5, 5]);
    expect(ann).toBeOneOf([2, 3]);
    expect(await runtime.budgets.get('@user:ann')).toMatchObject({ tokens: 2000, per: 'day', spentTokens: 610 * ann });
    expect(await runtime.budgets.get('@user:bob')).toMatchObject({ tokens: 100_000, per: 'day' });
    expect((await (await earlier.fork({ input: 1 })).settled()).status).toBe('completed');
    await earlier.send(1);
    expect((await earlier.settled()).requests).toMatchObject([{ kind: 'budget', args: { budget: '@user:ann' } }]);

    await runtime.budgets.set('@user', { tokens: 50_000 });
    expect((await earlier.settled()).status).toBe('completed');
    expect(await runtime.budgets.get('@user:new')).toMatchObject({ tokens: 50_000, spentTokens: 0 });
    expect((await runtime.budgets.list()).map(({ tokens }) => tokens)).toEqual([50_000, 50_000, 100_000, 50_000]);
    expect(await runtime.budgets.set('@user:bob', { tokens: null })).toMatchObject({ tokens: 50_000 });
    await run('bob', 1);
    expect(await runtime.budgets.get('@user:bob')).toMatchObject({ tokens: 50_000, spentTokens: 610 * 6 });
  });
});

onEachStore('a process that has no agents', (newDb) => {
  test("starts the workers' agents by name, under their rules, even while no worker is up", async () => {
    const db = await newDb();
    const web = await openServer({ db, agents: [], worker: false }, { authenticate });
    const early = await web.runtime.start('support', 'Early');
    const doubles = workflow({
      name: 'doubles',
      input: z.object({ n: z.number() }),
      run: async (_ctx, { n }) => 2 * n,
    });
    const agents = [shop({ guardrails: [{ redact: ['email'], on: ['input'] }], aliases: ['help'] }).support, doubles];
    const worker = await openRuntime({ db, agents });
    expect((await early.settled()).output).toBe('Heard Early');
    await worker.close();

    await expect(web.runtime.start('suport', 'Hi')).rejects.toThrow(/Did you mean "support"/);
    await expect(web.runtime.start('doubles', { n: 'two' })).rejects.toThrow(/invalid/);
    const ann = web.client({ key: 'user:ann' });
    await expect(ann.start('doubles', { n: 2 })).rejects.toMatchObject({ code: 'forbidden' });
    expect(await ann.agents()).toMatchObject([{ name: 'support' }]);
    const session = await ann.start('help', 'I am ann@example.com');
    expect(
      JSON.stringify(
        await web.runtime.core.store.database.all('select * from perdure.inbox cross join perdure.sessions'),
      ),
    ).not.toContain('ann@');
    await openRuntime({ db, agents });
    expect(await session.settled()).toMatchObject({ agent: 'support', status: 'completed' });
    expect((await web.as('user:ann')('POST', '/v1/chat/support', hi)).text).toContain('Heard Hi');
    expect(await eventsOf(web.runtime.session('c1'), 'turn.ended')).toHaveLength(1);

    const other = await openRuntime({ db, agents: [workflow({ name: 'other', run: async () => 1 })] });
    await expect(other.start('support', 'Hi')).rejects.toMatchObject({ code: 'not_found' });
  });
});

test('an "authenticate" written for 0.1.0 keeps the default of its second parameter', async () => {
  const own = (_request, tenant = 'acme') => ({ tenant, role: 'viewer' });
  const { call } = await openServer({}, { authenticate: own });
  expect((await call('GET', '/v1/me')).body).toMatchObject({ tenant: 'acme' });
});
