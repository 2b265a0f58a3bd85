import { contenders, work } from './support/contest.mjs';
import { compare } from './support/report.mjs';

const STEPS = 20;
// The engine compiles the code during the first two rounds, so those after them show a worker that has been up a while.
const [ROUNDS, COLD_ROUNDS] = [5, 2];

export function many(bench, kind, subjects) {
  const sessions = bench.scaled(100);
  const title = `${sessions} sessions of ${STEPS} steps, on ${kind === 'sqlite' ? 'SQLite' : 'PostgreSQL'}`;
  return compare(title, contenders(bench, subjects), bench.runs, async (subject) => {
    const { times, peakMegabytes } = await bench.stores.lend(kind, (db) =>
      work('runSessions', { subject, db, steps: STEPS, sessions, rounds: ROUNDS }),
    );
    const stepMs = (rounds) => rounds.reduce((sum, ms) => sum + ms) / (rounds.length * sessions * STEPS);
    const [cold, warm] = [stepMs(times.slice(0, 1)), stepMs(times.slice(COLD_ROUNDS))];
    return {
      'ms a step': warm,
      'steps a second': 1000 / warm,
      'in a new process': 1000 / cold,
      'peak MB': peakMegabytes,
    };
  });
}

export default (bench) => many(bench, 'sqlite', ['perdure', 'langgraph', 'bare']);
