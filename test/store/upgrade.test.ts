import { existsSync } from 'node:fs';
import { expect, test } from 'vitest';
import { requireUpgrade } from '../../src/store/schema/format.js';
import { upgradeStore } from '../../src/store/schema/upgrade.js';
import { RETRIED } from '../data/forged.js';
import { textOf } from '../fork/shop.js';
import { runCli } from '../support/cli.js';
import { connectTo } from '../support/postgres.js';
import { openRuntime } from '../support/runtime.js';
import { onEachStore, sqliteDb } from '../support/stores.js';
import { connect, lease, olderStore, running, start } from './fixtures.js';

onEachStore('the upgrade of a store', (newDb) => {
  test('allows what it is needed for in a process that is already running, and is safe to repeat', async () => {
    const db = await olderStore(await newDb());
    const { database } = await connect(db);
    await expect(requireUpgrade(database, 'Retrying a failed turn')).rejects.toMatchObject({
      code: 'conflict',
      message: expect.stringMatching(/^Retrying a failed turn .*would misread.*perdure upgrade/),
    });
    for (const before of [6, 7])
      expect((await runCli(['upgrade', '--db', db, '--json'])).json()).toMatchObject({ before, version: 7 });
    await expect(requireUpgrade(database, 'Retrying a failed turn')).resolves.toBeUndefined();
  });

  test('is not needed by a new store', async () => {
    const { database } = await connect(await newDb());
    await expect(requireUpgrade(database, 'Retrying a failed turn')).resolves.toBeUndefined();
  });

  test('is refused while an unlisted worker has a lease, unless it is forced', async () => {
    const db = await olderStore(await newDb());
    const store = await connect(db);
    await running(store);
    await expect(upgradeStore(store.database)).rejects.toMatchObject({ code: 'busy' });
    expect(await store.database.schemaVersion()).toBe(6);
    expect((await runCli(['upgrade', '--db', db, '--force', '--json'])).json()).toMatchObject({ before: 6 });
    expect(await upgradeStore(store.database)).toBe(7);
  });

  test('waits neither for a listed worker nor for a lease that has run out', async () => {
    const store = await connect(await olderStore(await newDb()));
    await lease(store, await start(store), { owner: 'listed' });
    await store.database.insert('workers', [{ id: 'listed', agents: '[]', on_demand: 0, alive_until: 4e12 }]);
    await lease(store, await start(store), { owner: 'crashed', leaseMs: 0 });
    expect([await upgradeStore(store.database), await store.database.schemaVersion()]).toEqual([6, 7]);
  });

  test('makes no store where there is none', async () => {
    const db = await newDb();
    expect((await runCli(['upgrade', '--db', db, '--json'])).json().error.code).toBe('not_found');
    expect(existsSync(db)).toBe(false);
    expect(await (await connectTo(db)).schemaVersion()).toBe(0);
  });

  test.for(Object.entries(RETRIED))('is needed to import a retry as %s', async ([, file]) => {
    const source = await openRuntime({ db: sqliteDb(), worker: false });
    await source.import(file);
    const exported = await textOf(source.export());
    const target = await openRuntime({ db: await olderStore(await newDb()), worker: false });
    // The refusal does not rest on the header that an export of it has.
    for (const content of [exported, file]) {
      await expect(target.import(content)).rejects.toMatchObject({
        code: 'conflict',
        message: expect.stringMatching(/Importing a retried turn.*perdure upgrade.*Nothing was imported/),
      });
    }
    expect((await target.sessions()).items).toEqual([]);
    await upgradeStore(target.core.store.database);
    await target.import(exported);
    expect(await textOf(target.export())).toBe(exported);
  });
});
