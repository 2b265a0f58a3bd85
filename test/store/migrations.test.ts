import { readFileSync, statSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { openDatabase, openStore } from '../../src/store/open.js';
import { FORMAT } from '../../src/store/schema/format.js';
import { MIGRATIONS, migrate } from '../../src/store/schema/migrations.js';
import { startProcess } from '../support/cli.js';
import { openRuntime } from '../support/runtime.js';
import { onEachStore, sqliteDb } from '../support/stores.js';
import { connect, olderStore, start } from './fixtures.js';

const future = () => 'create table perdure.future (n integer)';

async function databaseAt(db: string) {
  const database = await openDatabase(db);
  onTestFinished(() => database.close());
  return database;
}

onEachStore('migrations', (newDb) => {
  test('a store is migrated one step at a time, keeps its rows, and stays at format 6', async () => {
    const db = await newDb();
    const database = await databaseAt(db);
    const steps = [...MIGRATIONS, future, () => 'insert into perdure.future values (1)'];
    for (let version = 1; version <= steps.length; version++) {
      await migrate(database, steps.slice(0, version));
      expect(await database.schemaVersion()).toBe(Math.min(version, 6));
      if (version === 1) await database.insert('tenants', [{ name: 'kept' }]);
    }
    await migrate(database, steps);
    expect(await database.all('select name, n from perdure.tenants cross join perdure.future')).toEqual([
      { name: 'kept', n: 1 },
    ]);
  });

  test('a store with migrations that this release lacks opens, and keeps its count of them', async () => {
    const db = await newDb();
    const database = await databaseAt(db);
    await migrate(database, [...MIGRATIONS, future]);
    const store = await connect(db);
    const session = await start(store);
    expect(await store.find('t', session.id)).toMatchObject({ uid: session.uid });
    expect(await migrate(database, [...MIGRATIONS, future])).toEqual({ before: FORMAT, format: FORMAT, applied: 0 });
  });

  test('stores that open an older one at once apply its migrations once', async () => {
    const db = await olderStore(await newDb());
    const databases = await Promise.all([db, db, db, db].map(databaseAt));
    const results = await Promise.all(databases.map((database) => migrate(database)));
    expect(results.map(({ applied }) => applied).sort()).toEqual([0, 0, 0, MIGRATIONS.length - 6]);
  });

  test('a migration that fails leaves the store as it was', async () => {
    const { database } = await connect(await newDb());
    await expect(migrate(database, [...MIGRATIONS, future, () => 'not sql'])).rejects.toMatchObject({
      code: 'store_failed',
    });
    expect(await database.schemaVersion()).toBe(FORMAT);
    await migrate(database, [...MIGRATIONS, future]);
  });

  test('processes that start at once on a new store all succeed', async () => {
    const db = await newDb();
    const args = [join(import.meta.dirname, 'programs/first-start.mjs'), db];
    const processes = [1, 2, 3, 4].map(() => startProcess(process.execPath, args, { input: null }));
    await Promise.all(processes.map(({ shown }) => shown(/ready/)));
    for (const { child } of processes) child.stdin.end('go');
    expect(await Promise.all(processes.map(({ done }) => done))).toMatchObject(
      Array(4).fill({ status: 0, stderr: '' }),
    );
    expect((await (await openRuntime({ db })).sessions({ status: 'completed' })).items).toHaveLength(4);
  });
});

describe('a SQLite file', () => {
  async function expectRefusedUntouched(path: string, code: string) {
    const before = readFileSync(path);
    await expect(openStore(path)).rejects.toMatchObject({ code, message: expect.stringContaining(path) });
    expect(readFileSync(path).equals(before)).toBe(true);
  }

  async function expectDurable(path: string) {
    const { database } = await connect(path);
    const settings = await database.all('select * from pragma_journal_mode, pragma_synchronous');
    expect(settings).toEqual([{ journal_mode: 'wal', synchronous: 2 }]);
  }

  test('is in WAL mode with an fsync for each commit, when new and when reopened', async () => {
    const path = sqliteDb();
    await expectDurable(path);
    await expectDurable(path);
    if (process.platform !== 'win32')
      for (const file of [path, `${path}-wal`]) expect(statSync(file).mode & 0o777).toBe(0o600);
  });

  test('that was restored from a backup is in WAL mode too', async () => {
    const backup = sqliteDb();
    await (await connect(sqliteDb())).database.all('vacuum into ?', [backup]);
    await expectDurable(backup);
  });

  test('from a newer release is refused untouched', async () => {
    const path = sqliteDb();
    const database = await openDatabase(path);
    await migrate(database);
    await database.migrate(async () => FORMAT + 1);
    await database.close();
    await expectRefusedUntouched(path, 'store_newer');
  });

  test('of another program is refused untouched', async () => {
    const path = sqliteDb();
    const database = await openDatabase(path);
    await database.script('create table recipes (name text)');
    await database.close();
    await expectRefusedUntouched(path, 'store_corrupt');
  });

  test('that is not a database, or is cut short, is refused untouched', async () => {
    const [text, cut] = [sqliteDb(), sqliteDb()];
    writeFileSync(text, 'These are my notes.\n'.repeat(100));
    await expectRefusedUntouched(text, 'store_corrupt');
    const store = await openStore(cut);
    await start(store);
    await store.close();
    truncateSync(cut, 6000);
    await expectRefusedUntouched(cut, 'store_corrupt');
  });
});
