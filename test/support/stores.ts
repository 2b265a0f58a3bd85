import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { beforeEach, describe, onTestFinished } from 'vitest';
import { needPostgres, postgresDb } from './postgres.js';

/** A folder that is removed when the test ends. */
export function tempDir() {
  const dir = mkdtempSync(join(tmpdir(), 'perdure-'));
  onTestFinished(() => rmSync(dir, { recursive: true, force: true }));
  return dir;
}

/** The path of a new SQLite store. */
export function sqliteDb() {
  return join(tempDir(), 'test.db');
}

/** Declares the same tests for each kind of store. Call `newDb` inside a test for the `db` of an empty one. */
export function onEachStore(name: string, declare: (newDb: () => Promise<string>, kind: string) => void) {
  describe(`${name}, on SQLite`, () => declare(async () => sqliteDb(), 'sqlite'));
  describe(`${name}, on PostgreSQL`, () => {
    beforeEach((context) => needPostgres(context));
    declare(postgresDb, 'postgres');
  });
}
