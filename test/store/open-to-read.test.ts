import { copyFileSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { openStoreToRead } from '../../src/store/open.js';
import { FORMAT } from '../../src/store/schema/format.js';
import { migrate } from '../../src/store/schema/migrations.js';
import { startProcess } from '../support/cli.js';
import { connectTo } from '../support/postgres.js';
import { onEachStore, sqliteDb, tempDir } from '../support/stores.js';
import { claim, connect, mailOf, message, olderStore, running, start, textsOf } from './fixtures.js';

async function reader(db: string) {
  const store = await openStoreToRead(db);
  onTestFinished(() => store.close());
  return store;
}

onEachStore('a store that is opened to be read', (newDb) => {
  test('shows what others commit, and refuses every write', async () => {
    const db = await newDb();
    const writer = await connect(db);
    const store = await reader(db);
    const { session, commit } = await running(writer);
    await commit(['one']);
    const due = await start(writer);
    expect([await textsOf(store, session), await mailOf(store, due.uid)]).toEqual([['one'], ['start']]);
    for (const write of [
      () => store.deliver(due.uid, message('more')),
      () => claim(store),
      () => store.database.all('delete from perdure.sessions'),
      () => store.database.script('drop table perdure.sessions'),
    ])
      await expect(write()).rejects.toThrow(/opened only to be read/);
    expect(await claim(writer)).toHaveLength(1);
  });

  test('is not migrated', async () => {
    const db = await olderStore(await newDb());
    expect(await (await reader(db)).find('t', 'none')).toBeUndefined();
    expect((await migrate(await connectTo(db))).applied).toBeGreaterThan(0);
  });

  test('must be there, and of a format that this release reads', async () => {
    const db = await newDb();
    await expect(openStoreToRead(db)).rejects.toMatchObject({ code: 'not_found' });
    await (await connect(db)).database.migrate(async () => FORMAT + 1);
    await expect(openStoreToRead(db)).rejects.toMatchObject({ code: 'store_newer' });
  });
});

test('reading makes no SQLite file or folder, and keeps the log of a file that was emptied', async () => {
  const dir = tempDir();
  for (const name of ['empty.db', 'empty.db-wal']) writeFileSync(join(dir, name), name.endsWith('wal') ? 'log' : '');
  for (const name of ['empty.db', 'absent.db', 'folder/absent.db'])
    await expect(openStoreToRead(join(dir, name))).rejects.toThrow(/There is no store at .*absent or empty/);
  expect(readdirSync(dir).sort()).toEqual(['empty.db', 'empty.db-wal']);
});

test('reading leaves the files of a SQLite store as they were, whether it was closed or its process crashed', async () => {
  const [live, closed, crashed] = [sqliteDb(), sqliteDb(), sqliteDb()];
  const store = await connect(live);
  await start(store, { id: 's' });
  for (const suffix of ['', '-wal', '-shm']) copyFileSync(live + suffix, crashed + suffix);
  await store.close();
  copyFileSync(live, closed);
  const program = `
    const { openStoreToRead } = await import(${JSON.stringify(new URL('../../.cache/modules/store/open.js', import.meta.url))});
    const store = await openStoreToRead(process.argv[1]);
    console.log((await store.find('t', 's')).id);
    await store.close();`;
  for (const db of [closed, crashed]) {
    // The -shm file is only an index of the log, in which readers note their place.
    const files = () =>
      readdirSync(dirname(db)).map((name) => [
        name,
        name.endsWith('shm') || readFileSync(join(dirname(db), name), 'base64'),
      ]);
    const before = files();
    const read = await startProcess(process.execPath, ['--input-type=module', '-e', program, db]).done;
    expect(read).toMatchObject({ stdout: 's\n', stderr: '' });
    expect(files()).toEqual(before);
  }
});

test('a path that cannot be looked at is refused with advice', async () => {
  const file = sqliteDb();
  writeFileSync(file, '');
  await expect(openStoreToRead(join(file, 'below.db'))).rejects.toMatchObject({
    code: 'store_failed',
    message: expect.stringMatching(/below\.db.*Check the path/),
  });
});
