import { execFileSync } from 'node:child_process';
import { readdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { quickjs } from '../../src/sandbox/quickjs.js';
import { sandboxSpec } from '../../src/sandbox/spec.js';
import { sandboxConformance } from './conformance.js';
import { javascript, openDir, sandboxFor, shell } from './support.js';

const backend = quickjs();
sandboxConformance(backend);

test('a program can await, use timers, and import what it wrote; the next inherits nothing but files', async (context) => {
  const sandbox = await sandboxFor(context, backend);
  const first = await javascript(
    sandbox,
    `require('fs').mkdirSync('lib/deep');
     fs.writeFileSync('lib/deep/sum.js', "export { sum } from '../real.js'");
     fs.writeFileSync('/workspace/lib/real.js', 'export const sum = (a, b) => a + b');
     globalThis.left = 1;
     const { sum } = await import('./lib/deep/sum.js');
     await new Promise((resolve) => setTimeout(resolve));
     setTimeout(() => console.log('last'), 5);
     console.log(sum(1, 2), { a: [1] }, fs.readdirSync('lib').sort(), fs.statSync('lib').isDirectory());`,
  );
  expect(first).toEqual({ exitCode: 0, stdout: '3 {"a":[1]} ["deep","real.js"] true\nlast\n', stderr: '' });
  const second = await javascript(sandbox, "fs.rmSync('lib'); console.log(typeof left, fs.existsSync('lib'))");
  expect(second.stdout).toBe('undefined false\n');
});

test('mistakes are reported as a program would see them, without paths of the host', async (context) => {
  const sandbox = await sandboxFor(context, backend);
  const mistakes = {
    'let let': /SyntaxError/,
    'await null; null.x': /TypeError.*\n.*program/,
    'setTimeout(() => { throw 7 })': /Uncaught 7/,
    'async function main() { await 0; throw new Error("late") }; main()': /Error: late/,
    'await new Promise(() => {})': /never happen/,
    'const f = () => f() + 1; f()': /stack/,
    "fs.readFileSync('absent')": /ENOENT/,
    "import 'node:child_process'": /only fs and files/,
    "import './absent.js'": /Cannot import \/workspace\/absent.js/,
  };
  for (const [source, message] of Object.entries(mistakes)) {
    const result = await javascript(sandbox, source);
    expect(result, source).toMatchObject({ exitCode: 1, stderr: expect.stringMatching(message) });
    expect(result.stderr).not.toContain(sandbox.workspace);
  }
});

test('catching the error does not get a program past a limit', async (context) => {
  const sandbox = await sandboxFor(context, backend, { limits: { diskMb: 1 } });
  const source = `for (let i = 0; i < 1000; i++) try { fs.writeFileSync('f' + i, ''); } catch {}`;
  expect((await javascript(sandbox, source)).exceeded?.limit).toBe('disk');
  expect(readdirSync(sandbox.workspace)).toHaveLength(256);
});

test('a built-in that ignores the deadline is ended from outside', async (context) => {
  const sandbox = await sandboxFor(context, backend);
  const source = 'Array.prototype.indexOf.call({ length: 2 ** 31 }, 1)';
  expect((await sandbox.run({ language: 'javascript', source, timeoutSeconds: 0.1 })).exceeded?.limit).toBe('time');
  expect((await javascript(sandbox, 'console.log(1)')).stdout).toBe('1\n');
});

test.skipIf(process.platform === 'win32')('links and pipes are never opened, and can be removed', async (context) => {
  const sandbox = await sandboxFor(context, backend);
  const outside = openDir();
  writeFileSync(join(outside, 'kept'), 'kept');
  symlinkSync(outside, join(sandbox.workspace, 'out'));
  execFileSync('mkfifo', [join(sandbox.workspace, 'pipe')]);
  const { stdout } = await javascript(
    sandbox,
    `const calls = [['readFileSync', 'pipe'], ['readdirSync', 'out'], ['writeFileSync', 'out/new', ''], ['mkdirSync', 'out/a/b'],
       ['rmSync', 'out/kept'], ['readdirSync', '..'], ['rmSync', '.'], ['readdirSync', '/workspace2']];
     for (const [name, ...args] of calls) try { fs[name](...args); } catch (error) { console.log(error.code); }
     fs.rmSync('out'); fs.rmSync('pipe');`,
  );
  expect(stdout).toBe('EACCES\n'.repeat(8));
  expect([readdirSync(outside), readdirSync(sandbox.workspace)]).toEqual([['kept'], []]);
});

test('what it cannot do is refused by name', async (context) => {
  await expect(shell(await sandboxFor(context, backend), 'ls')).rejects.toThrow('runs javascript, but not shell');
  await expect(backend.create(sandboxSpec({ network: { hosts: ['example.com'] } }))).rejects.toThrow('has no network');
});
