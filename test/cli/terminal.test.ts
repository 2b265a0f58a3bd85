import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, type TestContext, test } from 'vitest';
import { CLI, project, startProcess } from '../support/cli.js';
import { need } from '../support/needs.js';
import { mockProvider } from '../support/provider.js';
import { latch } from '../support/runtime.js';
import { AGENTS, HOSTED } from './fixtures.js';

const hasScript = /util-linux/.test(spawnSync('script', ['--version'], { encoding: 'utf8' }).stdout ?? '');

/** The command line on a real pseudo-terminal. */
function inTerminal(context: TestContext, cwd: string, args: string, env = {}) {
  need(context, hasScript, "a pseudo-terminal needs util-linux's script");
  const command = `stty cols 100 rows 40; exec "${process.execPath}" "${CLI}" ${args}`;
  const options = { cwd, input: null, env: { TERM: 'xterm', NO_COLOR: '1', SHELL: '/bin/sh', ...env } };
  const terminal = startProcess('script', ['-qec', command, '/dev/null'], options);
  async function type(after: RegExp, keys: string) {
    await terminal.shown(after);
    terminal.child.stdin.write(keys);
  }
  return { ...terminal, type };
}

test('a chat takes an edited approval, a denial and an answer inline', async (context) => {
  const { dir } = project({ 'a.ts': AGENTS });
  const { type, done } = inTerminal(context, dir, 'run a.ts --session s1');
  await type(/›/, 'charge\r');
  await type(/Approve\?/, '\r'); // Enter alone decides nothing.
  await type(/Approve\?[\s\S]*Approve\?/, 'e\r');
  await type(/Arguments.*5\}/, '\x7f0}\r');
  await type(/✓ charge .* m?s\r[\s\S]*2 steps[\s\S]*›/, 'charge\r');
  await type(/r2[\s\S]*Approve\?/, 'n\r');
  await type(/Reason/, 'Too dear\r');
  await type(/✗ charge[\s\S]*Too dear[\s\S]*4 steps[\s\S]*›/, 'ask\r');
  await type(/Your answer/, '2\r');
  await type(/└ blue[\s\S]*6 steps[\s\S]*›/, '\x04');
  expect(await done).toMatchObject({ status: 0, stdout: expect.stringContaining('perdure run a.ts --session s1') });
  expect(readFileSync(join(dir, 'ledger'), 'utf8')).toBe('{"cents":50}');
});

test('Ctrl-C at an approval leaves the request open', async (context) => {
  const { dir, perdure } = project({ 'a.ts': AGENTS });
  const { type, done } = inTerminal(context, dir, 'run a.ts charge --session s1');
  await type(/Approve\?/, '\x03');
  expect(await done).toMatchObject({ status: 130, stdout: expect.stringContaining('perdure resume a.ts s1') });
  expect((await perdure('show', 's1')).stdout).toContain('perdure approve s1 r1');
});

test("a failed attempt's text is erased before the next is streamed", async (context) => {
  const provider = await mockProvider([{ text: 'Your total\nis 4', cut: 'close' }, 'It is 42.']);
  const { stdout } = await inTerminal(context, project({ 'a.ts': HOSTED }).dir, 'run a.ts Hi', provider.env).done;
  expect(stdout).toContain('is 4\r\x1b[A\x1b[J');
  expect(stdout.split('It is 42.')).toHaveLength(2);
});

test('the answer that an agent gives at its limit is streamed, under the status "last call"', async (context) => {
  const file = HOSTED.replace("name: 'hosted',", "name: 'hosted', limits: { steps: 1 }, atLimit: 'answer',");
  const named = latch();
  const provider = await mockProvider(async ({ index }) => {
    if (index === 0) return { calls: [{ tool: 'look' }] };
    await named.opened;
    return index === 1 ? { text: 'My first guess', cut: 'close' } : 'My best guess.';
  });
  const { shown, done } = inTerminal(context, project({ 'a.ts': file }).dir, 'run a.ts Hi', provider.env);
  await shown(/last call/);
  named.open();
  const { stdout } = await done;
  // The text of an attempt that fails can have reached the screen only by streaming.
  expect(stdout).toContain('My first guess');
  expect(stdout.split('My best guess.')).toHaveLength(2);
  expect(stdout).not.toContain('last call:');
});
