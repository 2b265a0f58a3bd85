import { type Clock, systemClock } from '../kernel/clock.js';
import { PerdureError } from '../kernel/errors.js';
import type { Database } from './database.js';
import { migrate } from './migrations.js';
import { SqlStore } from './sql-store.js';
import { SqliteDatabase } from './sqlite.js';

export const DEFAULT_DB = '.perdure/perdure.db';
const DEFAULT_LEASE_MS = 10_000;

/** Connects to a SQLite file or a `postgres://` URL, without reading or changing anything. */
export async function openDatabase(
  db: string,
  clock: Clock = systemClock,
  leaseMs = DEFAULT_LEASE_MS,
): Promise<Database> {
  const scheme = /^\s*([a-z][a-z\d+:-]+):\/\//i.exec(db)?.[1]?.toLowerCase();
  if (scheme === undefined) return new SqliteDatabase(db, clock);
  if (scheme === 'postgres' || scheme === 'postgresql')
    return (await import('./postgres.js')).openPostgres(db, leaseMs);
  // Taken for a path, a mistyped URL would make a folder named after its password.
  throw new PerdureError(
    'invalid_config',
    `A store is a SQLite file's path or a postgres:// URL, not a ${scheme}:// URL.`,
  );
}

/** Opens the store at `db`, making it or bringing it up to date if need be. */
export async function openStore(db: string, clock: Clock = systemClock, leaseMs?: number): Promise<SqlStore> {
  const database = await openDatabase(db, clock, leaseMs);
  try {
    await migrate(database);
  } catch (error) {
    await database.close();
    throw error;
  }
  return new SqlStore(database, clock);
}
