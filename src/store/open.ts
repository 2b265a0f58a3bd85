import { type Clock, systemClock } from '../kernel/clock.js';
import type { Database } from './database.js';
import { migrate } from './migrations.js';
import { SqlStore } from './sql-store.js';
import { SqliteDatabase } from './sqlite.js';

export const DEFAULT_DB = '.perdure/perdure.db';

/** Connects without reading or changing anything. */
export async function openDatabase(db: string, clock: Clock = systemClock): Promise<Database> {
  return new SqliteDatabase(db, clock);
}

/** Opens the store at `db`, making it or bringing it up to date if need be. */
export async function openStore(db: string, clock: Clock = systemClock): Promise<SqlStore> {
  const database = await openDatabase(db, clock);
  try {
    await migrate(database);
  } catch (error) {
    await database.close();
    throw error;
  }
  return new SqlStore(database, clock);
}
