import { cpSync, mkdirSync, readFileSync, symlinkSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { type BuildOptions, build } from 'esbuild';
import { expect, test } from 'vitest';
import { startProcess } from '../support/cli.js';
import { needPostgres, postgresDb } from '../support/postgres.js';
import { tempDir } from '../support/stores.js';
import { agentsEnv, expectServed, MISSING_FILES, MISSING_SLACK, MISSING_SQLITE, outcomeOf } from './bundled.js';

const ROOT = resolve(import.meta.dirname, '../..');
const SERVER = `
  import { createRuntime } from 'perdure';
  import { serve } from 'perdure/server';
  import { agentsFor } from './agents.mjs';

  createRuntime({ agents: agentsFor(process.env.SITE) })
    .then((runtime) => serve(runtime, { port: 0, basePath: '/agents', log: { level: 'error' } }))
    .then(({ url }) => console.log('Listening on', url));
`;

/** A project that has installed the package and these of its optional peers, and no others. */
function install(...peers: string[]) {
  const dir = tempDir();
  const filter = (path: string) => !path.endsWith('.d.ts');
  for (const name of ['dist', 'package.json'])
    cpSync(join(ROOT, name), join(dir, 'node_modules/perdure', name), { recursive: true, filter });
  const { dependencies } = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8'));
  for (const name of [...Object.keys(dependencies), ...peers]) {
    const link = join(dir, 'node_modules', name);
    mkdirSync(dirname(link), { recursive: true });
    symlinkSync(join(ROOT, 'node_modules', name), link, 'junction');
  }
  cpSync(join(import.meta.dirname, 'bundled-agents.mjs'), join(dir, 'agents.mjs'));
  return dir;
}

async function bundle(resolveDir: string, outfile: string, options: BuildOptions = {}) {
  const stdin = { contents: SERVER, resolveDir };
  const { warnings } = await build({ stdin, outfile, bundle: true, platform: 'node', logLevel: 'silent', ...options });
  expect(warnings).toEqual([]);
  return outfile;
}

async function run(file: string, db: string) {
  return startProcess(process.execPath, [file], { cwd: tempDir(), env: { ...(await agentsEnv()), PERDURE_DB: db } });
}

const LISTENING = /Listening on (\S+)\n/;

test('a CommonJS bundle beside node_modules does everything, and names a missing peer', async () => {
  const dir = install();
  const server = await run(await bundle(dir, join(dir, 'out/server.cjs')), 'store.db');
  const [, url = ''] = await server.shown(LISTENING);
  await expectServed(url);
  expect(await outcomeOf(url, 'coder')).toContain('42');
  expect(await outcomeOf(url, 'querier')).toContain('42');
  expect(await outcomeOf(url, 'slacker')).toMatch(MISSING_SLACK);
});

test('a minified ES module serves with no node_modules, holds its peers, and says what it cannot do', async (context) => {
  needPostgres(context);
  const file = await bundle(install('@slack/web-api'), join(tempDir(), 'server.mjs'), { format: 'esm', minify: true });
  const [, url = ''] = await (await run(file, await postgresDb())).shown(LISTENING);
  await expectServed(url);
  expect(await outcomeOf(url, 'slacker')).toContain('From Slack');
  expect(await outcomeOf(url, 'coder')).toMatch(MISSING_FILES);
  expect(await outcomeOf(url, 'querier')).toMatch(MISSING_FILES);

  const [said] = await (await run(file, 'store.db')).shown(/Listening|: SQLite on Node \d.*\n/);
  expect(said).toMatch(Number.parseInt(process.versions.node, 10) < 24 ? MISSING_SQLITE : 'Listening');
});
