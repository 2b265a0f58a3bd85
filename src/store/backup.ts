import { randomUUID } from 'node:crypto';
import { existsSync } from 'node:fs';
import { link, mkdir, open, rename, rm, stat } from 'node:fs/promises';
import { dirname } from 'node:path';
import { isPerdureError, messageOf, PerdureError } from '../kernel/errors.js';
import type { Database } from './database.js';

export interface Backup {
  path: string;
  bytes: number;
}

/** Copies a SQLite store as of one moment, while others go on writing. The file appears whole or not at all. */
export async function backUp(database: Database, path: string, overwrite: boolean): Promise<Backup> {
  if (database.dialect.name !== 'sqlite') {
    const schema = /\?perdure_schema=(\w+)$/.exec(database.location)?.[1] ?? 'perdure';
    throw new PerdureError(
      'invalid_input',
      `Back up a PostgreSQL store with "pg_dump --schema=${schema}", or write its sessions to a file with "perdure export".`,
    );
  }
  await checkTarget(database.location, path, overwrite);
  const draft = `${path}.${randomUUID()}.partial`;
  try {
    await mkdir(dirname(path), { recursive: true });
    await writeCopy(database, draft);
    // Unlike a rename, a link fails if the name has been taken meanwhile.
    await (overwrite ? rename(draft, path) : link(draft, path));
    return { path, bytes: (await stat(path)).size };
  } catch (error) {
    if (isPerdureError(error)) throw error;
    throw new PerdureError('invalid_input', `Cannot write the backup ${path}: ${messageOf(error)}`, { cause: error });
  } finally {
    await rm(draft, { force: true }).catch(() => {});
  }
}

async function checkTarget(store: string, path: string, overwrite: boolean): Promise<void> {
  const [source, target] = await Promise.all([store, path].map((file) => stat(file).catch(() => undefined)));
  // SQLite would apply a leftover write-ahead log to the new file, and so damage it.
  if ((target && target.ino === source?.ino && target.dev === source.dev) || existsSync(`${path}-wal`))
    throw new PerdureError('conflict', `${path} is a store that is in use, or was not closed. Name another file.`);
  if (target && !overwrite)
    throw new PerdureError('conflict', `${path} already exists. Name another file, or replace it with --force.`);
}

async function writeCopy(database: Database, path: string): Promise<void> {
  const file = await open(path, 'wx', 0o600);
  try {
    await database.all('vacuum into ?', [path]);
    await file.sync();
  } finally {
    await file.close();
  }
}
