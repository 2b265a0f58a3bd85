import { copyFileSync, readdirSync, rmSync, statSync, truncateSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { CHECKS } from '../../src/cli/checks.js';
import { connect, olderStore, running } from '../store/fixtures.js';
import { runCli } from '../support/cli.js';
import { onEachStore, sqliteDb } from '../support/stores.js';

const check = (db: string) => CHECKS.store({ globals: { db }, path: undefined });

/** The files of a store with one long event: as its process left them on closing, or in a crash. */
async function storeAfter(end: 'close' | 'crash') {
  const [live, db] = [sqliteDb(), sqliteDb()];
  const store = await connect(live);
  await (await running(store)).commit(['x'.repeat(100_000)]);
  if (end === 'close') await store.close();
  for (const suffix of end === 'close' ? [''] : ['', '-wal', '-shm']) copyFileSync(live + suffix, db + suffix);
  return db;
}

test('doctor warns of a store that was cut to 0 bytes', async () => {
  const db = await storeAfter('close');
  truncateSync(db, 0);
  const { status, json } = await runCli(['doctor', '--db', db, '--json']);
  expect([status, json().checks.find(({ name }) => name === 'store')]).toEqual([
    0,
    { name: 'store', status: 'warn', message: expect.stringMatching(/is empty \(0 bytes\).*backup/) },
  ]);
});

const cutBy = (bytes: number) => (db: string) => truncateSync(db, statSync(db).size - bytes);
const lose =
  (...suffixes: string[]) =>
  (db: string) => {
    for (const suffix of suffixes) rmSync(db + suffix);
  };

test.for([
  ['was closed', 'close', () => {}, 'ok', /format 7$/],
  ['was left by a crash', 'crash', () => {}, 'ok', /format 7$/],
  ['was cut to one byte', 'close', (db: string) => truncateSync(db, 1), 'warn', /is empty/],
  ['was cut in the middle', 'close', cutBy(16 * 4096), 'fail', /damaged.*backup/],
  ['was cut within its last page', 'close', cutBy(100), 'fail', /damaged.*backup/],
  ['was emptied beside its log', 'crash', (db: string) => truncateSync(db, 0), 'warn', /is empty.*-wal is there/],
  ['has lost all but its log', 'crash', lose(''), 'warn', /is missing.*-wal is there/],
  ['has lost its log', 'crash', lose('-wal'), 'warn', /-wal is missing.*newest commits/],
  ['was copied without its log', 'crash', lose('-wal', '-shm'), 'warn', /no tables.*without its -wal/],
] as const)('doctor judges a store that %s, and leaves its files', async ([, end, damage, status, message]) => {
  const db = await storeAfter(end);
  damage(db);
  const names = readdirSync(dirname(db));
  const sizes = () => names.map((name) => statSync(join(dirname(db), name)).size);
  const before = sizes();
  const finding = await check(db).catch((error) => ({ status: 'fail', message: error.message }));
  expect(finding).toEqual({ status, message: expect.stringMatching(message) });
  expect(sizes()).toEqual(before);
});

onEachStore('doctor', (newDb) => {
  test('passes a store that is yet to be made, and names the upgrade for one of format 6', async () => {
    const db = await newDb();
    expect(await check(db)).toEqual({ status: 'ok', message: expect.stringContaining('first run') });
    await olderStore(db);
    expect(await check(db)).toEqual({
      status: 'ok',
      message: expect.stringMatching(/format 6, with \d+ migrations? to apply.*perdure upgrade/),
    });
    await connect(db);
    expect(await check(db)).toEqual({ status: 'ok', message: expect.stringMatching(/format 6\. .*perdure upgrade/) });
  });
});
