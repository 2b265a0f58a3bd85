import assert from 'node:assert/strict';
import { inNewProcess } from './support/process.mjs';
import { compare } from './support/report.mjs';

const ROUNDS = 100;
const BATCH = 500;

export default async function boardAge(bench) {
  await compare(
    'A board on SQLite, by its finished tasks: one task added, claimed and finished; reading the board; reading a finished task',
    ['0 finished', `${bench.scaled(10_000)} finished`],
    bench.runs,
    (size) =>
      bench.stores.lend('sqlite', async (db) => {
        await inNewProcess(import.meta.url, 'fill', { db, finished: Number.parseInt(size, 10) });
        return inNewProcess(import.meta.url, 'measure', { db });
      }),
  );
}

async function open(db) {
  const { board, createRuntime, workflow } = await import('../dist/index.js');
  const quick = workflow({ name: 'quick', run: (_ctx, { title }) => `${title} is done.` });
  const agents = [board({ name: 'chores', roles: { quick, hands: 'outside' }, concurrency: 100 })];
  const runtime = await createRuntime({ db, agents });
  return { runtime, chores: runtime.board('chores') };
}

export async function fill({ db, finished }) {
  const { runtime, chores } = await open(db);
  for (let from = 0; from < finished; from += BATCH) {
    const length = Math.min(BATCH, finished - from);
    await chores.add(Array.from({ length }, (_, index) => ({ title: `Task ${from + index}` })));
    await runtime.session('board:chores').settled();
  }
  assert.equal((await chores.state()).counts.done, finished);
  await runtime.close();
  return {};
}

/** A read costs more as the log outgrows its snapshot, so each figure is a mean over many snapshots' worth of rounds. */
export async function measure({ db }) {
  const { chores } = await open(db);
  const totals = { 'task ms': 0, 'board ms': 0, 'finished task ms': 0 };
  const timed = async (figure, act) => {
    const start = performance.now();
    await act();
    totals[figure] += (performance.now() - start) / ROUNDS;
  };
  for (let round = 0; round < ROUNDS; round++) {
    await timed('task ms', async () => {
      await chores.add([{ id: `r${round}`, title: 'Sweep', role: 'hands' }]);
      const { id, lease } = await chores.claim({ role: 'hands', worker: 'bench' });
      assert.equal((await chores.finish(id, lease.token, { result: 'Swept' })).status, 'done');
    });
    await timed('board ms', () => chores.state());
    await timed('finished task ms', () => chores.task('r0'));
  }
  return totals;
}
