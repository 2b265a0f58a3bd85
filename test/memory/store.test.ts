import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { copyStore } from '../../src/store/copy/copy.js';
import { needData } from '../support/needs.js';
import { openRuntime } from '../support/runtime.js';
import { onEachStore, sqliteDb } from '../support/stores.js';
import { evidenceRecall } from './locomo.js';

const DAY = 86_400_000;
const TABLES = ['memory_scopes', 'memories', 'memory_terms', 'memory_vectors', 'memory_sketches'];
const embedding = (texts) => texts.map((text) => [text.length, -3, 1]);

onEachStore('long-term memory', (newDb) => {
  async function open(options = {}) {
    const runtime = await openRuntime({ db: await newDb(), ...options });
    const memory = runtime.memory('m');
    const ids = async (query, options?) => (await memory.recall(query, options)).map(({ id }) => id);
    const rows = async () =>
      (
        await Promise.all(TABLES.map((table) => runtime.core.store.database.all(`select * from perdure.${table}`)))
      ).flat();
    return { runtime, memory, ids, rows };
  }

  test('finds what it was told, by any form of a word, and replaces it by id', async () => {
    const { memory, ids } = await open();
    await memory.remember({ id: 'a', text: 'She adopted two dogs', time: new Date('2020-01-01') });
    await memory.remember({ id: 'b', text: 'The Who played at the café' });
    expect(await memory.recall('Who is adopting a dog?')).toEqual([
      { id: 'a', text: 'She adopted two dogs', score: expect.any(Number) },
    ]);
    expect([await ids('the who'), await ids('CAFE'), await ids(''), await ids('?!')]).toEqual([['b'], ['b'], [], []]);
    await memory.remember({ id: 'a', text: 'She has a cat' });
    expect([await ids('dog'), await ids('cat')]).toEqual([[], ['a']]);
  });

  test('takes quotes and operators as text, and keeps any script and NUL whole', async () => {
    const { memory, ids } = await open();
    const texts = {
      nul: 'left\0right \ud83d',
      ja: '私は東京に住んでいます',
      ru: 'Живёт в Москве',
      hi: 'मुझे चाय पसंद है',
      ko: '서울에 살아요',
      th: 'ฉันชอบกาแฟ',
      emoji: 'likes 🍕',
    };
    await memory.rememberAll(Object.entries(texts).map(([id, text]) => ({ id, text })));
    const queries = { nul: 'right\0', ja: '東京', ru: 'москве', hi: 'चाय', ko: '서울', th: 'กาแฟ', emoji: '🍕' };
    for (const [id, query] of Object.entries(queries))
      expect(await memory.recall(query)).toMatchObject([{ id, text: texts[id] }]);
    for (const query of [
      '"left',
      'NOT left',
      '-left*',
      'left:* & !(x) <-> y',
      "left'; drop table memories; --",
      'NEAR(left ?) %_\\',
    ])
      expect(await ids(query), query).toEqual(['nul']);
  });

  test("another scope's or tenant's memories are never found, and move no score", async () => {
    const { runtime, memory } = await open();
    const time = Date.now() + DAY;
    await memory.rememberAll([
      { text: 'green tea', time },
      { text: 'tea with milk and honey', time },
    ]);
    const before = await memory.recall('green tea');
    for (const other of [runtime.memory('m2'), runtime.tenant('other').memory('m')])
      await other.rememberAll(Array.from({ length: 50 }, () => ({ text: 'green' })));
    expect(await memory.recall('green tea')).toEqual(before);
    expect(await runtime.tenant('other').memory('m').forget(before[0].id)).toBe(false);
    expect([await runtime.memory('m2').forgetAll(), (await memory.list()).items.length]).toEqual([50, 2]);
  });

  test('ranks the recent, the important and the undecayed first, within a number of tokens', async () => {
    const { memory, ids } = await open();
    const ago = (days) => Date.now() - days * DAY;
    await memory.rememberAll([
      { id: 'important', text: 'tea', time: ago(400), importance: 1 },
      { id: 'recent', text: 'tea', time: ago(1) },
      { id: 'old', text: 'tea', time: ago(300) },
      { id: 'decayed', text: 'tea', time: ago(2), halfLifeDays: 1 },
      { id: 'long', text: 'tea '.repeat(100), importance: 1 },
    ]);
    expect(await ids('tea')).toEqual(['long', 'important', 'recent', 'old', 'decayed']);
    expect(await ids('tea', { tokens: 20, limit: 2 })).toEqual(['important', 'recent']);
  });

  test('keeps the latest fact on a topic, in whatever order they arrive', async () => {
    const { memory, ids } = await open();
    for (const [id, time] of [
      ['Paris', 1],
      ['Rome', 3],
      ['Oslo', 2],
    ] as const)
      await memory.remember({ id, text: `Lives in ${id}`, topic: 'home', time });
    expect(await ids('lives')).toEqual(['Rome']);
  });

  test('leaves no row of what has expired, decayed away or been forgotten', async () => {
    const { memory, ids, rows } = await open({ embedding });
    await memory.rememberAll([
      { text: 'tea expired', expiresAt: Date.now() - DAY },
      { text: 'tea decayed', time: Date.now() - 11 * DAY, halfLifeDays: 1 },
      { id: 'kept', text: 'tea kept', expiresAt: Date.now() + DAY },
    ]);
    expect(await ids('tea')).toEqual(['kept']);
    expect(JSON.stringify(await rows())).not.toMatch(/expired|decay/);
    expect([await memory.forget('kept'), await memory.forget('kept'), await rows()]).toEqual([true, false, []]);
    await memory.remember({ text: 'again' });
    expect([await memory.forgetAll(), await rows()]).toEqual([1, []]);
  });

  test('after any writes, made at once, it scores as a scope that was given only the survivors', async () => {
    const { runtime } = await open();
    const text = fc
      .array(fc.constantFrom('red', 'green', 'blue', 'tea', '茶'), { minLength: 1 })
      .map((words) => words.join(' '));
    const writes = fc.array(fc.tuple(fc.constantFrom('a', 'b', 'c', 'd'), fc.option(text, { freq: 3 })), {
      minLength: 6,
    });
    for (const [round, sample] of fc.sample(writes, { seed: 6, numRuns: 8 }).entries()) {
      const [used, fresh] = [runtime.memory(`used${round}`), runtime.memory(`fresh${round}`)];
      // Times far apart and in the future, so that neither neighbours nor age count.
      await Promise.all(
        sample.map(([id, text]) =>
          text ? used.remember({ id, text, time: 4e12 + id.charCodeAt(0) * DAY }) : used.forget(id),
        ),
      );
      await fresh.rememberAll((await used.list()).items.reverse());
      expect(await used.recall('red tea 茶')).toEqual(await fresh.recall('red tea 茶'));
    }
  });

  test('finds the best among thousands, and lists them in pages', async () => {
    const { memory, ids } = await open();
    for (const thousand of [0, 1, 2])
      await memory.rememberAll(
        Array.from({ length: 1000 }, (_, n) => ({
          id: `${thousand}.${n}`,
          text: n === 7 ? 'tea tea' : `tea or n${n}`,
          time: 1,
        })),
      );
    expect(await ids('tea', { limit: 3 })).toEqual(['2.7', '1.7', '0.7']);
    const { items, next } = await memory.list({ limit: 1000 });
    expect([items[0].id, (await memory.list({ cursor: next })).items[0].id]).toEqual(['2.999', '1.999']);
  });

  test('refuses a bad memory with its whole batch, and stores no secret', async () => {
    const { runtime, memory, rows } = await open({ secrets: ['hunter2hunter2'] });
    const bad = [
      { text: ' ' },
      { txt: 'x' },
      null,
      { text: 'x', time: 'soon' },
      { text: 'x', importance: 2 },
      { text: 'x', id: '\0' },
    ];
    for (const given of bad)
      await expect(memory.rememberAll([{ text: 'good' }, given as never])).rejects.toMatchObject({
        code: 'invalid_input',
      });
    await expect(memory.remember({ text: 'x'.repeat(100_001) })).rejects.toMatchObject({ code: 'limit_exceeded' });
    expect(() => runtime.memory('')).toThrow(/scope/);
    expect(await rows()).toEqual([]);
    await memory.remember({ text: 'The key is hunter2hunter2' });
    expect(JSON.stringify(await rows())).toMatch(/^(?!.*hunter).*redacted/);
  });

  test('arrives whole in a copy of the store', async () => {
    const [from, to] = [sqliteDb(), await newDb()];
    const source = (await openRuntime({ db: from, embedding })).memory('m');
    await source.rememberAll(['green tea', 'black coffee\0'].map((text) => ({ text, time: 4e12 })));
    await copyStore(from, to);
    const copy = (await openRuntime({ db: to, embedding })).memory('m');
    const expected = (await source.recall('tea')).map((found) => ({ ...found, score: expect.closeTo(found.score, 4) }));
    expect([expected.length, await copy.recall('tea')]).toEqual([2, expected]);
  });

  test('recalls at least 0.60 of the evidence in LoCoMo by words alone', async (context) => {
    const path = needData(context, 'locomo.jsonl');
    const { questions, recall } = await evidenceRecall((await open()).runtime, path);
    expect(questions).toBe(759);
    expect(recall).toBeGreaterThanOrEqual(0.6);
  }, 120_000);
});

test("what is forgotten is in none of a SQLite store's files", async () => {
  const db = sqliteDb();
  const memory = (await openRuntime({ db })).memory('m');
  const onDisk = () => readdirSync(dirname(db)).some((name) => readFileSync(join(dirname(db), name)).includes('xyzzy'));
  await memory.remember({ id: 'a', text: 'The word is xyzzy' });
  await memory.rememberAll(Array.from({ length: 500 }, (_, n) => ({ text: `The word is w${n} or z${n}` })));
  expect(onDisk()).toBe(true);
  await memory.forget('a');
  expect(onDisk()).toBe(false);
});
