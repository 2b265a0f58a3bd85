import { TaskState } from '@a2a-js/sdk';
import { StreamableHTTPClientTransport } from '@modelcontextprotocol/client';
import { prompt, workflow } from 'perdure';
import { casesFromSessions, fineTuningLines, replay, scoreSessions } from 'perdure/evals';
import { harness } from 'perdure/harness';
import { describe, expect, test } from 'vitest';
import { Dialogue } from '../../src/evals/dialogue.js';
import { type Span, walk } from '../../src/trace/span.js';
import { officialClient, outputOf, saying, taskOf } from '../a2a/rig.js';
import { textOf } from '../fork/shop.js';
import { connect } from '../mcp-server/client.js';
import { olderStore } from '../store/fixtures.js';
import { runCli } from '../support/cli.js';
import { eventsOf, openRuntime } from '../support/runtime.js';
import { openServer } from '../support/server.js';
import { onEachStore, sqliteDb } from '../support/stores.js';
import { brokenClerk, heldRefund, parkedRefund, refunds, retriedTeam } from './stories.js';

const outline = (spans: Span[]) => [...walk(spans)].map(([{ kind, name, status }]) => `${kind} ${name} ${status}`);
const named = (id: string) => ({ tenant: '', id, metadata: undefined });

async function all<Item>(items: AsyncIterable<Item>) {
  const list: Item[] = [];
  for await (const item of items) list.push(item);
  return list;
}

async function retriedClerk() {
  const { clerk, mend, provider } = await brokenClerk({ instructions: prompt('till') });
  const db = sqliteDb();
  const runtime = await openRuntime({ db, agents: [clerk] });
  await runtime.prompts.save('till', 'Work the till.');
  const session = await runtime.start('clerk', 'Charge 5.', { id: 's' });
  const failed = await session.settled();
  expect(failed.status).toBe('failed');
  const before = await session.fork({ id: 'before' });
  await before.settled();
  mend();
  await session.retry({ by: 'ops' });
  expect((await session.settled()).output).toBe('Charged.');
  return { db, runtime, session, provider };
}

describe('a retried turn', () => {
  test('is traced as a second span, with its child under the attempt that ran it, and costs what both did', async () => {
    const { runtime, session } = await retriedTeam();
    const { spans, usage } = await runtime.trace('s');
    expect(spans.map(({ details }) => details)).toMatchObject([{ turn: 1 }, { turn: 1, retried: true, by: 'ops' }]);
    expect(outline(spans).map((line) => line.replace(/ compat\S+/, ''))).toEqual([
      ...['turn boss error', 'child clerk error', 'turn clerk error', 'model ok', 'tool charge ok', 'model error'],
      ...['turn boss ok', 'child clerk ok', 'turn clerk ok', 'model ok'],
    ]);
    expect(usage).toEqual((await session.state()).usage);
    expect((await runtime.cost('s')).total).toEqual(usage);
    const retries = await all(runtime.audit.entries({ kind: 'retry' }));
    expect(retries).toMatchObject([{ actor: 'ops', sessionId: 's', args: { turn: 1 } }]);
  });

  test('gives the exact request of the call that was made again, and shows in a diff and in the log', async () => {
    const { db, runtime, session, provider } = await retriedClerk();
    const [, failed, again] = await eventsOf(session, 'model.started');
    const [first, second] = await Promise.all([failed, again].map(({ seq }) => runtime.modelRequest('s', seq)));
    expect(provider.requests[2].body).toEqual(provider.requests[1].body);
    expect(second).toEqual({ ...first, seq: again.seq, exact: true });
    const { branches } = await runtime.diff('s', 'before');
    expect(branches[0].moves).toMatchObject([
      { kind: 'decision', decision: 'retry', by: 'ops' },
      { kind: 'reply', text: 'Charged.' },
      { kind: 'end', status: 'completed' },
    ]);
    expect((await runCli(['log', 's', '--db', db])).stdout).toMatch(/turn\.retried +turn 1 by ops\n/);
  });

  test('counts once, as completed, for its prompt and for evaluations', async () => {
    const { runtime, session } = await retriedClerk();
    const { groups } = await runtime.prompts.compare('till');
    expect(groups).toMatchObject([{ turns: 1, success: { rate: 1 } }]);
    expect(await new Dialogue(session, {}).reply()).toBe('Charged.');
    expect(await casesFromSessions(runtime, ['s'])).toMatchObject([
      { expected: 'Charged.', tools: [{ tool: 'charge' }] },
    ]);
    expect(await replay(runtime, ['s'])).toMatchObject([{ parting: null }]);
    const run = await scoreSessions(runtime, ['s']);
    const [line] = await all(fineTuningLines(runtime, run.id));
    const roles = JSON.parse(line).messages.map(({ role }) => role);
    expect(roles).toEqual(['system', 'user', 'assistant', 'tool', 'assistant']);
  });

  test("keeps its call's approver in the audit, and loses the call's error in its steps", async () => {
    let runs = 0;
    const till = harness({
      name: 'till',
      tools: { charge: { approval: true } },
      async run(turn) {
        const reply = { reply: '', calls: [{ tool: 'charge', args: {} }] };
        await turn.model({ key: 'm', model: 'compat/m', input: '', run: async () => reply });
        const run = () => (++runs === 1 ? Promise.reject(new Error('The till is jammed.')) : 'ok');
        const { result, error } = await turn.tool({ key: 'm.0', name: 'charge', args: {}, run });
        if (error) throw new Error(error.message);
        return result;
      },
    });
    const runtime = await openRuntime({ agents: [till] });
    const session = await runtime.start('till', null);
    await session.answer((await session.settled()).requests[0].id, { decision: 'approve', by: 'ann' });
    await session.settled();
    await session.retry();
    expect((await session.settled()).output).toBe('ok');
    expect((await all(runtime.audit.entries({ kind: 'call' }))).map(({ allowedBy }) => allowedBy)).toEqual([
      'ann',
      'ann',
    ]);
    expect((await session.steps())[0].calls).toEqual([{ tool: 'charge', args: {}, result: 'ok' }]);
  });

  test('leaves its A2A task failed, and is not cancelled along with a task that is queued behind it', async () => {
    let runs = 0;
    const flaky = workflow({
      name: 'flaky',
      async run(ctx) {
        await ctx.step('try', () => (++runs === 1 ? Promise.reject(new Error('Not now.')) : null));
        await ctx.receive('go');
      },
    });
    const { url, runtime } = await openServer({ agents: [flaky] });
    const client = await officialClient(url);
    const first = await taskOf(client.sendMessage(saying('one')));
    const session = runtime.session(first.contextId);
    await session.retry();
    await session.settled();
    expect(await client.getTask(named(first.id))).toEqual(first);
    const queued = saying('two', { contextId: first.contextId }, { returnImmediately: true });
    const { id } = await taskOf(client.sendMessage(queued));
    await expect(client.cancelTask(named(id))).rejects.toThrow('waits behind another');
  });
});

test('a patch, the attempts at a step and its undoing are each a span', async () => {
  let runs = 0;
  const saga = workflow({
    name: 'saga',
    async run(ctx) {
      await ctx.patched('v2');
      const book = () => (++runs === 1 ? Promise.reject(new Error('Busy.')) : 'booked');
      await ctx.step('book', book, { retry: { attempts: 2, firstSeconds: 0.01 }, compensate() {} });
      throw new Error('No flight.');
    },
  });
  const runtime = await openRuntime({ agents: [saga] });
  await (await runtime.start('saga', null, { id: 's' })).settled();
  const { spans } = await runtime.trace('s');
  expect(spans[0].details.compensated).toBe(true);
  expect(outline(spans)).toEqual([
    'turn saga error',
    'step patch v2 ok',
    'step book ok',
    'attempt 1 error',
    'wait backoff ok',
    'step undo book ok',
  ]);
});

describe('a hold for changed code', () => {
  test('is a span, a line of the log, and with its answer a part of the audit', async () => {
    const { db, runtime, session, request } = await heldRefund();
    expect(await new Dialogue(session, { answer: () => ({ decision: 'approve' }) }).reply()).toBeUndefined();
    await session.answer(request.id, { decision: 'approve', by: 'ops' });
    expect((await session.settled()).status).toBe('completed');
    expect(outline((await runtime.trace('held')).spans)).toContain('wait held: code_changed ok');
    expect((await all(runtime.audit.entries())).filter(({ type }) => type.startsWith('request.'))).toMatchObject([
      { kind: 'request', actor: null, outcome: 'code_changed', reason: request.message },
      { kind: 'answer', actor: 'ops', outcome: 'approve' },
    ]);
    expect((await runCli(['log', 'held', '--db', db])).stdout).toMatch(/session\.held +code_changed This code/);
  });

  test('is explained to an MCP client', async () => {
    const { url, runtime } = await openServer({ db: await parkedRefund(), agents: [refunds('bill')] });
    await runtime.session('held').signal('go', null);
    const { call } = await connect(new StreamableHTTPClientTransport(new URL(`${url}/mcp`)));
    const held = { reason: 'code_changed', message: expect.stringContaining('"charge"') };
    const next = expect.stringContaining('may repeat an effect');
    expect(await call('get_session', { sessionId: 'held', waitSeconds: 20 })).toMatchObject({ held, next });
    expect((await call('list_sessions')).sessions).toMatchObject([{ held }]);
  });

  test('is neither shown to an A2A caller nor theirs to answer', async () => {
    const db = sqliteDb();
    const old = await openServer({ db, agents: [refunds('charge')] });
    const sent = saying('Order 7', {}, { returnImmediately: true });
    const { id, contextId } = await taskOf((await officialClient(old.url)).sendMessage(sent));
    await old.runtime.session(contextId).settled();
    await old.server.close();
    await old.runtime.close();

    const { url, runtime } = await openServer({ db, agents: [refunds('bill')] });
    const [client, session] = [await officialClient(url), runtime.session(contextId)];
    await session.signal('go', null);
    const [request] = (await session.settled()).requests;
    expect((await client.getTask(named(id))).status?.state).toBe(TaskState.TASK_STATE_WORKING);
    await expect(client.sendMessage(saying('approve', { taskId: id }))).rejects.toThrow('waits for no input');
    await session.answer(request.id, { decision: 'approve' });
    await session.settled();
    const task = await client.getTask(named(id));
    expect([outputOf(task), task.history.length]).toEqual(['Refunded.', 1]);
  });
});

onEachStore('an export', (newDb) => {
  test('of a retried session comes back the same, and is refused by a store that has not been upgraded', async () => {
    const { runtime, session, boss } = await retriedTeam();
    const file = await textOf(runtime.export());
    const copy = await openRuntime({ db: await newDb(), agents: [boss] });
    await copy.import(file);
    expect(await textOf(copy.export())).toBe(file);
    expect(await copy.session('s').state()).toEqual(await session.state());
    await copy.session('s').send('Again.');
    expect(await copy.session('s').settled()).toMatchObject({ status: 'completed', output: 'Charged.' });

    const older = await openRuntime({ db: await olderStore(await newDb()) });
    await expect(older.import(file)).rejects.toThrow(/Importing a retried turn.*perdure upgrade/);
    expect((await older.sessions()).items).toEqual([]);
  });

  test('of a held session is looked at again at once, and finishes where the code fits', async () => {
    const { runtime } = await heldRefund();
    const effects: string[] = [];
    const copy = await openRuntime({ db: await newDb(), agents: [refunds('charge', effects)] });
    await copy.import(await textOf(runtime.export()));
    expect(await copy.session('held').settled()).toMatchObject({ status: 'completed', requests: [] });
    expect(effects).toEqual([]);
  });
});
