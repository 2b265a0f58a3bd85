import { readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { agree, shop } from '../fork/shop.js';
import { openRuntime } from '../support/runtime.js';
import { onEachStore, sqliteDb, tempDir } from '../support/stores.js';

test('a backup that is taken amid writes is a sound store, whose sessions carry on', async () => {
  const db = sqliteDb();
  const { runtime } = await shop(db, { leaseMs: 1000 });
  const sessions = await Promise.all(Array.from({ length: 10 }, () => runtime.start('clerk', 'buy')));
  const writing = Promise.all(sessions.map(agree));
  const path = join(tempDir(), 'new folder', "it's.db");
  await (await openRuntime({ db })).backup(path);
  await writing;
  expect(statSync(path).mode & 0o777).toBe(0o600);

  const restored = (await shop(path)).runtime;
  expect(await restored.core.store.database.all('pragma journal_mode')).toEqual([{ journal_mode: 'wal' }]);
  for (const { id } of sessions) {
    await agree(restored.session(id));
    expect((await restored.session(id).state()).output).toBe('Done: buy');
  }
  // An import checks every hash.
  expect((await (await openRuntime()).import(restored.export())).imported).toHaveLength(10);
});

onEachStore('backup', (newDb, kind) => {
  test('a file is replaced only with force, and never on PostgreSQL', async () => {
    const [dir, db] = [tempDir(), await newDb()];
    const runtime = await openRuntime({ db });
    const path = join(dir, 'copy.db');
    writeFileSync(path, 'mine');
    await expect(runtime.backup(path)).rejects.toThrow(kind === 'sqlite' ? '--force' : 'pg_dump');
    expect(readFileSync(path, 'utf8')).toBe('mine');
    if (kind !== 'sqlite') return;
    await expect(runtime.backup(db, { force: true })).rejects.toThrow('in use');
    expect((await runtime.backup(path, { force: true })).bytes).toBeGreaterThan(4);
    expect(readdirSync(dir)).toEqual(['copy.db']);
  });
});
