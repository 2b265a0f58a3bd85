import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { project } from '../support/cli.js';
import { openServer } from '../support/server.js';

const chat = JSON.stringify([
  { role: 'user', content: 'Tea?' },
  { role: 'assistant', content: null, tool_calls: [{ id: 'a', function: { name: 'brew', arguments: '{"cups":1}' } }] },
  { role: 'tool', tool_call_id: 'a', content: 'hot\u001b[2J\u009b' },
  { role: 'assistant', content: 'Here.' },
]);

test.for(['a store', 'a server'])('a conversation is imported, branched, exported and removed on %s', async (where) => {
  const { dir, perdure: run } = project({ 'chat.json': chat });
  const flags = where === 'a server' ? ['--url', (await openServer()).url] : [];
  const perdure = (...args: string[]) => run(...args, ...flags);
  expect((await perdure('import', 'chat.json', '--agent', 'cafe', '--as', 's')).stdout).toBe('s\n');
  await perdure('checkpoint', 's', 'asked', '--at', '2');
  const fork = await perdure(
    'fork',
    's',
    '--at',
    'asked',
    '--as',
    'b',
    '--input',
    'Coffee?',
    '--tools',
    'a,b',
    '--json',
  );
  expect(fork.json()).toMatchObject({ id: 'b', status: 'running', seq: 2 });

  const [tree, diff, exported, refused, vague] = await Promise.all([
    perdure('tree', 'b'),
    perdure('diff', 's', 'b'),
    perdure('export', 's', '--out', 's.jsonl'),
    perdure('rm', 'b'),
    perdure('prune', '--older-than', '30'),
  ]);
  expect(tree.stdout).toMatch(/^s .*asked@2\n└─ b +fork at 2/);
  expect(diff.stdout).toContain('They part after event 2.');
  expect(diff.stdout).toContain('brew({"cups":1}) → hot\\u001b[2J\\u009b');
  expect([exported.status, refused.status, vague.status]).toEqual([0, 2, 2]);
  expect(refused.stderr).toContain('--force');

  expect((await perdure('prune', '--older-than', '0s', '--json')).json()).toEqual({ removed: ['s'] });
  expect((await perdure('rm', 'b', '--force')).stdout).toBe('b\n');
  await perdure('import', 's.jsonl');
  const again = await perdure('export');
  const saved = readFileSync(join(dir, 's.jsonl'), 'utf8').trimEnd().split('\n');
  expect(again.jsonLines()).toEqual(saved.map((line) => JSON.parse(line)));
});
