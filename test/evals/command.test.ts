import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { project } from '../support/cli.js';

const AGENT = `
import { appendFileSync } from 'node:fs';
import { workflow } from 'perdure';
export default workflow({
  name: 'shout',
  run: (ctx, input) => ctx.step('shout', () => {
    const { DIE } = process.env;
    if (input === DIE) process.kill(process.pid, 'SIGKILL');
    appendFileSync('ran.txt', input);
    return input === process.env.SPOIL ? '?' : input + '!';
  }, { effect: 'idempotent' }),
});`;
const CASES = 'input,expected\na,a!\nb,b!\nc,c!\n';

test('a killed run resumes without repeating a trial, and a regression from it fails the command', async () => {
  const env: Record<string, string> = { PERDURE_LEASE_MS: '1000', DIE: 'c' };
  const { dir, perdure } = project({ 'agent.mjs': AGENT, 'cases.csv': CASES }, env);
  const evaluate = (...flags: string[]) => perdure('eval', 'agent.mjs', 'cases.csv', '--json', ...flags);
  await evaluate('--id', 'old', '--concurrency', '1');
  expect(readFileSync(join(dir, 'ran.txt'), 'utf8')).toBe('ab');

  env.DIE = '';
  const resumed = await evaluate('--id', 'old');
  expect(resumed.status).toBe(0);
  expect(JSON.parse(resumed.stdout)).toMatchObject({ cases: 3, passRate: 1, passHatK: { 1: 1 } });
  expect(readFileSync(join(dir, 'ran.txt'), 'utf8')).toBe('abc');

  env.SPOIL = 'b';
  const worse = await evaluate('--trials', '2', '--baseline', 'old', '--junit', 'out/junit.xml');
  expect(worse.status).toBe(1);
  expect(JSON.parse(worse.stdout)).toMatchObject({ trials: 6, comparison: { regressed: 1 } });
  expect(readFileSync(join(dir, 'out/junit.xml'), 'utf8')).toContain('2 of 2 trials failed');
});
