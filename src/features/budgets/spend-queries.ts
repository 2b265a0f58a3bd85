import { setImmediate } from 'node:timers/promises';
import type { Sql } from '../../store/database.js';

const SESSIONS_AT_ONCE = 50;

type ModelOutcome = { harness: string; time: number; data: string };

/** The uids of the sessions, children included, that have changed since a time. The latest come first. */
export async function activeSessions(sql: Sql, tenant: string, since: number, limit: number): Promise<string[]> {
  const rows = await sql.all<{ uid: string }>(
    'select uid from perdure.sessions where tenant = ? and updated_at >= ? order by updated_at desc, uid desc limit ?',
    [tenant, since, limit],
  );
  return rows.map(({ uid }) => uid);
}

/** The events that ended these sessions' model attempts since a time. Their order decides that of a report's lines. */
export async function* modelOutcomes(sql: Sql, uids: readonly string[], since: number): AsyncGenerator<ModelOutcome> {
  for (let from = 0; from < uids.length; from += SESSIONS_AT_ONCE) {
    yield* await sql.all<ModelOutcome>(
      `select s.harness, e.time, e.data from perdure.events e join perdure.sessions s on s.uid = e.uid
       where e.uid in (?) and e.time >= ? and e.type in ('model.completed', 'model.failed', 'model.late')
       order by e.uid, e.seq`,
      [uids.slice(from, from + SESSIONS_AT_ONCE), since],
    );
    // SQLite answers without yielding, and the process has sessions to run.
    await setImmediate();
  }
}
