import { digest } from '../../kernel/ids.js';
import type { Sql } from '../database.js';
import { Records } from '../records.js';

// Which session ids have been removed lately. A record's key is the period and a hash of the id, and it holds nothing else.
const KIND = 'removed';
const PERIOD_MS = 30 * 86_400_000;

/** Also forgets removals from before the last period, so that pruning does not leave a row for each session for good. */
export async function noteRemoved(sql: Sql, tenant: string, ids: readonly string[], now: number): Promise<void> {
  const records = new Records<true>(sql, KIND);
  for (const id of ids) await records.add(tenant, keyOf(id, now), true);
  const query = 'delete from perdure.records where kind = ? and tenant = ? and key < ?';
  await sql.all(query, [KIND, tenant, periodOf(now - PERIOD_MS)]);
}

/** Whether a session with this id was removed in the period of `now`, or in the one before. */
export async function wasRemoved(sql: Sql, tenant: string, id: string, now: number): Promise<boolean> {
  const query = 'select key from perdure.records where kind = ? and tenant = ? and key in (?)';
  return (await sql.all(query, [KIND, tenant, [keyOf(id, now), keyOf(id, now - PERIOD_MS)]])).length > 0;
}

function keyOf(id: string, time: number): string {
  return `${periodOf(time)}/${digest(id)}`;
}

function periodOf(time: number): string {
  return String(Math.floor(time / PERIOD_MS)).padStart(6, '0');
}
