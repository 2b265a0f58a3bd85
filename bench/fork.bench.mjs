import { contenders, work } from './support/contest.mjs';
import { inNewProcess } from './support/process.mjs';
import { compare } from './support/report.mjs';

const SHORT_STEPS = 10;
const FORKS = 50;

export default async function fork(bench) {
  const steps = bench.scaled(1000);
  const afterRun = (subject, steps, measure) =>
    bench.stores.lend('sqlite', async (db) => {
      const { mark } = await work('runSessions', { subject, db, steps, sessions: 1, warm: false });
      return measure({ subject, db, steps, mark });
    });

  const subjects = contenders(bench, ['perdure', 'langgraph', 'bare']);
  await compare(
    `Fork ${steps} steps with new input, to the first model call, on SQLite`,
    subjects,
    bench.runs,
    (subject) =>
      afterRun(subject, steps, (run) => work('untilModelCall', { ...run, action: 'fork', replies: steps + 1 })),
  );
  if (!subjects.includes('perdure')) return;
  await compare(
    "Perdure's fork() alone, by the parent's length",
    [`${SHORT_STEPS} steps`, `${steps} steps`],
    bench.runs,
    (size) =>
      afterRun('perdure', Number.parseInt(size, 10), (run) => inNewProcess(import.meta.url, 'forkRepeatedly', run)),
  );
}

export async function forkRepeatedly({ db }) {
  const runtime = await (await import('../dist/index.js')).createRuntime({ db, worker: false });
  const parent = runtime.session('s0');
  await parent.fork();
  const start = performance.now();
  for (let count = 0; count < FORKS; count++) await parent.fork();
  return { ms: (performance.now() - start) / FORKS };
}
