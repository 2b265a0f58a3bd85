import { existsSync } from 'node:fs';
import { expect, test } from 'vitest';
import { copyStore } from '../../src/store/copy.js';
import { MIGRATIONS } from '../../src/store/migrations.js';
import { openStore } from '../../src/store/open.js';
import { runCli } from '../support/cli.js';
import { connectTo, needPostgres, postgresDb } from '../support/postgres.js';
import { PASSWORD, query } from '../support/postgres-server.js';
import { eventsOf, latch, openRuntime } from '../support/runtime.js';
import { onEachStore, sqliteDb } from '../support/stores.js';
import { clerk } from './agents.js';

const agents = [clerk(() => 'filed\0😀', { approval: true })];

/** Fills `db` with sessions that wait for approval, and gives the log of the first. */
async function fill(db: string, sessions = 1) {
  const runtime = await openRuntime({ db, agents });
  await runtime.budgets.set('team', { tokens: 1e9 });
  const start = async (_, index) =>
    (await runtime.start('clerk', 'Go\0', { id: `s${index}`, budget: 'team' })).settled();
  await Promise.all(Array.from({ length: sessions }, start));
  const events = await eventsOf(runtime.session('s0'));
  await runtime.close();
  return events;
}

test('a store moves to PostgreSQL and back, and its waiting sessions finish in each', async (context) => {
  needPostgres(context);
  const [first, second, third] = [sqliteDb(), await postgresDb(), sqliteDb()];
  const events = await fill(first, 60);
  for (const [from, to, id] of [
    [first, second, 's1'],
    [second, third, 's2'],
  ]) {
    const moved = await runCli(['migrate', '--from', from, '--to', to, '--json']);
    expect(moved.json().rows).toMatchObject({ sessions: 60, requests: 60, budgets: 1 });
    expect(moved.stdout).not.toContain(PASSWORD);
    const runtime = await openRuntime({ db: to, agents });
    expect(await eventsOf(runtime.session('s0'))).toEqual(events);
    const session = runtime.session(id);
    await session.answer((await session.state()).requests[0].id, { decision: 'approve' });
    expect(await session.settled()).toMatchObject({ status: 'completed', output: 'filed\0😀' });
    await runtime.close();
  }
});

test('a copy that reads back differently leaves the target empty', async (context) => {
  needPostgres(context);
  const [from, to] = [sqliteDb(), await postgresDb()];
  await fill(from);
  await (await openStore(to)).close();
  await query(
    to,
    `create function spoil() returns trigger language plpgsql as 'begin new.seq = 0; return new; end';
     create trigger spoil before insert on perdure.sessions for each row execute function spoil()`,
  );
  await expect(copyStore(from, to)).rejects.toThrow(/"sessions" read back differently/);
  expect(await query(to, 'select * from perdure.events')).toEqual([]);
});

onEachStore('migrate', (newDb) => {
  test('alone makes a store, and then finds it up to date', async () => {
    const db = await newDb();
    expect((await runCli(['migrate', '--db', db, '--json'])).json()).toMatchObject({
      before: 0,
      version: MIGRATIONS.length,
    });
    expect((await runCli(['migrate', '--db', db])).stdout).toMatch(/is up to date/);
  });

  test('copies tables that it has never heard of, bytes included', async () => {
    const [from, to] = [sqliteDb(), await newDb()];
    await fill(from);
    await (await openStore(to)).close();
    const [source, target] = [await connectTo(from), await connectTo(to)];
    await source.script('create table perdure.later (n integer, data blob)');
    await source.insert(
      'later',
      Array.from({ length: 100 }, (_, n) => ({ n, data: new Uint8Array([0, n]) })),
    );
    await expect(copyStore(from, to)).rejects.toThrow(/table "later" that is not Perdure's/);
    await target.script(`create table perdure.later (n integer, data ${target.dialect.bytes})`);
    expect((await copyStore(from, to)).rows.later).toBe(100);
    expect([...(await target.all('select data from perdure.later where n = 99'))[0].data]).toEqual([0, 99]);
  });

  test('refuses a target that is not empty', async () => {
    const [from, to] = [sqliteDb(), await newDb()];
    await Promise.all([fill(from), fill(to)]);
    await expect(copyStore(from, to)).rejects.toThrow(/is not empty/);
  });

  test('refuses a source in which a session is running', async () => {
    const [from, to, called] = [await newDb(), sqliteDb(), latch()];
    const runtime = await openRuntime({ db: from, agents: [clerk(() => new Promise(() => called.open()))] });
    await runtime.start('clerk', 'Go');
    await called.opened;
    await expect(copyStore(from, to)).rejects.toMatchObject({ code: 'busy' });
    expect(existsSync(to)).toBe(false);
  });
});

test('migrate refuses half a pair of stores, and a source that is not there', async () => {
  const [from, to] = [sqliteDb(), sqliteDb()];
  expect(await runCli(['migrate', '--to', to])).toMatchObject({
    status: 2,
    stderr: expect.stringMatching(/give both/),
  });
  expect((await runCli(['migrate', '--from', from, '--to', to])).stderr).toMatch(/There is no store at/);
  expect([from, to].filter(existsSync)).toEqual([]);
});
