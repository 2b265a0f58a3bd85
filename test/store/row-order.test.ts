import { agent } from 'perdure';
import { scriptedModel } from 'perdure/testing';
import { expect, test } from 'vitest';
import { spendOf } from '../../src/features/budgets/spend.js';
import { activeSessions } from '../../src/features/budgets/spend-queries.js';
import { ContentWriter, contentOf, readContents } from '../../src/store/contents/contents.js';
import type { Database } from '../../src/store/database.js';
import { openRuntime } from '../support/runtime.js';
import { sqliteDb } from '../support/stores.js';
import { connect, start } from './fixtures.js';

/** SQLite can reverse whatever order a query leaves open, which on PostgreSQL depends on the plan and on past writes. */
async function expectSameInReverse<Result>(database: Database, read: () => Promise<Result[]>, length: number) {
  const first = await read();
  await database.script('pragma reverse_unordered_selects = on');
  expect(first).toHaveLength(length);
  expect(await read()).toEqual(first);
}

test('the scores of memories do not depend on the order of rows', async () => {
  const runtime = await openRuntime();
  const memory = runtime.memory('m');
  const texts = [
    'green tea red 茶 green 茶',
    'blue red tea red',
    'red blue 茶 茶 茶',
    'green 茶',
    'tea blue green red',
  ];
  await memory.rememberAll(texts.map((text) => ({ text, time: 4e12 })));
  await expectSameInReverse(runtime.core.store.database, () => memory.recall('red tea 茶 blue green'), 5);
});

test("a workspace's pieces, which an export writes as it reads them, do not depend on the order of rows", async () => {
  const { database } = await connect(sqliteDb());
  const pieces = ['a', 'b', 'c'].map((text) => contentOf(Buffer.from(text), []));
  await database.transaction(async (sql) => (await ContentWriter.open(sql, database.dialect, 't')).add(pieces));
  const hashes = pieces.map(({ hash }) => hash);
  await expectSameInReverse(database, async () => [...(await readContents(database, 't', hashes)).keys()], 3);
});

test('the lines of spend do not depend on the order of rows', async () => {
  const agents = ['a', 'b', 'c'].map((name) => agent({ name, model: scriptedModel(() => 'Hi') }));
  const runtime = await openRuntime({ agents });
  for (const { name } of agents) await (await runtime.start(name, 'Go')).settled();
  const lines = async () => (await spendOf(runtime.core, 'default', {})).lines;
  await expectSameInReverse(runtime.core.store.database, lines, 3);
});

test('of sessions that changed at the same time, the same ones count towards spend on any store', async () => {
  const store = await connect(sqliteDb());
  for (const uid of ['b', 'd', 'a', 'c']) await start(store, { uid, id: `${'dbca'.indexOf(uid)}` });
  await store.database.all('update perdure.sessions set updated_at = 1');
  expect(await activeSessions(store.database, 't', 0, 3)).toEqual(['d', 'c', 'b']);
});
