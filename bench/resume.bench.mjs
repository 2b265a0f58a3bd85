import { setTimeout as pause } from 'node:timers/promises';
import { contenders, work } from './support/contest.mjs';
import { compare } from './support/report.mjs';

// Only the process that is killed has this lease, so that there is little to wait before another may take over.
const LEASE_MS = 1000;

export default function resume(bench) {
  const steps = bench.scaled(1000);
  const title = `Resume ${steps} steps after SIGKILL, to the first model call, on SQLite (the wait for the lease is not counted)`;
  return compare(title, contenders(bench, ['perdure', 'langgraph', 'bare']), bench.runs, (subject) =>
    bench.stores.lend('sqlite', async (db) => {
      await work('crash', { subject, db, steps, leaseMs: LEASE_MS });
      await pause(LEASE_MS);
      return work('untilModelCall', { subject, db, steps, action: 'resume', replies: steps });
    }),
  );
}
