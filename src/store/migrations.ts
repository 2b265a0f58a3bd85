import { PerdureError } from '../kernel/errors.js';
import { actionTables } from './actions.js';
import { contentTables } from './contents.js';
import type { Database, Dialect } from './database.js';
import { finishedTasksTable } from './finished-tasks.js';
import { fleetTables } from './fleet-schema.js';
import { memoryTables } from './memory-schema.js';
import { coreTables } from './schema.js';
import { spanCursorsTable } from './span-cursors.js';

/** The statements that take a store from one version to the next. */
export type Migration = (dialect: Dialect) => string;

/**
 * A store's version is how many of these it has had. A released migration is never changed, and a new one only adds,
 * so that workers of the release before it keep running through a deploy.
 */
export const MIGRATIONS: readonly Migration[] = [
  coreTables,
  finishedTasksTable,
  memoryTables,
  actionTables,
  contentTables,
  spanCursorsTable,
  fleetTables,
];

/** Brings a store up to date, or refuses it untouched if a newer release wrote it. */
export async function migrate(database: Database, migrations: readonly Migration[] = MIGRATIONS): Promise<void> {
  const check = (version: number): void => {
    if (version <= migrations.length) return;
    throw new PerdureError(
      'store_newer',
      `The store ${database.location} has format ${version}, from a newer Perdure; this one reads up to ${migrations.length}. It was not changed. Upgrade with: npm install perdure@latest`,
    );
  };
  const found = await database.schemaVersion();
  check(found);
  await database.adopt?.();
  if (found === migrations.length) return;
  await database.migrate(async (sql, version) => {
    // Another process may have migrated since the first look.
    check(version);
    for (const migration of migrations.slice(version)) await sql.script(migration(database.dialect));
    return migrations.length;
  });
}
