import { beforeEach, expect, onTestFinished, test, vi } from 'vitest';
import type { Hint } from '../../src/kernel/store.js';
import { connect, running, textsOf } from '../store/fixtures.js';
import { startProcess } from '../support/cli.js';
import { need } from '../support/needs.js';
import { connectTo, needPostgres, ownPostgres, postgresDb } from '../support/postgres.js';
import { throughPgBouncer, throughRelay } from '../support/postgres-proxy.js';
import { findProgram, query } from '../support/postgres-server.js';
import { eventOf, eventsOf, latch, openRuntime } from '../support/runtime.js';
import { clerk } from './agents.js';

const PATIENTLY = { timeout: 30_000, interval: 20 };
const BUMP = 'update perdure.counters set n = n + 1 where name = ? returning n';

beforeEach((context) => needPostgres(context));

async function countersDb() {
  const db = await postgresDb();
  const table = 'create table perdure.counters (name text primary key, n integer)';
  await query(db, `create schema perdure; ${table}; insert into perdure.counters values ('a', 0), ('b', 0)`);
  return db;
}

test("every write waits for the disk, whatever the database's default", async () => {
  const db = await countersDb();
  await query(db, `alter database ${new URL(db).pathname.slice(1)} set synchronous_commit = off`);
  const database = await connectTo(db);
  const setting = "current_setting('synchronous_commit') as setting";
  expect(await database.all(`select ${setting}`)).toEqual([{ setting: 'off' }]);
  expect(await database.all(`delete from perdure.counters where name = 'a' returning ${setting}`)).toEqual([
    { setting: 'on' },
  ]);
});

test('a write finds a hundred rows by their index, even in a small table', async () => {
  const db = await postgresDb();
  const rows = "select md5(n::text), repeat('x', 1000) from generate_series(1, 600) n";
  await query(db, `create table results (key text primary key, result text); insert into results ${rows}`);
  const keys = Array.from({ length: 100 }, (_, n) => `key ${n}`);
  const update = "update results set result = '' from unnest(?::text[]) given (key) where results.key = given.key";
  expect(JSON.stringify(await (await connectTo(db)).all(`explain ${update}`, [keys]))).toContain('results_pkey');
});

test.for(['directly', 'through PgBouncer'])(
  "a commit of events alone, %s, ignores the database's defaults and waits for a locked row",
  async (way, context) => {
    const db = await postgresDb();
    for (const setting of ['synchronous_commit = off', "default_transaction_isolation = 'serializable'"])
      await query(db, `alter database ${new URL(db).pathname.slice(1)} set ${setting}`);
    const pgbouncer = findProgram('pgbouncer');
    if (way !== 'directly') need(context, pgbouncer, 'PgBouncer is not installed: apt install pgbouncer');
    const store = await connect(way === 'directly' ? db : await throughPgBouncer(pgbouncer, db));
    const { session, commit } = await running(store);
    await query(
      db,
      `create function perdure.durable() returns trigger language plpgsql as $$ begin
       assert current_setting('synchronous_commit') = 'on' and current_setting('lock_timeout') <> '0';
       assert current_setting('transaction_isolation') = 'read committed';
       return null;
     end $$;
     create constraint trigger durable after insert on perdure.events initially deferred
       for each row execute function perdure.durable()`,
    );
    const batches = vi.spyOn(store.database, 'transaction');
    await commit(['quick']);
    expect(batches).not.toHaveBeenCalled();

    let waiting: Promise<unknown> | undefined;
    await (await connectTo(db)).transaction(async (sql) => {
      await sql.all('select uid from perdure.sessions for update');
      waiting = commit(['late']);
      await vi.waitFor(() => expect(batches).toHaveBeenCalled(), PATIENTLY);
    });
    await waiting;
    expect(await textsOf(store, session)).toEqual(['quick', 'late']);
  },
);

test('a prepared statement outlives a migration that adds a column', async () => {
  const db = await countersDb();
  const database = await connectTo(db);
  const read = () => database.all('select * from perdure.counters where name = ?', ['a']);
  await read();
  expect(
    await database.all("select name from pg_prepared_statements where statement like '%counters where%'"),
  ).toHaveLength(1);
  await query(db, 'alter table perdure.counters add column added integer');
  expect(await read()).toEqual([{ name: 'a', n: 0, added: null }]);
});

test('a plan made for a small table is not kept once the table is large', async () => {
  const db = await countersDb();
  await query(db, 'alter table perdure.counters set (autovacuum_enabled = off); analyze perdure.counters');
  const database = await connectTo(db);
  const planAfter = async (lookups: number) => {
    for (let done = 0; done < lookups; done++)
      await database.transaction((sql) => sql.all('select n from perdure.counters where name = ?', ['a']));
    return JSON.stringify(await database.all("explain execute perdure_0('a')"));
  };
  expect(await planAfter(10)).toMatch(/Seq Scan/);
  await query(db, 'insert into perdure.counters select n, n from generate_series(1, 5000) n');
  expect(await planAfter(10)).toMatch(/Seq Scan/);
  expect(await planAfter(256)).toMatch(/Index Scan/);
});

test('the victim of a deadlock is run again', async () => {
  const database = await connectTo(await countersDb());
  const holding = { a: latch(), b: latch() };
  let runs = 0;
  const bumpBoth = (first: 'a' | 'b', second: 'a' | 'b') =>
    database.transaction(async (sql) => {
      runs += 1;
      await sql.all(BUMP, [first]);
      holding[first].open();
      await holding[second].opened;
      await sql.all(BUMP, [second]);
    });
  await Promise.all([bumpBoth('a', 'b'), bumpBoth('b', 'a')]);
  expect(runs).toBeGreaterThan(2);
  expect(await database.all('select n from perdure.counters')).toEqual([{ n: 2 }, { n: 2 }]);
});

test('a frozen process loses its locks, and its transaction starts afresh when it thaws', async () => {
  const db = await countersDb();
  const source = `
    const { openDatabase } = await import(${JSON.stringify(new URL('../../.cache/modules/store/open.js', import.meta.url))});
    const database = await openDatabase(process.argv[1], undefined, 2000);
    let runs = 0;
    const [{ n }] = await database.transaction(async (sql) => {
      const rows = await sql.all(${JSON.stringify(BUMP)}, ['a']);
      if (++runs === 1) { console.log('locked'); process.kill(process.pid, 'SIGSTOP'); }
      return rows;
    });
    console.log(JSON.stringify({ runs, n }));`;
  const frozen = startProcess(process.execPath, ['--input-type=module', '-e', source, db]);
  await frozen.shown(/locked/);
  expect(await (await connectTo(db)).all(BUMP, ['a'])).toEqual([{ n: 1 }]);
  frozen.child.kill('SIGCONT');
  expect(await frozen.done).toMatchObject({ status: 0, stdout: 'locked\n{"runs":2,"n":2}\n', stderr: '' });
});

test.for(['cut', 'silence'] as const)('a %s in mid-transaction is store_unavailable, and passes', async (fault) => {
  const relay = await throughRelay(await countersDb());
  const database = await connectTo(relay.url, 1000);
  const broken = database.transaction(async (sql) => {
    await sql.all(BUMP, ['a']);
    relay[fault]();
    await sql.insert('counters', [{ name: 'c', n: 1 }]);
  });
  await expect(broken).rejects.toMatchObject({ code: 'store_unavailable' });
  expect(await database.all(BUMP, ['a'])).toEqual([{ n: 1 }]);
});

test('hints reach other processes merged, and again after the connection drops', async () => {
  const db = await postgresDb();
  const relay = await throughRelay(db);
  const [sender, receiver] = [await connectTo(db), await connectTo(relay.url)];
  const heard: Hint[] = [];
  const next = async () => {
    await vi.waitUntil(() => heard.length > 0, PATIENTLY);
    return heard.shift();
  };
  const about = (...grown: string[]) => ({ grown, rested: [], mailed: [], due: false });
  onTestFinished(receiver.subscribe((hint) => heard.push(hint)));
  expect(await next()).toEqual({ due: true });

  for (const uid of ['a', 'b', 'c', 'b']) sender.publish(about(uid));
  expect([await next(), await next()]).toEqual([about('a'), about('b', 'c')]);

  relay.cut();
  expect(await next()).toEqual({ due: true });
  sender.publish(about(...Array.from({ length: 2000 }, (_, index) => `session-${index}`)));
  expect(await next()).toEqual({ rested: [], mailed: [], due: false });
  await query(db, "notify perdure, 'not a hint'");
  expect(await next()).toEqual({ due: true });
});

test('two workers share sessions through PgBouncer, and leave nothing on its connections', async (context) => {
  const pgbouncer = findProgram('pgbouncer');
  need(context, pgbouncer, 'PgBouncer is not installed: apt install pgbouncer');
  const db = await throughPgBouncer(pgbouncer, await postgresDb());
  const errors: unknown[] = [];
  let calls = 0;
  const open = (worker: boolean) =>
    openRuntime({ db, worker, agents: [clerk(() => ++calls)], onError: (error) => errors.push(error) });
  const [front] = await Promise.all([open(false), open(true), open(true)]);
  const run = async () => (await (await front.start('clerk', 'Go', { budget: { tokens: 1e6 } })).settled()).output;
  expect(new Set(await Promise.all(Array.from({ length: 30 }, run))).size).toBe(30);
  expect({ calls, errors }).toEqual({ calls: 30, errors: [] });

  const leftovers = `select (select count(*) from pg_listening_channels())::int as listens, (select count(*) from pg_prepared_statements)::int as named,
    current_setting('idle_in_transaction_session_timeout') as timeout, pg_sleep(0.1)`;
  const clean = [{ listens: 0, named: 0, timeout: '0' }];
  expect(await Promise.all([query(db, leftovers), query(db, leftovers)])).toMatchObject([clean, clean]);
});

test('a call that ends while PostgreSQL is down is recorded once it is back', async (context) => {
  const server = await ownPostgres(context);
  const [called, finish, missed] = [latch(), latch<string>(), latch<unknown>()];
  const execute = vi.fn(() => {
    called.open();
    return finish.opened;
  });
  const onError = (error: unknown, { sessionId }: { sessionId?: string }) => sessionId && missed.open(error);
  const runtime = await openRuntime({ db: server.url, agents: [clerk(execute)], leaseMs: 60_000, onError });
  const session = await runtime.start('clerk', 'Go');
  const [settled, followed] = [session.settled(), eventOf(session, 'turn.ended')];
  await called.opened;
  await server.restart(async () => {
    finish.open('filed');
    expect(await missed.opened).toMatchObject({ code: 'store_unavailable' });
    await expect(runtime.start('clerk', 'Go')).rejects.toMatchObject({ code: 'store_unavailable' });
  });
  expect(await settled).toMatchObject({ status: 'completed', output: 'filed' });
  expect(await followed).toEqual((await eventsOf(session)).at(-1));
  expect(execute).toHaveBeenCalledOnce();
});

test('a wait that begins while PostgreSQL is down outlasts it, unless it is called off', async (context) => {
  const server = await ownPostgres(context);
  const options = { db: server.url, agents: [clerk(() => 'filed')], onError: () => {} };
  const [runtime, closing] = [await openRuntime(options), await openRuntime({ ...options, worker: false })];
  const session = await runtime.start('clerk', 'Go');
  await session.settled();
  let waits: Promise<PromiseSettledResult<unknown>[]> | undefined;
  await server.restart(async () => {
    waits = Promise.allSettled([session.settled(), eventOf(session, 'turn.ended'), runtime.session('none').settled()]);
    const leaving = new AbortController();
    const { signal } = leaving;
    const calledOff = Promise.allSettled([
      session.settled({ signal }),
      session.events({ follow: true, signal }).next(),
      closing.session(session.id).settled(),
    ]);
    await expect(eventsOf(session)).rejects.toMatchObject({ code: 'store_unavailable' });
    leaving.abort();
    await closing.close();
    expect(await calledOff).toMatchObject([
      { reason: { name: 'AbortError' } },
      { value: { done: true } },
      { reason: { code: 'closed' } },
    ]);
  });
  expect(await waits).toMatchObject([
    { value: { output: 'filed' } },
    { value: { type: 'turn.ended' } },
    { reason: { code: 'not_found' } },
  ]);
});
