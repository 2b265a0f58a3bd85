import { agent, createRuntime, tool } from '../dist/index.js';
import { scriptedModel } from '../dist/testing/index.js';
import { inNewProcess } from './support/process.mjs';
import { compare, percentile } from './support/report.mjs';

const RESUMES = 20;

export default function compacted(bench) {
  const sizes = [200, 2000].map((steps) => `${bench.scaled(steps)} steps`);
  const title =
    'Resume a session that keeps to 8,000 tokens: from a message to its model call, in a new runtime, on SQLite';
  return compare(title, sizes, bench.runs, (size) =>
    bench.stores.lend('sqlite', (db) =>
      inNewProcess(import.meta.url, 'resume', { db, steps: Number.parseInt(size, 10) }),
    ),
  );
}

export async function resume({ db, steps }) {
  let done = 0;
  let calledAt;
  const work = tool({ name: 'work', execute: () => `${++done} `.padEnd(1024, 'x') });
  const model = scriptedModel(() => {
    calledAt = performance.now();
    return done < steps ? { tool: 'work' } : 'Done.';
  });
  const context = { tokens: 8000, model: scriptedModel(() => `${done} steps are done.`) };
  const agents = [agent({ name: 'a', model, tools: [work], context, limits: { steps: steps + 1 } })];
  const times = [];
  for (let round = 0; round <= RESUMES; round++) {
    const runtime = await createRuntime({ db, agents });
    const start = performance.now();
    await (round === 0 ? runtime.start('a', 'Go', { id: 's' }) : runtime.session('s').send('More'));
    const { status } = await runtime.session('s').settled();
    if (status !== 'completed' || done !== steps) throw new Error(`It is ${status} after ${done} steps.`);
    if (round > 0) times.push(calledAt - start);
    await runtime.close();
  }
  return { ms: percentile(times, 0.5) };
}
