/** Copies of ./app that have installed Next.js and the packed tarball. */
import { execFileSync } from 'node:child_process';
import { cpSync, mkdirSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import { expect } from 'vitest';
import { startProcess } from '../support/cli.js';

const ROOT = resolve(import.meta.dirname, '../..');
// Outside the checkout, whose node_modules has every optional peer.
const CACHE = process.env.PERDURE_NEXT_CACHE ?? join(homedir(), '.cache/perdure/next');
const NEXT = 'node_modules/next/dist/bin/next';

const npm = (cwd: string, ...args: string[]) => execFileSync('npm', args, { cwd, encoding: 'utf8', stdio: 'pipe' });

let tarball: string | undefined;

/** The folder is kept between runs, so that only the tarball is installed again. */
export function install(name: string, peers: string[] = []) {
  const dir = join(CACHE, name);
  mkdirSync(dir, { recursive: true });
  writeFileSync(join(dir, 'package.json'), JSON.stringify({ private: true }));
  rmSync(join(dir, 'node_modules/perdure'), { recursive: true, force: true });
  tarball ??= JSON.parse(npm(ROOT, 'pack', '--json', '--pack-destination', CACHE))[0].filename;
  const quietly = ['--no-package-lock', '--ignore-scripts', '--prefer-offline', '--no-audit', '--no-fund'];
  npm(dir, 'install', ...quietly, join(CACHE, String(tarball)), 'next@16', 'react@19', 'react-dom@19', ...peers);
  return dir;
}

/** Leaves nothing in the folder but its packages, the app and this configuration. */
export function configure(dir: string, config: object = {}) {
  for (const name of readdirSync(dir).filter((each) => !['node_modules', 'package.json'].includes(each)))
    rmSync(join(dir, name), { recursive: true });
  cpSync(join(import.meta.dirname, 'app'), dir, { recursive: true });
  cpSync(join(ROOT, 'test/package/bundled-agents.mjs'), join(dir, 'agents.mjs'));
  writeFileSync(join(dir, 'next.config.mjs'), `export default ${JSON.stringify(config)};\n`);
}

export async function nextBuild(cwd: string, ...flags: string[]) {
  const env = { NODE_ENV: undefined };
  const { status, stdout, stderr } = await startProcess(process.execPath, [NEXT, 'build', ...flags], { cwd, env }).done;
  expect(status, stdout + stderr).toBe(0);
  expect(stdout + stderr).not.toMatch(/warning|⚠|Starting a runtime/i);
}

/** `next start` or `next dev`, once it listens. */
export function next(command: 'start' | 'dev', cwd: string, env: Record<string, string>) {
  return listen([NEXT, command, '--hostname', '127.0.0.1', '--port', '0'], cwd, env);
}

export async function listen(args: string[], cwd: string, env: Record<string, string>) {
  const server = startProcess(process.execPath, args, { cwd, env: { NODE_ENV: undefined, ...env } });
  const [, origin] = await server.shown(/Local: +(\S+)\n[\s\S]*Ready in/);
  return { ...server, origin, url: `${origin}${env.PREFIX ?? ''}/agents` };
}
