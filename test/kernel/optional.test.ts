import { readFileSync } from 'node:fs';
import { expect, test, vi } from 'vitest';
import { importOptional, PEERS } from '../../src/kernel/optional.js';
import { chooseEngine } from '../../src/memory/vector-search.js';

const installed = vi.hoisted(() => new Map());
vi.mock('../../src/kernel/package.js', () => ({ installedVersion: (name) => installed.get(name) }));
const fail = () => Promise.reject(new Error('It broke.'));

test('any version of an optional peer installs, and each has an oldest release', () => {
  const { peerDependencies } = JSON.parse(readFileSync(new URL('../../package.json', import.meta.url), 'utf8'));
  expect(peerDependencies).toEqual(Object.fromEntries(Object.keys(PEERS).map((name) => [name, '*'])));
});

test('only the missing packages are in the install command', async () => {
  installed.set('@langchain/core', '1.10.0');
  await expect(importOptional('A graph', ['@langchain/core', '@langchain/langgraph'], fail)).rejects.toMatchObject({
    code: 'missing_package',
    message: 'A graph needs @langchain/langgraph, which is not installed. Run: npm install @langchain/langgraph',
  });
});

test('a package that is there and fails to load is not called missing', async () => {
  installed.set('@google/adk', '2.0.0');
  await expect(importOptional('ADK', ['@google/adk'], fail)).rejects.toThrow(/^It broke/);
});

test('a release that is too old gets one warning, and is still tried', async () => {
  installed.set('@slack/web-api', '7.9.3');
  const warn = vi.spyOn(process, 'emitWarning').mockImplementation(() => {});
  for (const _ of [1, 2]) expect(await importOptional('Slack', ['@slack/web-api'], () => 'loaded')).toBe('loaded');
  expect(warn.mock.calls).toEqual([[expect.stringMatching(/7\.19\.0 or later, and 7\.9\.3 is installed/)]]);
});

test('a release of sqlite-vec that is too old gets a warning', async () => {
  installed.set('sqlite-vec', '0.1.6');
  const warn = vi.spyOn(process, 'emitWarning').mockImplementation(() => {});
  await chooseEngine({ dialect: { name: 'sqlite' } });
  expect(warn).toHaveBeenCalledWith(expect.stringMatching(/sqlite-vec 0\.1\.9 or later, and 0\.1\.6 is installed/));
});

test('a release whose import would end a Node 20 process is not imported there', async () => {
  installed.set('@kubernetes/client-node', '2.0.2');
  const loading = importOptional('Pods', ['@kubernetes/client-node'], () => 'loaded').catch(({ message }) => message);
  expect(await loading).toMatch(process.version.startsWith('v20.') ? /on Node 20.*client-node@\^1\.4\.0$/ : /^loaded$/);
});
