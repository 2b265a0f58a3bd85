// One `perdure serve`, and the measuring of it.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { setTimeout as pause } from 'node:timers/promises';
import { query } from '../support/postgres-server.js';
import { descendantsOf, descriptorsOf, isAlive, statusOf } from './processes.js';

export const CLI = join(import.meta.dirname, '../../dist/cli/main.js');
const OTHER_CONNECTIONS = `select count(*)::int as count from pg_stat_activity
  where datname = current_database() and backend_type = 'client backend' and pid <> pg_backend_pid()`;

export type Server = Awaited<ReturnType<typeof startServer>>;
export type Sample = Awaited<ReturnType<Server['sample']>>;

/** It gets a temporary folder of its own under `dir`, and no variable but `env`. Each line that it logs is a problem. */
export async function startServer(db: string, dir: string, env: object, problems: string[]) {
  const temporary = join(dir, 'tmp');
  mkdirSync(temporary, { mode: 0o755 });
  const node = ['--expose-gc', '--import', join(import.meta.dirname, 'probe.mjs')];
  const serve = ['serve', join(import.meta.dirname, 'agents.ts'), '--db', db, '--port=0', '--json', '--log-level=warn'];
  const child = spawn(process.execPath, [...node, CLI, ...serve], {
    cwd: dir,
    env: { PATH: process.env.PATH, TMPDIR: temporary, DO_NOT_TRACK: '1', OTEL_SDK_DISABLED: 'true', ...env },
    stdio: ['ignore', 'pipe', 'pipe', 'ipc'],
  });
  process.once('exit', () => child.kill('SIGKILL'));
  assert.ok(child.stdout && child.stderr);
  createInterface(child.stderr).on('line', (line) => problems.push(`The server logged: ${line}`));
  const closed = once(child, 'exit');
  const died = closed.then(([status, signal]) => {
    throw new Error(`The server ended with ${signal ?? status}.\n${problems.join('\n')}`);
  });
  const [started] = await Promise.race([once(child.stdout, 'data'), died]);
  const { url, agents }: { url: string; agents: string[] } = JSON.parse(started);
  const pid = Number(child.pid);
  const onPostgres = db.startsWith('postgres:');
  const ports = (onPostgres ? [url, db] : [url]).map((address) => Number(new URL(address).port));

  const temporaryFiles = () => readdirSync(temporary).length;
  const connections = async (): Promise<number> => (onPostgres ? (await query(db, OTHER_CONNECTIONS))[0].count : 0);

  return {
    url,
    agents,
    async sample() {
      child.send('sample');
      const [own] = await Promise.race([once(child, 'message'), died]);
      const { heap, external, rss, cpuMs }: Record<string, number> = own;
      const metrics = await (await fetch(`${url}/metrics`)).text();
      const gauge = (name: string) => Number(new RegExp(`^perdure_${name} (.*)`, 'm').exec(metrics)?.[1]);
      const children = descendantsOf(pid);
      return {
        heap,
        external,
        rss,
        cpuMs,
        childRss: children.reduce((sum, each) => sum + statusOf(each, 'VmRSS') * 1024, 0),
        ...descriptorsOf(pid, ports),
        threads: statusOf(pid, 'Threads'),
        children: children.length,
        temporaryFiles: temporaryFiles(),
        connections: await connections(),
        streams: gauge('open_streams'),
      };
    },
    /** Stops it as a deploy would, and notes whatever outlives it. */
    async stop() {
      const children = descendantsOf(pid);
      child.kill('SIGTERM');
      const [status] = await Promise.race([closed, pause(40_000, ['nothing, in 40 seconds'], { ref: false })]);
      if (status !== 0) problems.push(`At SIGTERM the server exited with ${status}.`);
      await pause(1000);
      const left = {
        processes: children.filter(isAlive).length,
        'temporary files': temporaryFiles(),
        connections: await connections(),
      };
      for (const [what, count] of Object.entries(left))
        if (count > 0) problems.push(`The server left ${count} ${what} behind.`);
    },
  };
}
