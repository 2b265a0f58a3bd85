import { randomBytes } from 'node:crypto';
import pg from 'pg';
import { inject, onTestFinished, type TestContext } from 'vitest';
import { openDatabase } from '../../src/store/open.js';
import { need } from './needs.js';
import { findProgram, NO_POSTGRES, startPostgres, withDatabase } from './postgres-server.js';

/** Skips the test unless this run has a PostgreSQL. */
export function needPostgres(context: Pick<TestContext, 'skip'>) {
  need(context, inject('postgresDesk'), `${NO_POSTGRES}, or set PERDURE_TEST_PG`);
}

/** Kept between tests, since connecting costs the server a process. */
let admin: pg.Pool | undefined;

/** The URL of an empty database on this run's PostgreSQL, which is dropped when the test ends. */
export async function postgresDb() {
  // A kept connection could be closed by the desk just as it is used again.
  const response = await fetch(inject('postgresDesk'), { headers: { connection: 'close' } });
  const server = await response.text();
  if (!response.ok) throw new Error(server);
  const name = `perdure_test_${randomBytes(6).toString('hex')}`;
  admin ??= new pg.Pool({ connectionString: server, allowExitOnIdle: true }).on('error', () => {});
  await admin.query(`create database ${name}`);
  onTestFinished(async () => void (await admin?.query(`drop database ${name} with (force)`)));
  return withDatabase(server, name);
}
/** A connection to `db` that is closed when the test ends. */
export async function connectTo(db: string, leaseMs?: number) {
  const database = await openDatabase(db, undefined, leaseMs);
  onTestFinished(() => database.close());
  return database;
}

/** A PostgreSQL for this test alone, which it may configure and restart. */
export async function ownPostgres(context: Pick<TestContext, 'skip'>, ...options: Parameters<typeof startPostgres>) {
  need(context, findProgram('initdb'), NO_POSTGRES);
  const server = await startPostgres({ fsync: 'off', ...options[0] }, options[1]);
  onTestFinished(server.stop);
  return server;
}
