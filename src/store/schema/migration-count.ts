import type { Dialect, Sql } from '../database.js';
import { FIRST_RELEASED_FORMAT } from './format.js';

/** One row, which says how many migrations the store has had. Perdure 0.1.0 never looks at it. */
export const COUNT_TABLE = 'migrations';

/** A store without the table has had as many migrations as its format says. */
export async function readCount(sql: Sql, dialect: Dialect, format: number): Promise<number> {
  if (!(await hasTable(sql, dialect))) return format;
  const [row] = await sql.all<{ applied: number }>(`select applied from perdure.${COUNT_TABLE}`);
  return row?.applied ?? format;
}

export async function writeCount(sql: Sql, dialect: Dialect, applied: number): Promise<void> {
  if (applied <= FIRST_RELEASED_FORMAT) return;
  if (!(await hasTable(sql, dialect)))
    await sql.script(`create table perdure.${COUNT_TABLE} (applied integer primary key)`);
  await sql.all(`delete from perdure.${COUNT_TABLE}`);
  await sql.insert(COUNT_TABLE, [{ applied }]);
}

async function hasTable(sql: Sql, dialect: Dialect): Promise<boolean> {
  const query =
    dialect.name === 'sqlite'
      ? 'select name from sqlite_schema where name = ?'
      : "select tablename from pg_tables where schemaname = 'perdure' and tablename = ?";
  return (await sql.all(query, [COUNT_TABLE])).length > 0;
}
