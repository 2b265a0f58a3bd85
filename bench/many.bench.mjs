import { contenders, work } from './support/contest.mjs';
import { compare } from './support/report.mjs';

const STEPS = 20;

export function many(bench, kind, subjects) {
  const sessions = bench.scaled(100);
  const title = `${sessions} sessions of ${STEPS} steps, on ${kind === 'sqlite' ? 'SQLite' : 'PostgreSQL'}`;
  return compare(title, contenders(bench, subjects), bench.runs, async (subject) => {
    const { ms, lastMs, peakMegabytes } = await bench.stores.lend(kind, (db) =>
      work('runSessions', { subject, db, steps: STEPS, sessions, rounds: 3 }),
    );
    const steps = sessions * STEPS;
    return {
      'ms a step': ms / steps,
      'steps a second': (1000 * steps) / ms,
      'in the third round': (1000 * steps) / lastMs,
      'peak MB': peakMegabytes,
    };
  });
}

export default (bench) => many(bench, 'sqlite', ['perdure', 'langgraph', 'bare']);
