import { BatchBudgets } from '../commit/budgets.js';
import { BatchEffects, openKeys } from '../commit/effects.js';
import type { Database, Dialect, Sql } from '../database.js';

const PAGE_ROWS = 1000;
const IN_A_TURN = "select uid from perdure.sessions where uid = effects.uid and status in ('running', 'waiting')";

/** Puts the open calls of these sessions in doubt, with their keys and units kept. Lock the sessions first, if they exist. */
export async function abandonEffects(sql: Sql, dialect: Dialect, uids: readonly string[], now: number): Promise<void> {
  const keys = await openKeys(sql, uids);
  if (keys.length === 0) return;
  const budgets = new BatchBudgets();
  const effects = new BatchEffects(budgets, now);
  await effects.rows.lock(sql, dialect, now, keys, new Map());
  await budgets.load(sql, dialect, now, [], effects.rows.budgetKeys());
  for (const row of effects.rows.all()) if (row.uid !== null && uids.includes(row.uid)) effects.orphan(row);
  await budgets.save(sql);
  await effects.save(sql, dialect);
}

/** Finds the calls whose turns were ended, or whose sessions were removed, by a release that knows nothing of reservations. */
export async function abandonStaleEffects(database: Database): Promise<void> {
  const stale = `select distinct uid from perdure.effects where uid is not null and not exists (${IN_A_TURN})`;
  const uids = (await database.all<{ uid: string }>(`${stale} limit ${PAGE_ROWS}`)).map(({ uid }) => uid);
  if (uids.length === 0) return;
  const { dialect } = database;
  await database.transaction(async (sql, now) => {
    await sql.all(`select uid from perdure.sessions where uid in (?) order by uid ${dialect.lock}`, [uids]);
    const still = await sql.all<{ uid: string }>(`${stale} and uid in (?)`, [uids]);
    await abandonEffects(
      sql,
      dialect,
      still.map(({ uid }) => uid),
      now,
    );
  });
}

/** Deletes a page of the rows that have expired. True if there may be more. */
export async function deleteExpiredEffects(database: Database): Promise<boolean> {
  const expired = `select key from perdure.effects
    where tenant in (select name from perdure.tenants) and expires_at <= NOW_MS
      and (state = 'done' or (state = 'orphan' and name is null))`;
  if ((await database.all(`${expired} limit 1`)).length === 0) return false;
  await database.transaction((sql) =>
    sql.all(`delete from perdure.effects where key in (${expired} limit ${PAGE_ROWS} ${database.dialect.lockOrSkip})`),
  );
  return true;
}
