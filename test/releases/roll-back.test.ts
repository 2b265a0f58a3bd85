import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, type TestContext, test, vi } from 'vitest';
import { batchesOf, tablesOf } from '../../src/store/copy/tables.js';
import { RETRIED } from '../data/forged.js';
import { textOf } from '../fork/shop.js';
import { project, runCli, startCli } from '../support/cli.js';
import { LONG } from '../support/long.js';
import { connectTo } from '../support/postgres.js';
import { BUILD_LIMIT_MS, earlierRelease } from '../support/release.js';
import { eventOf, openRuntime } from '../support/runtime.js';
import { onEachStore, sqliteDb } from '../support/stores.js';

vi.setConfig({ testTimeout: BUILD_LIMIT_MS });

// Each effect is noted with the release that made it. The order named "slow" stays in its first call until let go.
const ORDERS = `
  import { appendFileSync, existsSync } from 'node:fs';
  import { setTimeout as pause } from 'node:timers/promises';
  import { workflow } from 'perdure';
  const effect = (name) => async () => {
    appendFileSync('ledger', name + ' by ' + process.env.RELEASE + '\\n');
    while (name === 'charge slow' && !existsSync('let-go')) await pause(10);
  };
  export default workflow({ name: 'order', async run(ctx, id) {
    await ctx.step('charge', effect('charge ' + id));
    await ctx.receive('paid');
    await ctx.step('ship', effect('ship ' + id));
    return 'shipped';
  } });`;

/** The command lines of the earlier release and of this one, on one store and one agent file. */
async function releasesOn(context: TestContext, db: string, files = {}) {
  const earlier = await earlierRelease(context);
  const { dir } = project({ 'orders.ts': ORDERS, ledger: '', ...files });
  const sideOf = (RELEASE: string, launch: typeof startCli) => {
    const start = (...args: string[]) => launch(args, { cwd: dir, env: { RELEASE, PERDURE_DB: db } });
    const run = (...args: string[]) => start(...args).done;
    const json = async (...args: string[]) => (await run(...args, '--json')).json();
    async function worker() {
      const started = start('worker', 'orders.ts');
      await started.shown(/Running order/);
      return async () => {
        started.child.kill('SIGTERM');
        const { status, stdout, stderr } = await started.done;
        expect([status, stdout + stderr]).toEqual([0, expect.not.stringMatching(/error/i)]);
      };
    }
    const park = async (id: string) =>
      expect(await json('run', 'orders.ts', id, '--session', id)).toMatchObject({ status: 'waiting' });
    async function finish(id: string) {
      await run('signal', id, 'paid');
      expect(await json('resume', 'orders.ts', id)).toMatchObject({ status: 'completed', output: 'shipped' });
    }
    return { start, run, json, worker, park, finish };
  };
  return {
    old: sideOf('old', earlier.start),
    next: sideOf('new', startCli),
    ledger: () => readFileSync(join(dir, 'ledger'), 'utf8').split('\n').filter(Boolean),
    letGo: () => writeFileSync(join(dir, 'let-go'), ''),
    earlier,
  };
}

/** A SQLite store's bytes, or every row of a PostgreSQL one. */
async function contentOf(db: string) {
  if (!db.includes('://')) return readFileSync(db).toString('base64');
  const database = await connectTo(db);
  return database.transaction(async (sql) => {
    const rows = [await sql.all('select xmin::text, version from perdure.schema_version')];
    for (const table of await tablesOf(sql, database.dialect))
      for await (const batch of batchesOf(sql, database.dialect, table)) rows.push(batch as never);
    return rows;
  });
}

onEachStore('the release before', (newDb, kind) => {
  test('opens its store again after this one has worked in it, and finishes the sessions of both', async (context) => {
    const db = await newDb();
    const { old, next, ledger, earlier } = await releasesOn(context, db);
    await old.park('a');
    await old.park('b');
    await next.finish('a');
    await next.park('c');
    expect(await next.json('migrate')).toMatchObject({ before: 6, version: 6, applied: 0 });

    await old.finish('b');
    await old.finish('c');
    expect(ledger()).toEqual([
      ...['charge a by old', 'charge b by old', 'ship a by new'],
      ...['charge c by new', 'ship b by old', 'ship c by old'],
    ]);
    // The hook of a Helm release runs this too.
    expect(await old.json('migrate')).toMatchObject({ before: 6, version: 6 });
    expect(await next.json('audit', 'verify')).toMatchObject({ ok: true });
    if (kind === 'postgres') return;
    const backup = sqliteDb();
    await next.run('backup', backup);
    expect((await earlier.run(['ls', '--db', backup, '--json'])).json()).toHaveLength(3);
    expect((await runCli(['migrate', '--db', backup, '--json'])).json()).toMatchObject({ version: 6, applied: 0 });
  });

  test.runIf(LONG)(
    'finishes a call that had taken a once key, which this one then counts as in doubt',
    async (context) => {
      const db = await newDb();
      const guarded = ORDERS.replace("' + id));", "' + id), { once: id, spends: { charges: 1 } });");
      const { old, next, ledger, letGo } = await releasesOn(context, db, { 'guarded.ts': guarded });
      await old.park('a');
      await next.run('budget', 'set', 'charges', '--units', '5');
      const slow = next.start('run', 'guarded.ts', 'slow', '--session', 'slow');
      await expect.poll(ledger, { timeout: 60_000 }).toContain('charge slow by new');
      slow.child.kill('SIGKILL');
      letGo();
      expect((await old.json('resume', 'orders.ts', 'slow')).requests).toMatchObject([{ kind: 'in_doubt' }]);
      await old.run('answer', 'slow', 'r1', '--decision', 'done');
      await old.finish('slow');
      await old.run('budget', 'set', 'charges', '--usd', '1');

      const again = await next.json('run', 'guarded.ts', 'slow', '--session', 'again');
      expect(again.requests).toMatchObject([{ kind: 'in_doubt', message: expect.stringContaining('session "slow"') }]);
      expect(await next.json('budget', 'show', 'charges')).toMatchObject({ units: 5, spentUnits: 1, reservedUnits: 0 });
      expect(ledger().filter((line) => line.startsWith('charge slow'))).toHaveLength(1);
    },
  );

  test('works on through a migration and beside this one, and holds off an upgrade while it has a lease', async (context) => {
    const db = await newDb();
    const { old, next, ledger, letGo } = await releasesOn(context, db);
    await old.park('parked');
    const stopOld = await old.worker();
    const slow = old.start('run', 'orders.ts', 'slow', '--session', 'slow', '--json');
    await expect.poll(ledger, { timeout: 60_000 }).toContain('charge slow by old');

    expect((await next.json('migrate')).applied).toBeGreaterThan(0);
    expect(await next.json('upgrade')).toMatchObject({
      error: { code: 'busy', message: expect.stringMatching(/session "slow".*Stop every older.*--force/) },
    });
    letGo();
    expect((await slow.done).json()).toMatchObject({ status: 'waiting' });
    const front = await openRuntime({ db, worker: false });
    const finish = async (id: string) => {
      await front.session(id).signal('paid');
      await eventOf(front.session(id), 'turn.ended');
      expect(await front.session(id).settled()).toMatchObject({ status: 'completed' });
    };
    await finish('parked');
    expect(ledger()).toContain('ship parked by old');

    const stopNew = await next.worker();
    await Promise.all([old.park('x'), next.park('y'), old.park('last')]);
    await Promise.all(['slow', 'x', 'y'].map(finish));
    await stopOld();
    expect(await next.json('upgrade')).toMatchObject({ before: 6, version: 7 });
    await finish('last');
    await stopNew();
    expect(ledger().at(-1)).toBe('ship last by new');
    const effects = ledger().map((line) => line.replace(/ by \w+$/, ''));
    const once = ['parked', 'slow', 'x', 'y', 'last'].flatMap((id) => [`charge ${id}`, `ship ${id}`]);
    expect(effects.sort()).toEqual(once.sort());
  });

  if (kind !== 'sqlite' && !LONG) return;

  test.for(['upgraded', 'new'])('refuses a store that is %s, and changes nothing', async (how, context) => {
    const db = await newDb();
    const { old, next, ledger } = await releasesOn(context, db);
    await (how === 'new' ? next : old).park('a');
    if (how === 'upgraded') expect((await next.run('upgrade')).stdout).toMatch(/from format 6 to 7.*cannot be undone/);
    await next.run('signal', 'a', 'paid');
    const before = await contentOf(db);
    for (const args of [['resume', 'orders.ts'], ['migrate']])
      expect(await old.json(...args)).toMatchObject({ error: { code: 'store_newer' } });
    expect(await contentOf(db)).toEqual(before);
    expect(await next.json('resume', 'orders.ts', 'a')).toMatchObject({ status: 'completed' });
    expect(ledger().slice(1)).toEqual(['ship a by new']);
  });

  test('finishes a session in a copy that this one made of its store', async (context) => {
    const [from, to] = [sqliteDb(), await newDb()];
    await (await releasesOn(context, from)).old.park('a');
    expect((await runCli(['migrate', '--from', from, '--to', to, '--json'])).json().rows.sessions).toBe(1);
    const { old, ledger } = await releasesOn(context, to);
    await old.finish('a');
    expect(ledger()).toEqual(['ship a by old']);
  });

  test("imports this one's exports, but refuses those that hold a retry", async (context) => {
    const [here, there] = [sqliteDb(), await newDb()];
    const { old, earlier } = await releasesOn(context, there);
    const importing = async (input: string) =>
      (await earlier.run(['import', '-', '--db', there, '--json'], { input })).json();
    const { next } = await releasesOn(context, here);
    await next.park('a');
    const runtime = await openRuntime({ db: here, worker: false });

    for (const file of Object.values(RETRIED)) {
      await runtime.import(file);
      expect((await importing(await textOf(runtime.export()))).error.message).toMatch(
        /upgrade Perdure to read this version.*Nothing was imported/,
      );
      await runtime.remove('x', { force: true });
    }
    expect(await importing(await textOf(runtime.export()))).toEqual({ imported: ['a'] });
    await old.finish('a');
  });
});

test('a turn whose keys the earlier release stored without their secret finishes, with no step again', async (context) => {
  const { old, next, ledger } = await releasesOn(context, sqliteDb(), {
    'orders.ts': `${ORDERS.replace("step('charge'", "step('charge-postgres'")}\nexport const config = { secrets: ['postgres'] };`,
  });
  await old.park('a');
  await next.finish('a');
  expect(ledger()).toEqual(['charge a by old', 'ship a by new']);
});

test('a session that is held for changed code goes on when the release and the code are rolled back', async (context) => {
  const { old, next, ledger } = await releasesOn(context, sqliteDb(), {
    'renamed.ts': ORDERS.replace("step('charge'", "step('bill'"),
  });
  await old.park('a');
  expect(await next.json('check', 'renamed.ts')).toMatchObject({
    ok: false,
    problems: [{ session: 'a', reason: 'code_changed' }],
  });
  await next.run('signal', 'a', 'paid');
  expect(await next.json('resume', 'renamed.ts', 'a')).toMatchObject({ held: { reason: 'code_changed' } });
  const stop = await old.worker();
  await expect.poll(async () => (await old.json('show', 'a')).status, { timeout: 60_000 }).toBe('completed');
  await stop();
  expect(await next.json('show', 'a')).not.toHaveProperty('held');
  expect(ledger()).toEqual(['charge a by old', 'ship a by old']);
});
