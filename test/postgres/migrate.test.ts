import { existsSync } from 'node:fs';
import { expect, test } from 'vitest';
import { copyStore } from '../../src/store/copy/copy.js';
import { openStore } from '../../src/store/open.js';
import { FORMAT } from '../../src/store/schema/format.js';
import { MIGRATIONS, migrate } from '../../src/store/schema/migrations.js';
import { olderStore } from '../store/fixtures.js';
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
      version: FORMAT,
      applied: MIGRATIONS.length,
    });
    expect((await runCli(['migrate', '--db', db])).stdout).toMatch(/is up to date/);
  });

  test('alone adds to an older store, leaves its format, and names the upgrade', async () => {
    const db = await olderStore(await newDb());
    const migrated = await runCli(['migrate', '--db', db, '--json']);
    expect(migrated.json()).toMatchObject({ before: 6, version: 6, applied: MIGRATIONS.length - 6 });
    expect((await runCli(['migrate', '--db', db])).stdout).toMatch(/up to date, at format 6.*perdure upgrade/s);
  });

  test("gives the copy its source's format, whatever the empty target had", async () => {
    const [older, upgraded] = [await olderStore(await newDb()), await newDb()];
    const [made, madeByOlder] = [await newDb(), await olderStore(await newDb())];
    for (const db of [upgraded, made]) await (await openStore(db)).close();
    await copyStore(older, made);
    await copyStore(upgraded, madeByOlder);
    const formats = [older, made, madeByOlder].map(async (db) => (await connectTo(db)).schemaVersion());
    expect(await Promise.all(formats)).toEqual([6, 6, FORMAT]);
    expect(await migrate(await connectTo(made))).toMatchObject({ applied: 0 });
  });

  test('leaves each store its own list of workers', async () => {
    const [from, to] = [sqliteDb(), await newDb()];
    const [source, target] = [await connectTo(from), await connectTo(to)];
    for (const [id, database] of Object.entries({ source, target })) {
      await migrate(database);
      await database.insert('workers', [{ id, agents: '[]', on_demand: 0, alive_until: 4e12 }]);
    }
    await copyStore(from, to);
    expect(await target.all('select id from perdure.workers')).toEqual([{ id: 'target' }]);
  });

  test('refuses a source that a newer release has migrated', async () => {
    const [from, to] = [await newDb(), sqliteDb()];
    await migrate(await connectTo(from), [...MIGRATIONS, () => 'alter table perdure.tenants add column later integer']);
    await expect(copyStore(from, to)).rejects.toMatchObject({ code: 'store_newer' });
    expect(existsSync(to)).toBe(false);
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
