// `npm run fixtures [-- --force]`: writes this release's stores into test/releases/VERSION, for later releases to finish.
import assert from 'node:assert/strict';
import { execFileSync, spawnSync } from 'node:child_process';
import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readFileSync,
  realpathSync,
  rmSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { join, relative, resolve } from 'node:path';
import { gzipSync } from 'node:zlib';
import { Command } from 'commander';
import { createRuntime } from 'perdure';
import { findProgram, NO_POSTGRES, query, startPostgres } from '../support/postgres-server.js';
import { API_KEY } from './agents.js';
import { type Kind, recordFile, recordOf, storeFile } from './record.js';

/** The stores are written as if at this time, so their sleeps, leases and slots are due whenever the tests run. */
const PAST = Date.UTC(2020, 5, 1);
const HOUR_MS = 3_600_000;
const behindMs = Date.now() - PAST;
const repository = resolve(import.meta.dirname, '../..');

function node(db: string, ...args: string[]) {
  const preload = ['--import', './test/releases/preload.mjs', '--import', 'jiti/register'];
  const env = { PERDURE_DB: db, FIXTURE_BEHIND_MS: String(behindMs), FIXTURE_KEY: API_KEY };
  const options = { cwd: repository, env, encoding: 'utf8', timeout: 120_000 } as const;
  return spawnSync(process.execPath, [...preload, ...args], options);
}

/** Fills a store, and gives the record of it. */
async function fill(db: string, ledger: string) {
  const key = ['keys', 'create', '--role=operator', '--name=desk', '--from-env=FIXTURE_KEY', '--by=release'];
  const made = node(db, 'dist/cli/main.js', ...key);
  assert.equal(made.status, 0, made.stderr);
  for (const life of ['first', 'second']) {
    const { signal, stderr } = node(db, 'test/releases/worker.ts', life, ledger);
    assert.equal(signal, 'SIGKILL', `The ${life} worker did not reach its crash.\n${stderr}`);
  }
  const payments = readFileSync(ledger, 'utf8')
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
  const runtime = await createRuntime({ db, worker: false, telemetry: false });
  try {
    const recorded = await recordOf(runtime, payments);
    const times = Object.values(recorded.sessions).flatMap(({ events }) => events.map(({ time }) => time));
    assert.ok(Math.max(...times) < PAST + HOUR_MS, 'The store read a clock that was not set back.');
    // Nothing public shows a snapshot, since it is only a cache.
    const { store } = runtime.core;
    assert.ok(await store.snapshot(await store.find('default', 'snapshot')), 'No snapshot was written.');
    return recorded;
  } finally {
    await runtime.close();
  }
}

async function writeSqlite(dir: string) {
  const db = join(dir, 'store.db');
  const recorded = await fill(db, join(dir, 'sqlite.ledger'));
  assert.ok(!statSync(`${db}-wal`, { throwIfNoEntry: false })?.size, 'Some commits are still in the write-ahead log.');
  return { recorded, store: readFileSync(db) };
}

async function writePostgres(dir: string, pgDump: string) {
  // PostgreSQL's clock is set back by functions that come before its own in the search path.
  const { url, stop } = await startPostgres({ fsync: 'off', search_path: 'public,pg_catalog' });
  try {
    for (const clock of ['now', 'clock_timestamp', 'statement_timestamp', 'transaction_timestamp']) {
      const body = `select pg_catalog.${clock}() - interval '${behindMs / 1000} seconds'`;
      await query(url, `create function public.${clock}() returns timestamptz language sql as $$ ${body} $$`);
    }
    const recorded = await fill(url, join(dir, 'postgres.ledger'));
    const flags = ['--schema=perdure', '--rows-per-insert=100', '--no-owner', '--no-privileges', '--encoding=UTF8'];
    const dump = execFileSync(pgDump, [...flags, url], { encoding: 'utf8', maxBuffer: 2 ** 28 });
    // The preamble has settings that older servers lack, and both ends have commands that only psql knows.
    const statements = dump.slice(dump.indexOf('CREATE SCHEMA'), dump.lastIndexOf(';') + 1);
    return { recorded, store: Buffer.from(`${statements}\n`) };
  } finally {
    await stop();
  }
}

const command = new Command('npm run fixtures --').option('--force', 'replace those of this version').parse();
const { version } = JSON.parse(readFileSync(join(repository, 'package.json'), 'utf8'));
const folder = join(import.meta.dirname, version);
const shown = relative(repository, folder);
if (existsSync(folder) && !command.opts().force)
  command.error(`${shown} exists. If ${version} is not yet released, replace it with: npm run fixtures -- --force`);
// It must be of the server's own version, which the first on the PATH may not be.
const pgDump = join(realpathSync(findProgram('initdb') ?? command.error(NO_POSTGRES)), '../pg_dump');

const dir = mkdtempSync(join(tmpdir(), 'perdure-fixtures-'));
try {
  const written = { sqlite: await writeSqlite(dir), postgres: await writePostgres(dir, pgDump) };
  const files = (['sqlite', 'postgres'] satisfies Kind[]).flatMap((kind): [string, Buffer][] => [
    [storeFile(kind), written[kind].store],
    [recordFile(kind), Buffer.from(JSON.stringify(written[kind].recorded))],
  ]);
  for (const [name, content] of files)
    for (const path of [dir, repository, process.execPath])
      assert.ok(!content.includes(path), `${name} holds ${path}.`);
  mkdirSync(folder, { recursive: true });
  for (const [name, content] of files) writeFileSync(join(folder, name), gzipSync(content, { level: 9 }));
  console.log(`Wrote ${shown}.`);
} finally {
  rmSync(dir, { recursive: true, force: true });
}
