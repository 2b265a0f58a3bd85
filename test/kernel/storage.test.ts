import { statSync } from 'node:fs';
import { agent, type Runtime, tool, workflow } from 'perdure';
import { scriptedModel } from 'perdure/testing';
import { expect, test, vi } from 'vitest';
import { openRuntime } from '../support/runtime.js';
import { onEachStore, sqliteDb } from '../support/stores.js';
import { fieldOf } from './fixtures.js';

/** Makes `steps` calls, each of which returns 2 KB. */
function reader(steps: number) {
  return agent({
    name: 'reader',
    model: scriptedModel(({ step }) => (step < steps ? { tool: 'read', args: { step } } : 'Done.')),
    tools: [tool({ name: 'read', effect: 'read', execute: ({ step }) => String(step).padEnd(2048, '.') })],
    limits: { steps: steps + 1 },
  });
}

const snapshotsOf = (runtime: Runtime) =>
  runtime.core.store.database.all<{ seq: number }>('select seq from perdure.snapshots');

onEachStore('storage', (newDb) => {
  test('a usual step costs two commits, and a log that is all transcript gets no snapshot', async () => {
    const runtime = await openRuntime({ db: await newDb(), agents: [reader(50)] });
    const commit = vi.spyOn(runtime.core.store, 'commit');
    expect((await (await runtime.start('reader', 'Go')).settled()).output).toBe('Done.');
    // The turn's start and its end have one each.
    expect(commit).toHaveBeenCalledTimes(2 * 50 + 2);
    expect(await snapshotsOf(runtime)).toEqual([]);
  });

  /** Turns whose steps are large, and are forgotten when the turn ends. */
  async function withSnapshot() {
    const bulky = workflow({
      name: 'bulky',
      run: async (ctx) => (await ctx.step('big', () => 'x'.repeat(20_000))).length,
    });
    const runtime = await openRuntime({ db: await newDb(), agents: [bulky] });
    const session = await runtime.start(bulky);
    for (let turn = 2; turn <= 8; turn++) await session.send(turn);
    await session.settled();
    expect(await snapshotsOf(runtime)).toHaveLength(1);
    return { runtime, session };
  }

  test('a resume reads only what follows the snapshot', async () => {
    const { runtime, session } = await withSnapshot();
    const [{ seq }] = await snapshotsOf(runtime);
    const read = vi.spyOn(runtime.core.store, 'read');
    await session.send('next');
    expect((await session.settled()).output).toBe(20_000);
    expect(read.mock.calls.filter(([, after]) => after < seq)).toEqual([]);
  });

  test.for([
    'delete from perdure.snapshots',
    'update perdure.snapshots set data = substr(data, 1, 40)',
    "update perdure.snapshots set version = 'other'",
    'update perdure.snapshots set seq = 9999',
    `update perdure.snapshots set data = replace(data, '"turn":', '"turn":1')`,
  ])('nothing changes after: %s', async (damage) => {
    const { runtime, session } = await withSnapshot();
    await runtime.core.store.database.all(damage);
    await session.send('next');
    expect(await session.settled()).toMatchObject({ status: 'completed', output: 20_000 });
    expect(await fieldOf(session, 'turn.started', 'turn')).toEqual([1, 2, 3, 4, 5, 6, 7, 8, 9]);
  });
});

test('a SQLite file grows with the number of results, not with its square', async () => {
  const bytesAfter = async (steps: number) => {
    const db = sqliteDb();
    const runtime = await openRuntime({ db, agents: [reader(steps)] });
    expect((await (await runtime.start('reader', 'Go')).settled()).output).toBe('Done.');
    await runtime.close();
    return statSync(db).size;
  };
  const [few, many] = [await bytesAfter(50), await bytesAfter(200)];
  expect(many).toBeLessThan(4 * few);
  expect((many - few) / 150).toBeLessThan(2.5 * 2048);
});
