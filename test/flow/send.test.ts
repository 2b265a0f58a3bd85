import { workflow } from 'perdure';
import { createClient } from 'perdure/client';
import { expect, test } from 'vitest';
import { project } from '../support/cli.js';
import { eventsOf, openRuntime } from '../support/runtime.js';
import { echo, openServer } from '../support/server.js';
import { onEachStore, sqliteDb } from '../support/stores.js';

const inputsOf = async (session) => {
  await session.settled();
  return (await eventsOf(session, 'turn.started')).map(({ data }) => data.input);
};
const conflict = (pattern: RegExp) => ({ code: 'conflict', message: expect.stringMatching(pattern) });
const waits = workflow({ name: 'waits', run: (ctx) => ctx.receive('go') });

onEachStore('runtime.send', (newDb) => {
  test('gives one session, one cap and one turn for each id, however runtimes race', async () => {
    const db = await newDb();
    const fleet = [await openRuntime({ db, agents: [echo] }), await openRuntime({ db, agents: [echo] })];
    const races = { same: ['a', 'a', 'a'], mixed: ['a', 'b', 'a', 'c'] };
    const budget = { tokens: 100 };
    await Promise.all([
      ...Object.entries(races).flatMap(([session, ids]) =>
        ids.flatMap((id) => fleet.map((runtime) => runtime.send(echo, session, id, { id, budget }))),
      ),
      // Equal text does not make two messages one.
      ...fleet.map((runtime, at) => runtime.send('echo', 'twins', 'Hi', { id: `m${at}` })),
      ...fleet.map((runtime) => runtime.send('echo', 'nameless', 'Hi')),
    ]);
    const inputs = ['same', 'mixed', 'twins', 'nameless'].map((id) => inputsOf(fleet[0].session(id)));
    expect((await Promise.all(inputs)).map((each) => each.sort().join())).toEqual(['a', 'a,b,c', 'Hi,Hi', 'Hi,Hi']);
    expect((await fleet[0].sessions()).items).toHaveLength(4);
    expect(await fleet[0].core.budgets.list('default')).toHaveLength(2);
  });

  test('ignores a redelivery after the turn has ended, whichever way the session began', async () => {
    const runtime = await openRuntime({ db: await newDb(), agents: [echo] });
    await runtime.start('echo', 'started', { id: 'plain' });
    for (const id of ['sent', 'plain']) {
      for (const message of ['start', 'next', 'start', 'next'])
        await (await runtime.send('echo', id, message, { id: message })).settled();
      await runtime.send('echo', id, 'with another timestamp', { id: 'start' });
      await runtime.session(id).send('through the handle', { id: 'start' });
    }
    expect(await inputsOf(runtime.session('sent'))).toEqual(['start', 'next']);
    expect(await inputsOf(runtime.session('plain'))).toEqual(['started', 'start', 'next']);
  });

  test('lets only one of two agents or users that race for an id have it', async () => {
    const runtime = await openRuntime({ db: await newDb(), agents: [echo, waits] });
    const races = [
      ['echo', 'waits'].map((agent) => runtime.send(agent, 'agents', 1)),
      ['ann', 'bob'].map((user) => runtime.send('echo', 'users', 1, { user })),
    ];
    for (const results of await Promise.all(races.map((race) => Promise.allSettled(race))))
      expect(results.flatMap(({ reason }) => reason?.code ?? [])).toEqual(['conflict']);
    expect(await inputsOf(runtime.session('users'))).toEqual([1]);
  });
});

test("it refuses another agent's session, but knows an agent by its earlier names", async () => {
  const db = sqliteDb();
  const before = await openRuntime({ db, agents: [echo, waits] });
  await (await before.send('echo', 's', 1)).settled();
  await expect(before.send('waits', 's', 0)).rejects.toMatchObject(conflict(/"s" belongs to "echo", not to "waits"/));
  await before.close();
  const renamed = workflow({ name: 'repeat', aliases: ['echo'], run: async (_ctx, input) => input });
  const after = await openRuntime({ db, agents: [renamed] });
  const webTier = await openRuntime({ db, worker: false });
  await after.send('repeat', 's', 2);
  await after.send('echo', 's', 3);
  await webTier.send('repeat', 's', 4);
  await after.send('repeat', 'new', 1);
  await webTier.send('echo', 'new', 2);
  expect([await inputsOf(after.session('s')), await inputsOf(after.session('new'))]).toEqual([
    [1, 2, 3, 4],
    [1, 2],
  ]);
});

test("start options count only at the start, and a message never enters another user's session", async () => {
  const runtime = await openRuntime({ agents: [echo] });
  const first = { user: 'ann', metadata: { plan: 'gold' }, concurrencyKey: 'k', priority: 3 };
  const session = await runtime.send('echo', 's', 1, { ...first, by: 'hook' });
  await runtime.send('echo', 's', 2, { user: 'ann', metadata: { plan: 'free' }, concurrencyKey: 'j', priority: 1 });
  await runtime.send('echo', 's', 3);
  await runtime.send('echo', 'no-ones', 1);
  for (const id of ['s', 'no-ones'])
    await expect(runtime.send('echo', id, 0, { user: 'bob' })).rejects.toMatchObject(conflict(/user "bob"/));
  expect([await inputsOf(session), await session.state()]).toMatchObject([[1, 2, 3], first]);
  expect((await eventsOf(session))[0].data.by).toBe('hook');
});

test('its mode applies to a turn under way, and a redelivery is neither refused nor interrupts', async () => {
  const runtime = await openRuntime({ agents: [waits] });
  const send = async (id: string, mode) => (await runtime.send('waits', 's', id, { id, mode })).settled();
  await send('a', 'reject');
  await send('a', 'reject');
  await expect(send('b', 'reject')).rejects.toMatchObject({ code: 'busy' });
  for (const id of ['c', 'c', 'a']) await send(id, 'interrupt');
  expect(await inputsOf(runtime.session('s'))).toEqual(['a', 'c']);
});

test('it starts the session afresh if that is removed under it', async () => {
  const runtime = await openRuntime({ agents: [echo] });
  await (await runtime.send('echo', 's', 1)).settled();
  const { store } = runtime.core;
  const deliver = store.deliver.bind(store);
  store.deliver = async (...args) => {
    await runtime.remove('s');
    return deliver(...args);
  };
  expect(await inputsOf(await runtime.send('echo', 's', 2))).toEqual([2]);
});

test('the client runs a message once although its response was lost, and HTTP tells a start from a send', async () => {
  const { url, call, runtime } = await openServer();
  let lost = 0;
  const losing = async (...request: Parameters<typeof fetch>) => {
    const response = await fetch(...request);
    if (lost++ % 2 === 0) throw new TypeError('fetch failed');
    return response;
  };
  const client = createClient({ url, fetch: losing });
  for (const input of [1, 2]) expect((await client.send('echo', 'a/b', input)).id).toBe('a/b');
  expect([lost, await inputsOf(runtime.session('a/b'))]).toEqual([4, [1, 2]]);

  const post = async (more) => {
    const { status, body } = await call('POST', '/v1/messages', { agent: 'echo', sessionId: 's', input: 1, ...more });
    return [status, body.code ?? body.id];
  };
  expect([await post({ id: 'a' }), await post({ id: 'a' }), await post({ id: 'b' })]).toEqual([
    [201, 's'],
    [200, 's'],
    [200, 's'],
  ]);
  for (const wrong of [{ sessionId: '' }, { sessionId: undefined }, { id: '' }, { at: 1 }, { concurrencyKey: '' }])
    expect(await post(wrong)).toEqual([400, 'invalid_input']);
});

test('a full inbox gives 429, so that the sender of a webhook tries again', async () => {
  const { call } = await openServer({ worker: false, limits: { unread: 1 } });
  const post = async (id) =>
    (await call('POST', '/v1/messages', { agent: 'echo', sessionId: 's', input: 1, id })).status;
  expect([await post('a'), await post('b'), await post('a')]).toEqual([201, 429, 200]);
});

test('perdure send --agent starts or continues a session, from several processes at once', async () => {
  const db = sqliteDb();
  const { runtime, url } = await openServer({ db });
  const { perdure } = project();
  const flags = ['--id', 'm1', '--user', 'ann', '--meta', 'a=b', '--concurrency-key', 'k', '--priority', '-5'];
  const [local, remote, agentless] = await Promise.all([
    perdure('send', 's', 'Hi', ...flags, '--agent', 'echo', '--db', db),
    perdure('send', 's', 'Hi', ...flags, '--agent', 'echo', '--url', url, '--json'),
    perdure('send', 's', 'Hi', ...flags, '--db', db),
  ]);
  expect(local.stdout, local.stderr).toBe('The message is in the inbox of s.\n');
  expect(remote.json()).toMatchObject({ user: 'ann', metadata: { a: 'b' }, concurrencyKey: 'k', priority: -5 });
  expect([agentless.status, agentless.stderr]).toEqual([2, expect.stringMatching(/--user .*needs --agent/)]);
  expect(await inputsOf(runtime.session('s'))).toEqual(['Hi']);
});
