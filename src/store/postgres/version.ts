import { PerdureError } from '../../kernel/errors.js';
import type { Sql } from '../database.js';
import { DEFAULT_SCHEMA } from './url.js';

/** The one table that belongs to the driver and not to the store. */
export const VERSION_TABLE = 'schema_version';
// "Prdr".
const MIGRATION_LOCK = 0x50726472;

/** Only reads, so that a stranger's schema or a newer store is left as it is. */
export async function readVersion(sql: Sql, location: string, schema: string): Promise<number> {
  const [found] = await sql.all<{ tables: number; ours: number; encoding: string }>(
    `select count(*) as tables, count(*) filter (where tablename = ?) as ours, current_setting('server_encoding') as encoding
     from pg_tables where schemaname = 'perdure'`,
    [VERSION_TABLE],
  );
  if (found?.ours) {
    const [row] = await sql.all<{ version: number }>(`select version from perdure.${VERSION_TABLE}`);
    return row?.version ?? 0;
  }
  if (found?.tables) {
    const message = `The schema "${schema}" in ${location} holds another program's tables. Name another database with --db, or another schema with perdure_schema=NAME in its URL.`;
    throw new PerdureError('store_corrupt', message);
  }
  if (found?.encoding !== 'UTF8') {
    const message = `${location} is encoded as ${found?.encoding}, which cannot hold all text. Make one with: createdb --encoding UTF8 --template template0`;
    throw new PerdureError('store_failed', message);
  }
  return 0;
}

/** Waits until no other process is migrating, and keeps them out until this transaction ends. */
export async function lockVersion(sql: Sql, location: string, schema: string): Promise<number> {
  // A copy holds the locks of two stores, which may be in one database.
  const lock = schema === DEFAULT_SCHEMA ? MIGRATION_LOCK : `${MIGRATION_LOCK}, hashtext('${schema}')`;
  await sql.script(
    `set local lock_timeout = 0; set local statement_timeout = 0; select pg_advisory_xact_lock(${lock})`,
  );
  const version = await readVersion(sql, location, schema);
  if (version > 0) return version;
  // `if not exists` would need the right to create schemas, even where an administrator has made this one.
  const schemas = await sql.all("select 1 from pg_namespace where nspname = 'perdure'");
  if (schemas.length === 0) await sql.script('create schema perdure');
  await sql.script(`create table if not exists perdure.${VERSION_TABLE} (version integer not null)`);
  return 0;
}

export async function writeVersion(sql: Sql, version: number): Promise<void> {
  await sql.all(`delete from perdure.${VERSION_TABLE}`);
  await sql.insert(VERSION_TABLE, [{ version }]);
}
