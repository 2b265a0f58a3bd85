import type { Usage } from '../kernel/events.js';
import { addUsage, noUsage } from '../kernel/journal.js';
import type { Sql } from './database.js';

/** By root: what the descendants that are still under way have used, and so have yet to report to their parents. */
export async function unreportedUsage(sql: Sql, roots: readonly string[]): Promise<Map<string, Usage>> {
  const rows = await sql.all<{ root: string; summary: string }>(
    `select root, summary from perdure.sessions
     where root in (?) and status in ('running', 'waiting') and parent is not null
       and not exists (select 1 from perdure.inbox where key = sessions.parent || '/reply:' || sessions.uid and body is null)`,
    [roots],
  );
  const totals = new Map<string, Usage>();
  for (const { root, summary } of rows)
    totals.set(root, addUsage(totals.get(root) ?? noUsage(), JSON.parse(summary).usage));
  return totals;
}
