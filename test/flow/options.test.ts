import { workflow } from 'perdure';
import { expect, test } from 'vitest';
import { digest } from '../../src/kernel/ids.js';
import { upgradeStore } from '../../src/store/schema/upgrade.js';
import { olderStore } from '../store/fixtures.js';
import { project } from '../support/cli.js';
import { openRuntime } from '../support/runtime.js';
import { echo, openServer } from '../support/server.js';
import { onEachStore, sqliteDb } from '../support/stores.js';

const ECHO_FILE = "import { workflow } from 'perdure'; export default workflow({ name: 'echo', run: async () => 1 });";

test('the library and the client refuse a bad key or priority, and store nothing', async () => {
  const { runtime, client } = await openServer();
  const wrong = [
    ...['', ' ', 'a\0b', 7, null].map((concurrencyKey) => [{ concurrencyKey }, 'invalid_input', /concurrency ?key/i]),
    [{ concurrencyKey: 'k'.repeat(201) }, 'limit_exceeded', /concurrency key has 201 characters/],
    ...[1001, -1001, 0.5, '1', Number.NaN].map((priority) => [{ priority }, 'invalid_input', /"priority"/]),
  ];
  for (const tenant of [runtime, client()])
    for (const [options, code, message] of wrong)
      await expect(tenant.start('echo', 1, options)).rejects.toMatchObject({
        code,
        message: expect.stringMatching(message),
      });
  expect((await runtime.sessions()).items).toEqual([]);
});

test('both are part of what makes a repeated start the same request', async () => {
  const runtime = await openRuntime({ agents: [echo] });
  const first = { id: 's', concurrencyKey: 'k', priority: 1000 };
  for (const _ of [1, 2]) await runtime.start('echo', 1, first);
  for (const other of [{ concurrencyKey: 'j' }, { concurrencyKey: undefined }, { priority: -1000 }, { priority: 0 }])
    await expect(runtime.start('echo', 1, { ...first, ...other })).rejects.toMatchObject({ code: 'conflict' });

  // A start that 0.1.0 stored must still be recognised when it is repeated.
  for (const priority of [undefined, 0]) await runtime.start('echo', 1, { id: 'plain', priority });
  const { settings } = await runtime.core.store.find('default', 'plain');
  expect(settings).toEqual({ inherited: {}, own: { request: digest('echo', '{"input":1}') } });
});

test('the state shows each only when it is set, and a fork keeps only the priority', async () => {
  const runtime = await openRuntime({ agents: [echo] });
  const shown = async (session) =>
    Object.entries(await session.settled()).filter(([name]) => ['concurrencyKey', 'priority'].includes(name));
  const session = await runtime.start('echo', 1, { concurrencyKey: 'k', priority: -2 });
  expect(await shown(session)).toEqual([
    ['concurrencyKey', 'k'],
    ['priority', -2],
  ]);
  expect(await shown(await session.fork())).toEqual([['priority', -2]]);
  expect(await shown(await runtime.start('echo', 1))).toEqual([]);
});

onEachStore('a store that 0.1.0 can still open', (newDb) => {
  test('takes a priority and runtime.send, but a concurrency key only after the upgrade', async () => {
    const runtime = await openRuntime({ db: await olderStore(await newDb()), agents: [echo] });
    const keyed = { concurrencyKey: 'k', budget: { tokens: 1 } };
    for (const start of [() => runtime.start('echo', 1, keyed), () => runtime.send('echo', 'k', 1, keyed)])
      await expect(start()).rejects.toThrow(/^A concurrency key needs .*perdure upgrade/);
    expect([(await runtime.sessions()).items, await runtime.core.budgets.list('default')]).toEqual([[], []]);
    expect((await (await runtime.send('echo', 's', 1, { priority: 1 })).settled()).output).toBe(1);
    await upgradeStore(runtime.core.store.database);
    expect((await (await runtime.start('echo', 2, keyed)).settled()).output).toBe(2);
  });
});

test('perdure start and run take both, run says when it waits for its key, and show prints them', async () => {
  const [db, older] = [sqliteDb(), await olderStore(sqliteDb())];
  const holds = workflow({ name: 'holds', run: (ctx) => ctx.receive('go') });
  const { url, runtime } = await openServer({ db, agents: [echo, holds] });
  const holder = await runtime.start('holds', 1, { concurrencyKey: 'k' });
  const { perdure, start } = project({ 'agent.mjs': ECHO_FILE });
  const flags = ['--concurrency-key', 'k', '--priority', '-5', '--json'];
  const running = start('run', 'agent.mjs', 'Hi', '--session', 's', '--db', db, ...flags);
  await running.shown(/s waits for its concurrency key "k"/);
  expect((await perdure('show', 's', '--db', db)).stdout).toContain(`key, which session "${holder.id}" has`);
  await holder.signal('go');
  const [ran, started, shown, refused, changed] = await Promise.all([
    running.done,
    perdure('start', 'echo', 'Hi', '--url', url, ...flags),
    perdure('show', 's', '--db', db),
    perdure('run', 'agent.mjs', 'Hi', '--db', older, ...flags),
    perdure('run', 'agent.mjs', 'Hi', '--session', 's', '--db', db, '--concurrency-key', 'j'),
  ]);
  expect([started.json(), ran.json()]).toMatchObject(Array(2).fill({ concurrencyKey: 'k', priority: -5 }));
  expect(shown.stdout).toMatch(/Concurrency key +k\nPriority +-5\n/);
  expect(refused.stdout + refused.stderr).toContain('perdure upgrade');
  expect(changed.stderr).toContain('was not started with --concurrency-key j');
});
