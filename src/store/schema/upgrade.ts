import { PerdureError } from '../../kernel/errors.js';
import type { Database, Sql } from '../database.js';
import { FORMAT, refuseNewer } from './format.js';
import { migrate } from './migrations.js';

/** Moves a store to this release's format, which older releases refuse, and gives the format that it had. */
export async function upgradeStore(database: Database, { force = false }: { force?: boolean } = {}): Promise<number> {
  let before = await database.schemaVersion();
  if (before === 0) throw new PerdureError('not_found', `There is no store in ${database.location}. Check --db.`);
  await migrate(database);
  if (before === FORMAT) return before;
  await database.migrate(async (sql, format) => {
    // Another process may have upgraded it since the first look.
    refuseNewer(database, format);
    if (format === FORMAT) before = format;
    else if (!force) await refuseOlderWorkers(sql, database.location);
    return FORMAT;
  });
  return before;
}

/** Workers of this release list themselves in `workers`. An older one shows only by its leases. */
async function refuseOlderWorkers(sql: Sql, location: string): Promise<void> {
  const [leased] = await sql.all<{ id: string; owner: string }>(
    `select id, owner from perdure.sessions
     where owner is not null and due_at > NOW_MS and owner not in (select id from perdure.workers)
     order by due_at desc, uid limit 1`,
  );
  if (!leased) return;
  throw new PerdureError(
    'busy',
    `The worker ${leased.owner}, of an older Perdure, is running session "${leased.id}" in ${location}, so the store was not upgraded. Stop every older worker and server first. If that one crashed, wait for its lease to end, or pass --force.`,
  );
}
