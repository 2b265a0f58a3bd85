import { contenders, work } from './support/contest.mjs';
import { compare } from './support/report.mjs';

export default async function storage(bench) {
  const steps = bench.scaled(1000);
  const measure = (kind, name, subjects) =>
    // Sizes do not vary between runs.
    compare(`Stored after ${steps} steps, in ${name}`, contenders(bench, subjects), 1, (subject) =>
      bench.stores.lend(kind, async (db) => {
        await work('runSessions', { subject, db, steps, sessions: 1, warm: false });
        return { MB: (await bench.stores.bytesOf(db)) / 1e6 };
      }),
    );
  await measure('sqlite', 'SQLite', ['perdure', 'langgraph', 'bare']);
  if (bench.stores.hasPostgres()) await measure('postgres', 'PostgreSQL', ['perdure', 'dbos', 'langgraph', 'bare']);
}
