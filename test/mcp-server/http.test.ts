import { type ClientOptions, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';
import { board, workflow } from 'perdure';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { eventsOf, latch } from '../support/runtime.js';
import { billing, echo, openServer } from '../support/server.js';
import { onEachStore } from '../support/stores.js';
import { connect } from './client.js';

function ide(url: string, key?: string, options?: ClientOptions) {
  const headers: Record<string, string> = key ? { authorization: `Bearer ${key}` } : {};
  return connect(new StreamableHTTPClientTransport(new URL(`${url}/mcp`), { requestInit: { headers } }), options);
}

function slowWork() {
  const { opened, open } = latch();
  return { open, slow: workflow({ name: 'slow', run: (ctx) => ctx.step('work', () => opened.then(() => 'Late.')) }) };
}

describe.each([
  ['2025', 'legacy'],
  ['2026', { pin: '2026-07-28' }],
] as const)('a client of %s', (_year, mode) => {
  test('gets the id of a long run, hears its progress, and then its output', async () => {
    const { slow, open } = slowWork();
    const { call } = await ide((await openServer({ agents: [slow] })).url, undefined, { versionNegotiation: { mode } });
    const { sessionId, ...early } = await call('run_slow', { input: 'Go', waitSeconds: 0.05 });
    expect(early).toMatchObject({ status: 'running', next: expect.stringContaining('get_session') });
    await call('cancel_session', { sessionId });
    const onprogress = ({ message }: { message?: string }) => void (message?.includes('step.started') && open());
    expect(await call('send_message', { sessionId, input: 'Again' }, { onprogress })).toMatchObject({
      output: 'Late.',
    });
    expect(await call('get_session', { sessionId })).toMatchObject({ status: 'completed', output: 'Late.' });
  });
});

test("an agent's schema is shown and checked, and one id starts it once", async () => {
  const input = z.object({ n: z.number() });
  const double = workflow({ name: 'double', input, run: async (_ctx, { n }) => n * 2 });
  const { client, call } = await ide((await openServer({ agents: [double] })).url);
  const [{ inputSchema }] = (await client.listTools()).tools;
  expect(inputSchema).toMatchObject({ required: ['input'], properties: { input: { required: ['n'] } } });
  expect((await call('run_double', { input: { n: 'two' } })).refused).toMatch(/^invalid_input/);
  for (const _ of [1, 2]) expect((await call('run_double', { input: { n: 2 }, sessionId: 'd' })).output).toBe(4);
  expect((await call('list_sessions')).sessions).toHaveLength(1);
});

test('a log is read in small pages, which miss nothing', async () => {
  const { url, runtime } = await openServer();
  const { call } = await ide(url);
  const { sessionId } = await call('run_echo', { input: 'x'.repeat(50_000) });
  const seen = [];
  for (let after = 0; after !== null; ) {
    const page = await call('read_events', { sessionId, after });
    expect(JSON.stringify(page).length).toBeLessThan(41_000);
    seen.push(...page.events.map(({ seq }: { seq: number }) => seq));
    after = page.after;
  }
  expect(seen).toEqual((await eventsOf(runtime.session(sessionId))).map(({ seq }) => seq));
});

describe('a request for approval', () => {
  test("cannot be answered, even with an admin's key or by a message", async () => {
    const { support, charges } = billing();
    const { url, newKey } = await openServer({ agents: [support] });
    const { call } = await ide(url, (await newKey('admin')).key);
    const { sessionId, next } = await call('run_support', { input: 'charge' });
    expect(next).toContain('which you cannot do');
    await expect(call('answer_request', { sessionId, requestId: 'r1', decision: 'approve' })).rejects.toThrow(
      /not found/,
    );
    await call('send_message', { sessionId, input: 'approve' });
    expect((await call('list_requests')).requests).toMatchObject([{ id: 'r1' }]);
    expect(charges).toEqual([]);
  });

  test('can be answered by an operator once that is turned on, and the log says who did', async () => {
    const { support, charges } = billing();
    const { url, newKey, runtime } = await openServer({ agents: [support] }, { mcpAnswers: true });
    const { call } = await ide(url, (await newKey('operator', 'default', 'laptop')).key);
    const { sessionId } = await call('run_support', { input: 'charge' });
    await call('answer_request', { sessionId, requestId: 'r1', decision: 'approve' });
    expect(charges).toHaveLength(1);
    expect((await eventsOf(runtime.session(sessionId), 'request.answered'))[0].data.by).toBe('laptop (mcp)');
  });
});

onEachStore('over MCP', (newDb) => {
  test('a task is claimed once and finished only with its token, which no one else is shown', async () => {
    const desk = board({ name: 'desk', roles: { coder: 'outside' } });
    const { call } = await ide((await openServer({ db: await newDb(), agents: [desk] })).url);
    await call('add_tasks', { board: 'desk', tasks: [{ id: 't', title: 'Fix it.' }] });
    const { token } = (await call('claim_task', { board: 'desk', role: 'coder' })).task.lease;
    expect(await call('claim_task', { board: 'desk', role: 'coder' })).toEqual({ task: null });
    const task = { board: 'desk', taskId: 't' };
    expect(JSON.stringify([await call('get_task', task), await call('get_board', { board: 'desk' })])).not.toContain(
      token,
    );
    expect((await call('finish_task', { ...task, token: 'other', result: 1 })).refused).toMatch(/^conflict/);
    await call('renew_task', { ...task, token });
    expect(await call('finish_task', { ...task, token, result: 'Fixed.' })).toMatchObject({ status: 'done' });
  });

  test("a viewer only reads, and another tenant's admin finds nothing", async () => {
    const { url, newKey, runtime } = await openServer({ db: await newDb() }, { mcpAnswers: true });
    await (await runtime.tenant('acme').start('echo', 'Private', { id: 's' })).settled();
    const viewer = await ide(url, (await newKey('viewer', 'acme')).key);
    expect((await viewer.names()).filter((name) => !/^(list|get|read)_/.test(name))).toEqual([]);
    expect((await viewer.call('get_session', { sessionId: 's' })).output).toBe('Private');
    await expect(viewer.call('run_echo', { input: 'Hi' })).rejects.toThrow(/not found/);
    const rival = await ide(url, (await newKey('admin', 'rival')).key);
    expect((await rival.call('list_sessions')).sessions).toEqual([]);
    for (const name of ['get_session', 'read_events', 'cancel_session'])
      expect((await rival.call(name, { sessionId: 's' })).refused).toMatch(/^not_found/);
  });
});

describe('the endpoint', () => {
  const headers = { 'content-type': 'application/json', accept: 'application/json, text/event-stream' };
  const ping = { jsonrpc: '2.0', id: 1, method: 'ping' };

  test("refuses other sites' pages, batches, large bodies and a GET", async () => {
    const { call } = await openServer({ agents: [echo], limits: { messageBytes: 1000 } });
    expect((await call('POST', '/mcp', ping, headers)).status).toBe(200);
    expect((await call('POST', '/mcp', ping, { ...headers, origin: 'https://example.com' })).status).toBe(403);
    expect((await call('POST', '/mcp', [ping], headers)).status).toBe(400);
    expect((await call('POST', '/mcp', { ...ping, id: 'x'.repeat(2000) }, headers)).status).toBe(413);
    expect((await call('GET', '/mcp')).status).toBe(405);
  });

  test("counts against the tenant's rate", async () => {
    const { call } = await openServer({}, { requestsPerSecond: 0.001 });
    await call('POST', '/mcp', ping, headers);
    expect((await call('POST', '/mcp', ping, headers)).status).toBe(429);
  });

  test('gives the id at once when the tenant has no stream left to wait on', async () => {
    const { slow, open } = slowWork();
    const { call } = await ide((await openServer({ agents: [slow] }, { maxStreams: 1 })).url);
    const waiting = latch();
    const first = call('run_slow', { input: 1 }, { onprogress: () => waiting.open() });
    await waiting.opened;
    expect(await call('run_slow', { input: 2, sessionId: 'b', waitSeconds: 300 })).toMatchObject({ sessionId: 'b' });
    open();
    expect((await first).output).toBe('Late.');
  });
});
