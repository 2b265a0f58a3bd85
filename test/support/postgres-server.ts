import { execFile, execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { chownSync, existsSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { setTimeout as pause } from 'node:timers/promises';
import { promisify } from 'node:util';
import pg from 'pg';

// This file does not import vitest, since the benchmarks use it too.

export const NO_POSTGRES = 'PostgreSQL is not installed: apt install postgresql, or put initdb on the PATH';
export const PASSWORD = 'correct-horse';

/** The path of a program on the PATH, or where Debian keeps it. */
export function findProgram(name: string) {
  const debian = '/usr/lib/postgresql';
  const versions = existsSync(debian) ? readdirSync(debian).sort((a, b) => Number(b) - Number(a)) : [];
  const folders = [...(process.env.PATH ?? '').split(delimiter), ...versions.map((v) => join(debian, v, 'bin'))];
  return [...folders, '/usr/sbin'].map((folder) => join(folder, name)).find((path) => existsSync(path));
}

export async function freePort() {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const address = server.address();
  await once(server.close(), 'close');
  return typeof address === 'object' && address ? address.port : 0;
}

/** A private folder, and the user to run a server in it as: PostgreSQL and PgBouncer refuse to run as root. */
export function serverHome() {
  const id = (flag: string) => Number(execFileSync('id', [flag, 'nobody'], { encoding: 'utf8' }));
  const user = process.getuid?.() === 0 ? { uid: id('-u'), gid: id('-g') } : undefined;
  const dir = mkdtempSync(join(tmpdir(), 'perdure-pg-'));
  if (user) chownSync(dir, user.uid, user.gid);
  const write = (name: string, content: string | Buffer) => {
    writeFileSync(join(dir, name), content, { mode: 0o600 });
    if (user) chownSync(join(dir, name), user.uid, user.gid);
    return join(dir, name);
  };
  return { dir, write, runAs: { ...user, cwd: dir } };
}

/** Runs one statement on a connection of its own. */
export async function query(url: string, text: string, values?: unknown[]) {
  const client = new pg.Client(url).on('error', () => {});
  await client.connect();
  try {
    return (await client.query(text, values)).rows;
  } finally {
    await client.end();
  }
}

export function withDatabase(url: string, name: string) {
  return Object.assign(new URL(url), { pathname: `/${name}` }).href;
}

/** Starts a server and waits until `url` answers. Gives the function that ends it. */
export async function launch(program: string, args: string[], runAs: object, url: string) {
  const child = spawn(program, args, { ...runAs, stdio: ['ignore', 'ignore', 'pipe'] });
  const exited = once(child, 'exit');
  const orphaned = () => child.kill('SIGQUIT');
  process.on('exit', orphaned);
  let log = '';
  child.stderr.on('data', (text) => {
    log = (log + text).slice(-4000);
  });
  while (!(await query(url, 'select 1').catch(() => undefined))) {
    if (child.exitCode !== null) throw new Error(`${program} did not start:\n${log}`);
    await pause(20);
  }
  return async (signal: NodeJS.Signals) => {
    child.kill(signal);
    await exited;
    process.off('exit', orphaned);
  };
}

/** A new PostgreSQL on a free loopback port. `files` are put in its data folder's parent, so `../NAME` names one. */
export async function startPostgres(settings: Record<string, string> = {}, files: Record<string, Buffer> = {}) {
  const initdb = findProgram('initdb');
  if (!initdb) throw new Error(NO_POSTGRES);
  const { dir, write, runAs } = serverHome();
  for (const [name, content] of Object.entries(files)) write(name, content);
  const data = ['-D', join(dir, 'data')];
  const account = ['-U', 'perdure', '-A', 'scram-sha-256', '--pwfile', write('password', PASSWORD)];
  await promisify(execFile)(initdb, [...data, ...account, '-E', 'UTF8', '--no-locale', '--no-sync'], runAs);

  const port = await freePort();
  const url = `postgres://perdure:${PASSWORD}@127.0.0.1:${port}/postgres`;
  const all = { port, listen_addresses: '127.0.0.1', unix_socket_directories: '', max_connections: 300, ...settings };
  const args = [...data, ...Object.entries(all).flatMap(([name, value]) => ['-c', `${name}=${value}`])];
  const start = () => launch(join(initdb, '../postgres'), args, runAs, url);
  let end = await start();
  return {
    url,
    port,
    /** Stops it without a checkpoint, as a crash would, and starts it again once `whileDown` is done. */
    async restart(whileDown?: () => Promise<unknown>) {
      await end('SIGQUIT');
      try {
        await whileDown?.();
      } finally {
        end = await start();
      }
    },
    async stop() {
      await end('SIGQUIT');
      rmSync(dir, { recursive: true, force: true });
    },
  };
}
