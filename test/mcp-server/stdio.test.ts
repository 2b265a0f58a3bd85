import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import { expect, test } from 'vitest';
import { CLI, project, startCli } from '../support/cli.js';
import { connect } from './client.js';

const FILE = `
import { workflow } from 'perdure';
console.log('A stray line.');
export default workflow({
  name: 'greet',
  run: async (ctx, name) => (await ctx.step('think', () => console.log('Another.')), 'Hello, ' + name),
});`;

test('an IDE runs an agent through `perdure mcp`, whatever the agent prints, and cannot answer requests', async () => {
  const { dir } = project({ 'agent.mjs': FILE });
  const launch = { command: process.execPath, args: [CLI, 'mcp', 'agent.mjs'], cwd: dir, stderr: 'ignore' as const };
  const { client, call, names } = await connect(new StdioClientTransport(launch));
  const errors: unknown[] = [];
  client.onerror = (error) => errors.push(error);
  expect(await names()).not.toContain('answer_request');
  const { sessionId, output } = await call('run_greet', { input: 'world' });
  expect(output).toBe('Hello, world');
  expect((await call('read_events', { sessionId })).events[0].data.by).toBe('mcp');
  expect(errors).toEqual([]);
});

test('`perdure mcp --answers` writes only the protocol to standard output, and ends with its input', async () => {
  const { dir } = project({ 'agent.mjs': FILE });
  const { child, shown, done } = startCli(['mcp', 'agent.mjs', '--answers'], { cwd: dir, input: null });
  child.stdin.write(`${JSON.stringify({ jsonrpc: '2.0', id: 1, method: 'tools/list' })}\n`);
  await shown(/answer_request/);
  child.stdin.end();
  const { status, jsonLines, stderr } = await done;
  expect([status, jsonLines().length, stderr]).toEqual([0, 1, 'A stray line.\n']);
});
