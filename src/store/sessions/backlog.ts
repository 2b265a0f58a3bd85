import { switchedOff } from '../controls.js';
import type { Sql } from '../database.js';

export interface Backlog {
  /** Sessions that are due, and that no live worker holds. */
  depth: number;
  oldestMs: number;
}

/** Naming the tenants lets the index skip all that is not yet due, so sleeping sessions cost nothing here. */
export const BACKLOG_QUERY = `select count(*) as depth, coalesce(NOW_MS - min(due_at), 0) as oldest from perdure.sessions
  where tenant in (select name from perdure.tenants where not ${switchedOff('tenants.name', "'tenant'")})
    and due_at <= NOW_MS and not ${switchedOff('sessions.tenant', "'agent:' || sessions.harness")}
    and (held is null or not ${switchedOff('sessions.tenant', 'sessions.held')})
    and not exists (select 1 from perdure.reserved_trees kept where kept.uid = sessions.root and lasting = 1)`;

/** The work that waits for a worker. What has been turned off, or is kept for an evaluation, is left out, since more workers would not run it. */
export async function backlogOf(sql: Sql): Promise<Backlog> {
  const [row] = await sql.all<{ depth: number; oldest: number }>(BACKLOG_QUERY);
  return { depth: row?.depth ?? 0, oldestMs: row?.oldest ?? 0 };
}
