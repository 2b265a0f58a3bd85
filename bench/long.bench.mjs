import { contenders, work } from './support/contest.mjs';
import { compare } from './support/report.mjs';

export default function long(bench) {
  const steps = bench.scaled(1000);
  const subjects = contenders(bench, ['perdure', 'langgraph', 'bare']);
  return compare(`One session of ${steps} steps, on SQLite`, subjects, bench.runs, async (subject) => {
    const run = await bench.stores.lend('sqlite', (db) => work('runSessions', { subject, db, steps, sessions: 1 }));
    return { 'ms a step': run.ms / steps, 'peak MB': run.peakMegabytes };
  });
}
