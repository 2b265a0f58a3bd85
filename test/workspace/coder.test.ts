import { spawnSync } from 'node:child_process';
import { resolve } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { expect, test } from 'vitest';
import { project, startProcess } from '../support/cli.js';
import { need } from '../support/needs.js';
import { mockProvider } from '../support/provider.js';
import { eventsOf, openRuntime } from '../support/runtime.js';
import { sqliteDb } from '../support/stores.js';
import { needBubblewrap } from './rig.js';

const ROOT = resolve(import.meta.dirname, '../..');

test('the coding example is killed in mid-command, resumes, and forks into two branches', async (context) => {
  await needBubblewrap(context);
  need(context, spawnSync('/usr/bin/python3', ['-V']).status === 0, 'Python is not installed');
  const db = sqliteDb();
  const demo = ['node_modules/jiti/lib/jiti-cli.mjs', 'examples/coder/demo.ts'];
  const { status, stdout, stderr } = await startProcess(process.execPath, demo, { cwd: ROOT, env: { PERDURE_DB: db } })
    .done;
  expect(status, stdout + stderr).toBe(0);
  expect(stdout).toContain('Killed with SIGKILL');

  const runtime = await openRuntime({ db });
  const states = (await runtime.sessions()).items.toReversed();
  expect(states.map(({ output }) => output)).toEqual(Array(3).fill('The tests pass.'));
  const main = runtime.session(states[0].id);
  expect((await eventsOf(main, 'tool.completed'))[0].data.result).toMatchObject({ exitCode: 1 });
  expect((await eventsOf(main, 'tool.started')).at(-1)?.data).toMatchObject({ tool: 'shell', attempt: 2 });

  const inEach = (path: string) =>
    Promise.all(states.map(async ({ id }) => String(await buffer((await runtime.files(id)).read(path)))));
  const shared = '- Add median.\n- Fix the median of an even count.\n';
  expect(await inEach('CHANGES.txt')).toEqual([
    shared,
    `${shared}- With no values, raise ValueError.\n`,
    `${shared}- With no values, return None.\n`,
  ]);
  expect((await inEach('stats.py')).map((text) => /ValueError|None/.exec(text)?.[0])).toEqual([
    undefined,
    'ValueError',
    'None',
  ]);
}, 120_000);

test("an agent file has sandbox tools, with a seed that starts from the file's folder", async () => {
  const provider = await mockProvider([{ calls: [{ tool: 'read_file', args: { path: 'a.txt' } }] }, 'Done.']);
  const yaml = 'name: coder\nmodel: compat/m\ntoolkits:\n  sandbox: { backend: quickjs, seed: { folder: ./project } }';
  const { perdure } = project({ 'team/agent.yaml': yaml, 'team/project/a.txt': 'seeded' }, provider.env);
  expect(await perdure('run', 'team/agent.yaml', 'Read it.')).toMatchObject({ status: 0 });
  expect(provider.requests[1].body.messages.at(-1)).toMatchObject({ role: 'tool', content: 'seeded' });
});
