import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { isRunning, recordPid } from '../mcp/rig.js';
import { project } from '../support/cli.js';
import { mockProvider } from '../support/provider.js';

const LIBRARIAN = `name: librarian
model: compat/my-model
instructions: Answer from the files.
limits: { steps: 10 }
mcp:
  files: { command: mcp-server-filesystem, args: [./docs], trusted: true, tools: [read_text_file] }
`;

test('a YAML agent answers from real files, and keeps working after its MCP server is killed', async () => {
  const pids = () => readFileSync(join(dir, 'library/pids'), 'utf8').trim().split(' ').map(Number);
  const read = (name: string) => ({ calls: [{ tool: 'read_text_file', args: { path: name } }] });
  const provider = await mockProvider(({ index, body }) => {
    if (index === 1) process.kill(pids()[0] ?? Number.NaN, 'SIGKILL');
    const results = body.messages.flatMap(({ role, content }: never) => (role === 'tool' ? [content] : []));
    return [read('books.txt'), read('maps.txt')][index] ?? results.join(' ');
  });
  const { dir, perdure } = project(
    {
      'library/agent.yaml': LIBRARIAN.replace('trusted', `env: { NODE_OPTIONS: "${recordPid('pids')}" }, trusted`),
      'library/docs/books.txt': 'Books: 21 days.',
      'library/docs/maps.txt': 'Maps: 3 days.',
    },
    provider.env,
  );
  const { status, json } = await perdure('run', 'library/agent.yaml', 'How long are loans?', '--json');
  expect(json()).toMatchObject({ status: 'completed', output: 'Books: 21 days. Maps: 3 days.' });
  expect(status).toBe(0);
  expect(provider.requests[0]?.body.tools).toMatchObject([{ function: { name: 'read_text_file' } }]);
  expect(pids().map(isRunning)).toEqual([false, false]);
});
