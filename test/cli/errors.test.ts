import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { openDatabase } from '../../src/store/open.js';
import { FORMAT } from '../../src/store/schema/format.js';
import { migrate } from '../../src/store/schema/migrations.js';
import { CLI, project, startProcess } from '../support/cli.js';
import { AGENTS, HOSTED, STACK_FRAME } from './fixtures.js';

function expectRefusal(result: { status: number; stderr: string }, status: number, message: RegExp) {
  expect(result.stderr).toMatch(message);
  expect(result.stderr).not.toMatch(STACK_FRAME);
  expect(result.status).toBe(status);
}

test('a missing key is named before any session is stored', async () => {
  const { perdure } = project({ 'a.ts': HOSTED }, { MODEL: 'anthropic/m' });
  expectRefusal(await perdure('run', 'a.ts', 'Hi', '--session', 's1'), 2, /Set ANTHROPIC_API_KEY/);
  expectRefusal(await perdure('show', 's1'), 2, /no session "s1".*perdure ls/);
});

test.for([
  ['a syntax error', '\n\nconst x: = 1;', /a\.ts, line 3\. Syntax error/],
  ['a throw', 'type A = 1;\n\n\nmissing();', /a\.ts, line 4\. missing is not defined/],
  ['a wrong option', `import { agent } from 'perdure';\nagent({ name: 'a', modle: 'x' });`, /line 2\..*"model"/],
  ['a missing package', `import 'not-installed-here/deep';`, /npm install not-installed-here$/m],
  ['no default export', 'export const a = 1;', /export default agent/],
] as const)('an agent file with %s is refused with the cause', async ([, source, message]) => {
  const { dir, perdure } = project({ 'a.ts': source });
  expectRefusal(await perdure('run', 'a.ts', 'Hi'), 2, message);
  expect(readdirSync(dir)).toEqual(['a.ts']);
});

test('commands that only read do not make a store', async () => {
  const { dir, perdure } = project();
  const results = await Promise.all([['ls'], ['doctor'], ['show', 's1'], ['shwo']].map((args) => perdure(...args)));
  expect(results.map(({ status }) => status)).toEqual([0, 0, 2, 2]);
  expect(readdirSync(dir)).toEqual([]);
});

test('a command that needs a store refuses --url, and makes no store', async () => {
  const { dir, perdure } = project();
  for (const result of await Promise.all(
    ['migrate', 'upgrade', 'doctor'].map((name) => perdure(name, '--url', 'http://127.0.0.1:1')),
  ))
    expectRefusal(result, 2, /Use --db instead/);
  expect(readdirSync(dir)).toEqual([]);
});

test('a URL of another kind of database is refused without showing its password', async () => {
  const result = await project().perdure('show', 's1', '--db', 'mysql://me:hunter2@127.0.0.1:1/agents');
  expectRefusal(result, 2, /not a mysql:/);
  expect(result.stderr).not.toContain('hunter2');
});

test('with --json, a wrong flag is reported as JSON too', async () => {
  const { status, json } = await project().perdure('ls', '--limit', 'many', '--json');
  expect([status, json()]).toEqual([
    2,
    { error: { code: 'invalid_input', message: expect.stringContaining('--limit') } },
  ]);
});

test('a corrupt store and a newer one are refused untouched', async () => {
  const { dir, perdure } = project({ 'a.ts': AGENTS, 'corrupt.db': 'not a database\n'.repeat(500) });
  const newer = await openDatabase(join(dir, 'newer.db'));
  await migrate(newer);
  await newer.migrate(async () => FORMAT + 1);
  await newer.close();
  for (const [db, message] of [
    ['corrupt.db', /damaged.*backup/],
    ['newer.db', /newer Perdure.*Install the newer release/],
  ] as const) {
    const before = readFileSync(join(dir, db));
    const [ran, checked] = await Promise.all([perdure('run', 'a.ts', 'Hi', '--db', db), perdure('doctor', '--db', db)]);
    expectRefusal(ran, 1, message);
    expect(checked).toMatchObject({ status: 1, stdout: expect.stringMatching(message) });
    expect(readFileSync(join(dir, db)).equals(before)).toBe(true);
  }
});

test('a disk that fills in mid-run says so, and the session finishes once there is room', async () => {
  const source = `import { workflow } from 'perdure';
    export default workflow({ name: 'w', run: async (ctx) => (await ctx.step('big', () => 'x'.repeat(4e6), { effect: 'read' })).length });`;
  const { dir, perdure } = project({ 'a.ts': source });
  const limited = ['-c', 'ulimit -f 2000; exec "$@"', 'sh', process.execPath, CLI, 'run', 'a.ts', '--session', 's1'];
  const full = await startProcess('sh', limited, { cwd: dir, env: { PERDURE_LEASE_MS: '1000' } }).done;
  expectRefusal(full, 1, /disk is full.*Free some space[\s\S]*perdure resume a\.ts s1/);
  expect(await perdure('resume', 'a.ts', 's1')).toMatchObject({ status: 0, stdout: '4000000\n' });
});
