import { expect, test } from 'vitest';
import { scopeOf } from '../../src/memory/rows.js';
import { copyStore } from '../../src/store/copy/copy.js';
import { openRuntime } from '../support/runtime.js';
import { onEachStore, sqliteDb } from '../support/stores.js';

const SIZE = 4200;
// Not a multiple of eight, so that the last byte of signs is part full.
const DIMENSIONS = 100;
const noise = (seed: number, index: number) => (Math.sin(seed * 12.9898 + index * 78.233) * 43_758.5453) % 1;
/** Texts that end in one number mean the same. They form five clusters, and no dimension is ever negative. */
const embedding = (texts: string[]) =>
  texts
    .map((text) => Number(text.replace(/\D/g, '')))
    .map((n) => Array.from({ length: DIMENSIONS }, (_, index) => 2 + noise(-1 - (n % 5), index) + noise(n, index)));
const best = async (memory, n) => (await memory.recall(`asked${n}`, { limit: 1 }))[0]?.id;

async function fill(runtime) {
  const memories = Array.from({ length: SIZE }, (_, n) => ({ id: `${n}`, text: `told${n}`, time: n * 1e7 }));
  for (let from = 0; from < SIZE; from += 700) await runtime.memory('m').rememberAll(memories.slice(from, from + 700));
  return runtime.memory('m');
}

onEachStore('search by meaning in a large scope', (newDb) => {
  test('finds nearly all that the exact search finds, in its own scope only, and in a copy', async () => {
    const [from, db] = [sqliteDb(), await newDb()];
    await fill(await openRuntime({ db: from, embedding }));
    await copyStore(from, db);
    const runtime = await openRuntime({ db, embedding });
    await runtime.tenant('other').memory('m').remember({ id: 'other', text: 'told9000' });
    const nearest = async (n, exact) => [
      ...(await runtime.core.memories.nearest(scopeOf('default', 'm'), `${n}`, 50, exact)).keys(),
    ];
    let shared = 0;
    for (let n = 9000; n < 9010; n++) {
      const found = await nearest(n, false);
      shared += (await nearest(n, true)).slice(0, 10).filter((number) => found.includes(number)).length;
    }
    expect(shared).toBeGreaterThanOrEqual(95);
    // The first, both sides of a block's edge, and both sides of the last sketch's.
    for (const n of [0, 1022, 1023, 4094, 4095, SIZE - 1]) expect(await best(runtime.memory('m'), n)).toBe(`${n}`);
    expect(await best(runtime.memory('m'), 9000)).not.toBe('other');
  });

  test("sees another process's embedding at once, and keeps no trace of what it erases", async () => {
    const db = await newDb();
    const memory = await fill(await openRuntime({ db }));
    let shift = 0;
    const shifting = (texts: string[]) => embedding(texts.map((text) => text.replace('told7', `told${7 + shift}`)));
    const [reader, writer] = [
      await openRuntime({ db, embedding: shifting }),
      await openRuntime({ db, embedding: shifting }),
    ];
    const { database } = writer.core.store;
    const sketches = () => database.all('select digest, sketch from perdure.memory_sketches order by block');
    const reembed = async () => {
      await database.all('delete from perdure.memory_vectors where number = 8');
      await writer.memory('m').refresh();
    };
    expect(await best(reader.memory('m'), 7)).toBeUndefined();
    await writer.memory('m').refresh();
    expect(await best(reader.memory('m'), 7)).toBe('7');
    shift = 9001;
    await reembed();
    expect(await best(reader.memory('m'), 9008)).toBe('7');

    // What is left does not depend on what the erased vector was.
    await memory.forget('7');
    const left = await sketches();
    await database.all('delete from perdure.memory_sketches');
    await database.all('delete from perdure.memory_vectors');
    shift = 0;
    await writer.memory('m').refresh();
    expect([left.length, await sketches()]).toEqual([4, left]);
    await memory.forgetAll();
    expect([await sketches(), await best(reader.memory('m'), 8)]).toEqual([[], undefined]);
  });
});
