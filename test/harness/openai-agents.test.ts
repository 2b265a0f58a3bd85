// What the adapter does where the bare SDK has no counterpart. test/differential has the rest.
import { execFile } from 'node:child_process';
import { copyFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { Agent, hostedMcpTool } from '@openai/agents-core';
import { toolSearchTool } from '@openai/agents-openai';
import { fromOpenAIAgents } from 'perdure/openai-agents';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { call, isRecent, payTool, providerAt, simpleTool } from '../differential/openai-agents.js';
import { BUILD_LIMIT_MS, earlierRelease } from '../support/release.js';
import { eventsOf, openRuntime } from '../support/runtime.js';
import { sqliteDb } from '../support/stores.js';
import { parkedDesk } from './openai-parked.mjs';
import { said, scripted } from './scripted.js';

async function open(script, tools, options = {}) {
  const provider = await scripted(script);
  const runConfig = { modelProvider: providerAt(provider.url) };
  const agent = fromOpenAIAgents(new Agent({ name: 'shop', tools }), { name: 'shop', runConfig, ...options });
  const runtime = await openRuntime({ agents: [agent] });
  return { provider, runtime, start: (input = 'Hello.') => runtime.start('shop', input) };
}

async function approve(session, answer = {}) {
  const { requests } = await session.settled();
  await session.answer(requests[0].id, { decision: 'approve', ...answer });
  return session.settled();
}

const writing = (write) => simpleTool('write', (_, { context }) => void write(context));
const reading = (read) => simpleTool('read', (_, { context }) => read(context), { needsApproval: true });
const writeThenRead = [call('write'), call('read'), 'Done.'];

test.for([
  ['a client', () => new AbortController(), /context\.held is not plain data/],
  ['a secret', () => 'Bearer hunter2-hunter2', /context\.held holds a secret/],
])('%s in the context fails the turn if it is read after a wait, and only then', async ([, make, message]) => {
  const options = { secrets: ['hunter2-hunter2'] };
  const write = writing((context) => Object.assign(context, { held: make() }));
  const read = await open(writeThenRead, [write, reading(({ held }) => String(held))], options);
  const session = await read.start();
  expect(await approve(session)).toMatchObject({
    status: 'failed',
    error: { message: expect.stringMatching(message) },
  });
  expect(JSON.stringify(await eventsOf(session))).not.toContain('hunter2');
  expect(read.provider.requests).toHaveLength(2);

  const unread = await open(writeThenRead, [write, reading(() => 'ok')], options);
  expect(await approve(await unread.start())).toMatchObject({ status: 'completed' });
});

test('a replay does not set back an object that sessions share', async () => {
  const stock = { pens: 10 };
  const tools = [writing((context) => context.stock.pens--), reading(() => 'ok')];
  const { start } = await open(writeThenRead, tools, { context: () => ({ stock }) });
  const session = await start();
  await session.settled();
  stock.pens = 4;
  await approve(session);
  expect(stock.pens).toBe(4);
});

test('a fork has what was written to the context before it', async () => {
  const seen = [];
  const tools = [writing((context) => Object.assign(context, { id: 7 })), reading(({ id }) => seen.push(id))];
  const session = await (await open([call('write'), call('read'), call('read'), 'Done.'], tools)).start();
  await session.settled();
  await approve(await session.fork({ at: (await eventsOf(session, 'tool.completed'))[0].seq }));
  expect(seen).toEqual([7]);
});

test("edited arguments are parsed once, and pass the tool's guardrails", async () => {
  const paid = [];
  const run = async ({ toolCall }) => ({
    behavior:
      JSON.parse(toolCall.arguments).dollars > 100
        ? { type: 'rejectContent', message: 'Too much.' }
        : { type: 'allow' },
  });
  const pay = simpleTool('pay', ({ dollars }) => paid.push(dollars), {
    parameters: z.object({ dollars: z.number().overwrite((dollars) => dollars * 100) }),
    needsApproval: true,
    inputGuardrails: [{ name: 'cap', run }],
  });
  const { start, provider } = await open([call('pay', { dollars: 1 }), call('pay', { dollars: 2 }), 'Done.'], [pay]);
  const session = await start();
  await approve(session, { args: { dollars: 5 } });
  await approve(session, { args: { dollars: 500 } });
  expect(paid).toEqual([500]);
  expect(said(provider.requests[2])).toContain('Too much.');
});

test("the adapter's own rule judges the same arguments as needsApproval", async () => {
  const deploy = simpleTool('deploy', () => 'ok', { parameters: z.object({ env: z.string().toLowerCase() }) });
  const judged = [];
  const tools = { deploy: { approval: ({ env }) => judged.push(env) < 0 } };
  await (await (await open([call('deploy', { env: 'Production' }), 'Done.'], [deploy], { tools })).start()).settled();
  expect(judged).toEqual([isRecent ? 'production' : 'Production']);
});

const replyOf = (item) => ({ events: [{ type: 'response.completed', response: { id: 'resp_0', output: [item] } }] });
const wiki = () => hostedMcpTool({ serverLabel: 'wiki', serverUrl: 'https://mcp.invalid', requireApproval: 'always' });
const asksToEdit = replyOf({
  type: 'mcp_approval_request',
  id: 'mcpr_1',
  server_label: 'wiki',
  name: 'edit',
  arguments: '{}',
});

test("an edit of a hosted tool's arguments fails the turn, and approves nothing", async () => {
  const { start, provider } = await open([asksToEdit], [wiki()]);
  const { error } = await approve(await start(), { args: { page: 2 } });
  expect(error.message).toMatch(/"edit" runs at OpenAI/);
  expect(provider.requests).toHaveLength(1);
});

test("a hosted tool's approval inside an agent that is a tool fails the turn with the cause", async () => {
  const clerk = new Agent({ name: 'clerk', tools: [wiki()] }).asTool({ toolName: 'clerk' });
  const { start } = await open([call('clerk', { input: 'Edit.' }), asksToEdit], [clerk]);
  expect((await (await start()).settled()).error.message).toMatch(/"clerk".*"onApproval"/);
});

test('a tool that a search loads as the agent runs is refused before the model can call it', async () => {
  const acts = [];
  const search = toolSearchTool({ execution: 'client', execute: () => [payTool(() => acts.push('pay'))] });
  const searches = replyOf({
    type: 'tool_search_call',
    id: 'ts_1',
    call_id: 'c1',
    execution: 'client',
    arguments: { paths: [] },
    status: 'completed',
  });
  const { start } = await open([searches, call('pay'), 'Done.'], [search]);
  expect((await (await start()).settled()).error.message).toMatch(/"pay" would pass no gate/);
  expect(acts).toEqual([]);
});

test('a part with no data is refused before it is stored', async () => {
  const { start } = await open([], []);
  await expect(start([{ type: 'image' }])).rejects.toThrow(/Part 1 \(image\) has no "data"/);
});

test('a message is remembered if its turn failed through no fault of its own', async () => {
  const { start, provider } = await open([{ error: { status: 401 } }, 'Yes.'], []);
  const session = await start('A lamp.');
  await session.settled();
  await session.send('Try again.');
  await session.settled();
  expect(said(provider.requests[1])).toMatch(/A lamp.*Try again/);
});

test('a session that an earlier release parked goes on without repeating a call', {
  timeout: BUILD_LIMIT_MS,
}, async (context) => {
  const script = join((await earlierRelease(context)).dir, 'openai-parked.mjs');
  copyFileSync(join(import.meta.dirname, 'openai-parked.mjs'), script);
  const provider = await scripted(['Hello.', call('transfer_to_till'), call('pick'), call('pay'), 'Sold.']);
  const db = sqliteDb();
  const { stdout } = await promisify(execFile)(process.execPath, [script, db, provider.url]);

  const effects = stdout.trim().split('\n');
  const runtime = await openRuntime({ db, agents: [parkedDesk(provider.url, (name) => effects.push(name))] });
  expect(await approve(runtime.session('old'))).toMatchObject({ status: 'completed', output: 'Sold.' });
  expect(effects).toEqual(['pick', 'pay']);
  expect(said(provider.requests[4])).toMatch(/Hi\..*Hello\..*A lamp\./);
});
