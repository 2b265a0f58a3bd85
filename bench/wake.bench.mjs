import { inNewProcess } from './support/process.mjs';
import { compare } from './support/report.mjs';

export default function wake(bench) {
  const perSecond = bench.scaled(1000);
  const kinds = bench.stores.hasPostgres() ? ['postgres', 'sqlite'] : ['sqlite'];
  return compare(
    `${perSecond} wake-ups a second, from message to running in another process`,
    kinds,
    bench.runs,
    (kind) =>
      bench.stores.lend(kind, (db) =>
        inNewProcess(new URL('support/wake.mjs', import.meta.url), 'handle', {
          db,
          sessions: perSecond,
          perSecond,
          seconds: 5,
        }),
      ),
  );
}
