import { inNewProcess } from './support/process.mjs';
import { compare } from './support/report.mjs';

const SHAPES = { 'all at once': undefined, 'through a map of 16': 16 };

export default async function children(bench) {
  const sizes = [250, 1000, 2000].map((size) => `${bench.scaled(size)} children`);
  for (const [shape, concurrency] of Object.entries(SHAPES)) {
    await compare(`One parent's children, ${shape}, on a worker with 4 slots, on SQLite`, sizes, bench.runs, (size) =>
      bench.stores.lend('sqlite', (db) =>
        inNewProcess(import.meta.url, 'runChildren', { db, count: Number.parseInt(size, 10), concurrency }),
      ),
    );
  }
}

export async function runChildren({ db, count, concurrency }) {
  const { createRuntime, workflow } = await import('../dist/index.js');
  const child = workflow({ name: 'child', run: (ctx, number) => ctx.step('double', () => 2 * number) });
  const parent = workflow({
    name: 'parent',
    uses: [child],
    async run(ctx, length) {
      const numbers = Array.from({ length }, (_, index) => index);
      const doubles = await (concurrency
        ? ctx.map('all', numbers, (each, number) => each.run('child', child, number), { concurrency })
        : Promise.all(numbers.map((number) => ctx.run(`child-${number}`, child, number))));
      return doubles.reduce((sum, double) => sum + double, 0);
    },
  });
  const runtime = await createRuntime({ db, agents: [parent], worker: { concurrency: 4 } });
  await (await runtime.start(parent, 20)).settled();
  const start = performance.now();
  const { output } = await (await runtime.start(parent, count)).settled();
  const ms = performance.now() - start;
  if (output !== count * (count - 1)) throw new Error(`The children's results add up to ${output}.`);
  return { 'ms a child': ms / count, ms };
}
