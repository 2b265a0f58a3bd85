import { readdirSync, readFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { expect, test } from 'vitest';
import { project } from './support/cli.js';
import { mockProvider } from './support/provider.js';

const fromRoot = (path: string) => resolve(import.meta.dirname, '..', path);

/** For each folder of examples/, the file that runs it and the name of the test there. */
const RUN_BY = {
  'chat-app': ['test/chat/example.test.ts', 'two customers chat at once'],
  coder: ['test/workspace/coder.test.ts', 'the coding example is killed'],
  evals: ['test/examples.test.ts', 'the evals example'],
  librarian: ['test/examples.test.ts', 'the librarian example'],
  'mixed-team': ['test/python/mixed-team.test.ts', 'the mixed team is one tree'],
  refunds: ['test/cli/demo.test.ts', 'npm start is killed'],
  support: ['test/cli/demo.test.ts', 'npm start is killed'],
  team: ['test/team/faces.test.ts', 'perdure run makes one run of the example'],
  workflows: ['test/workflow/examples.test.ts', 'the state machine example'],
};

test('every example has a test that runs it', () => {
  const folders = readdirSync(fromRoot('examples')).filter((name) => !name.startsWith('.'));
  expect(Object.keys(RUN_BY), 'Write a test that runs the example, and list it in RUN_BY').toEqual(folders.sort());
  for (const [file, name] of Object.values(RUN_BY))
    expect(readFileSync(fromRoot(file), 'utf8'), file).toContain(`\ntest('${name}`);
});

test('the evals example finds the one case that its agent misses, and is compared with its baseline', async () => {
  const { dir, perdure } = project();
  const [agent, cases, stubs] = ['agent.ts', 'cases.csv', 'simulation.yaml'].map((name) =>
    fromRoot(`examples/evals/${name}`),
  );
  const command = ['eval', agent, cases, '--simulate', stubs, '--trials', '4', '--json'];
  const { results } = (await perdure(...command, '--id', 'before')).json();
  expect(Object.fromEntries(results.map(({ id, passRate }) => [id, passRate]))).toEqual({
    where: 1,
    refund: 1,
    'money-back': 0,
    vague: 1,
  });
  expect(results[1].trials[0].output).toBe('The order is refunded.');

  const again = await perdure(...command, '--baseline', 'before', '--junit', 'junit.xml');
  expect([again.status, again.json().comparison.regressed]).toEqual([0, 0]);
  expect(readFileSync(join(dir, 'junit.xml'), 'utf8')).toContain('tests="4" failures="1"');
});

test('the librarian example lists its folder and answers from a file, through a real MCP server', async () => {
  const provider = await mockProvider(({ index, body }) => {
    const latest = body.messages.at(-1).content;
    if (index === 0) return { calls: [{ tool: 'list_directory', args: { path: '.' } }] };
    return index === 1
      ? { calls: [{ tool: 'read_text_file', args: { path: /loans\.md/.exec(latest)?.[0] } }] }
      : latest;
  });
  const { perdure } = project({}, { ...provider.env, PERDURE_MODEL: 'compat/m' });
  const run = await perdure('run', fromRoot('examples/librarian/agent.yaml'), 'How long may I keep a map?');
  expect([run.status, run.stdout], run.stderr).toEqual([0, expect.stringContaining('Maps are lent for 3 days.')]);
});
