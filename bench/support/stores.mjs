import { mkdirSync, mkdtempSync, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { createJiti } from 'jiti';
import { connect } from '../../.cache/modules/store/sqlite/driver.js';

const postgres = await createJiti(import.meta.url).import('../../test/support/postgres-server.ts');
export const { query } = postgres;

// Not the temporary folder, which is often in memory, where an fsync is free.
const FOLDER = join(import.meta.dirname, '../../.cache/bench');

/** Lends out empty stores. All PostgreSQL databases are on one server: PERDURE_TEST_PG, or a new one with default settings. */
export class Stores {
  #server;

  /** Whether there is a PostgreSQL to measure on. If not, it says so. */
  hasPostgres() {
    if (process.env.PERDURE_TEST_PG || postgres.findProgram('initdb')) return true;
    console.log(`\nSkipped: ${postgres.NO_POSTGRES}.`);
    return false;
  }

  /** Calls `use` with the `db` of an empty store of this kind, `sqlite` or `postgres`, and then removes it. */
  lend(kind, use) {
    return kind === 'sqlite' ? this.#lendFile(use) : this.#lendDatabase(use);
  }

  /** Tables and indexes. */
  async bytesOf(db) {
    if (db.includes('://'))
      return Number((await query(db, 'select sum(pg_total_relation_size(relid)) from pg_stat_user_tables'))[0].sum);
    // A write-ahead log is scratch space, which is not counted for PostgreSQL either.
    connect(db).exec('pragma wal_checkpoint(truncate)');
    return statSync(db).size;
  }

  async close() {
    await (await this.#server)?.stop();
  }

  async #lendFile(use) {
    mkdirSync(FOLDER, { recursive: true });
    const dir = mkdtempSync(join(FOLDER, 'store-'));
    try {
      return await use(join(dir, 'store.db'));
    } finally {
      rmSync(dir, { recursive: true, force: true });
    }
  }

  async #lendDatabase(use) {
    if (!process.env.PERDURE_TEST_PG) this.#server ??= postgres.startPostgres();
    const url = process.env.PERDURE_TEST_PG || (await this.#server).url;
    const name = `perdure_bench_${crypto.randomUUID().slice(0, 8)}`;
    await query(url, `create database ${name}`);
    try {
      return await use(postgres.withDatabase(url, name));
    } finally {
      await query(url, `drop database ${name} with (force)`);
    }
  }
}
