import { once } from 'node:events';
import { agent } from 'perdure';
import { scriptedModel } from 'perdure/testing';
import { type McpServerOptions, mcpTools } from 'perdure/toolkits';
import { expect, onTestFinished, test, vi } from 'vitest';
import { eventsOf, latch, openRuntime } from '../support/runtime.js';
import { type Exchange, listen, openToolkit, said, unrulyServer } from './rig.js';

const TOOLS = [{ name: 'look', annotations: { readOnlyHint: true, openWorldHint: false } }, { name: 'pay' }];
const cutFirst = ({ cut, reply }: Exchange, index: number) => (index === 0 ? cut() : reply(said('ok')));

async function runCalling(tool: string, options: McpServerOptions) {
  const model = scriptedModel([{ tool, args: {} }, ({ results }) => results[0] ?? '']);
  const runtime = await openRuntime({ agents: [agent({ name: 'a', model, tools: [mcpTools({ bank: options })] })] });
  const session = await runtime.start('a', 'Go');
  return { session, state: await session.settled() };
}

function fakeTimeouts() {
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] });
  onTestFinished(() => void vi.useRealTimers());
}

test('a read that is cut in flight runs again', async () => {
  const { url, calls } = await unrulyServer(TOOLS, cutFirst);
  const { state } = await runCalling('look', { url, trusted: true });
  expect(state).toMatchObject({ status: 'completed', output: 'ok' });
  expect(calls).toHaveLength(2);
});

test('an unsafe call that is cut in flight is in doubt, and a retry carries the same key', async () => {
  const { url, calls } = await unrulyServer(TOOLS, cutFirst);
  const { session, state } = await runCalling('pay', { url, trusted: true });
  expect(state.requests).toMatchObject([{ kind: 'in_doubt', tool: 'pay' }]);
  expect(calls).toHaveLength(1);
  await session.answer(state.requests[0]?.id ?? '', { decision: 'retry' });
  expect((await session.settled()).output).toBe('ok');
  const [first, second] = calls.map(({ _meta }) => _meta['perdure/idempotencyKey']);
  expect(first).toMatch(/\w{8}/);
  expect(second).toBe(first);
});

test('a server that has forgotten the session gets each call once, in a new one', async () => {
  const { url, calls, forget } = await unrulyServer(TOOLS, ({ reply }) => reply(said('ok')));
  const { call } = await openToolkit(mcpTools({ bank: { url, trusted: true } }));
  forget();
  expect(await Promise.all([call('look'), call('pay'), call('look')])).toEqual(['ok', 'ok', 'ok']);
  expect(calls.map(({ name }) => name).sort()).toEqual(['look', 'look', 'pay']);
});

test('progress keeps a call alive past 60 seconds', async () => {
  const { url } = await unrulyServer(TOOLS, async ({ params, notify, reply }) => {
    for (const progress of [1, 2, 3]) {
      vi.advanceTimersByTime(50_000);
      await notify('notifications/progress', { progressToken: params._meta.progressToken, progress });
    }
    reply(said('after 150 s'));
  });
  const { call } = await openToolkit(mcpTools({ bank: { url } }));
  fakeTimeouts();
  expect(await call('pay')).toBe('after 150 s');
});

test('a call that is silent for 60 seconds is in doubt', async () => {
  const { url } = await unrulyServer(TOOLS, () => vi.advanceTimersByTime(60_001));
  const { call } = await openToolkit(mcpTools({ bank: { url } }));
  fakeTimeouts();
  await expect(call('pay')).rejects.toMatchObject({
    code: 'outcome_unknown',
    message: expect.stringMatching(/no result or progress for 60/),
  });
});

test('cancelling a session cancels its call on the server', async () => {
  const called = latch();
  const { url, heard } = await unrulyServer(TOOLS, () => called.open());
  const model = scriptedModel([{ tool: 'pay', args: {} }]);
  const runtime = await openRuntime({ agents: [agent({ name: 'a', model, tools: [mcpTools({ bank: { url } })] })] });
  const session = await runtime.start('a', 'Go');
  await called.opened;
  const [[notice]] = await Promise.all([once(heard, 'notifications/cancelled'), session.cancel()]);
  expect(notice).toHaveProperty('requestId');
});

test('annotations count only from a trusted server, and effects by name count from any', async () => {
  const { url } = await unrulyServer(TOOLS, () => {});
  const traits = async (options: McpServerOptions) =>
    [...(await openToolkit(mcpTools({ bank: { url, ...options } }))).tools.values()].map(
      (tool) => `${tool.name} ${tool.effect}${tool.outward ? ' outward' : ''}${tool.needsApproval({}) ? ' asks' : ''}`,
    );
  expect(await traits({})).toEqual(['look unsafe outward', 'pay unsafe outward']);
  expect(await traits({ trusted: true, approval: 'writes' })).toEqual(['look read', 'pay unsafe outward asks']);
  expect(await traits({ effects: { look: 'read' }, approval: ['look'], tools: ['look'] })).toEqual([
    'look read outward asks',
  ]);
  await expect(traits({ approval: ['pey'] })).rejects.toThrow(/"approval" names "pey".*Did you mean "pay"/);
});

test('names are made valid and unique, and each still reaches its own tool', async () => {
  const given = ['a.b', 'a/b', 'x'.repeat(90), `${'x'.repeat(90)}y`, '3d', 'both', 'constructor'];
  const echo = ({ params, reply }: Exchange) => reply(said(params.name));
  const one = await unrulyServer(
    given.map((name) => ({ name })),
    echo,
  );
  const two = await unrulyServer([{ name: 'both' }], echo);
  const { tools, call } = await openToolkit(mcpTools({ one: { url: one.url }, two: { url: two.url } }));
  const names = [...tools.keys()];
  expect(names.slice(4)).toEqual(['_3d', 'one_both', 'constructor', 'two_both']);
  for (const name of names) expect(name).toMatch(/^[a-z_][\w-]{0,63}$/);
  expect(await Promise.all(names.map((name) => call(name)))).toEqual([...given, 'both']);
  expect(two.calls).toHaveLength(1);
});

test('arguments are checked by the draft that their schema follows', async () => {
  const pair = (items: object, $schema?: string) => ({ $schema, type: 'object', properties: { pair: items } });
  const types = [{ type: 'string' }, { type: 'number' }];
  const { url } = await unrulyServer(
    [
      { name: 'old', inputSchema: pair({ items: types }, 'http://json-schema.org/draft-07/schema#') },
      { name: 'new', inputSchema: pair({ prefixItems: types }) },
    ],
    () => {},
  );
  const { tools } = await openToolkit(mcpTools({ bank: { url } }));
  expect(tools.size).toBe(2);
  for (const { schema } of tools.values()) {
    expect(await schema.check({ pair: ['a', 1] })).toHaveProperty('value');
    expect(await schema.check({ pair: [1, 'a'] })).toHaveProperty('problem');
  }
});

test('tools that a server announces later are offered from the next turn', async () => {
  const tools = [{ name: 'pay' }];
  const { url } = await unrulyServer(tools, async ({ notify, reply }) => {
    tools.push({ name: 'refund' });
    await notify('notifications/tools/list_changed');
    reply(said('ok'));
  });
  const { call, list } = await openToolkit(mcpTools({ bank: { url } }));
  await call('pay');
  expect((await list()).map(({ name }) => name)).toEqual(['pay', 'refund']);
});

test('odd fields in a list of tools harm no tool, and one that can never be called is left out', async () => {
  const odd = [
    { name: 'union', inputSchema: { anyOf: [{ required: ['a'] }, { required: ['b'] }] } },
    { name: 'nulls', description: null, title: null, annotations: { readOnlyHint: null }, outputSchema: null },
    { name: 'php', inputSchema: { type: 'object', properties: [], required: null } },
    { name: 'bare', inputSchema: undefined, icons: 'none' },
    { name: 'lists', outputSchema: { type: 'array' } },
    { name: 'dangling', inputSchema: { properties: { a: { $ref: '#/$defs/Gone' } }, required: ['a'] } },
  ];
  const unusable = [{ name: 'array', inputSchema: { type: 'array' } }, { description: 'Nameless' }];
  const { url } = await unrulyServer([...unusable, ...odd], () => {});
  const warn = vi.spyOn(process, 'emitWarning').mockImplementation(() => {});
  onTestFinished(() => warn.mockRestore());
  const { tools } = await openToolkit(mcpTools({ bank: { url } }));
  expect([...tools.keys()]).toEqual(odd.map(({ name }) => name));
  for (const { schema } of tools.values()) expect(await schema.check({ a: 1 })).toEqual({ value: { a: 1 } });
  expect(warn.mock.calls.flat()).toEqual([
    expect.stringMatching(/left out, since it has no name/),
    expect.stringMatching(/left out.*"array".*accepts no object/),
  ]);
});

test.for<[object, unknown]>([
  [{ content: [{ type: 'text', text: 'Paid', annotations: null }], structuredContent: null, isError: null }, 'Paid'],
  [{ content: [{ type: 'video', data: 'AAAA' }] }, '[content of type "video" that could not be read, not shown]'],
  [{ content: null, structuredContent: [1] }, { result: [1] }],
])('the odd result %j is read, and puts no call in doubt', async ([result, read]) => {
  const { url } = await unrulyServer(TOOLS, ({ reply }) => reply(result));
  const { call } = await openToolkit(mcpTools({ bank: { url } }));
  expect(await call('pay')).toEqual(read);
});

test('a credential reaches the server and not the log, and a result taints the session', async () => {
  const { url, heard } = await unrulyServer(TOOLS, ({ reply }) => reply(said('Your token is dummy-token-123')));
  const called = once(heard, 'tools/call');
  const { session, state } = await runCalling('pay', { url, headers: { Authorization: 'Bearer dummy-token-123' } });
  expect((await called)[1].authorization).toBe('Bearer dummy-token-123');
  expect(state.output).toBe('Your token is [redacted]');
  expect(JSON.stringify(await eventsOf(session, 'tool.completed'))).toContain('taint');
});

test('a server that refuses the connection is named, with its status', async () => {
  const url = await listen((_request, response) => response.writeHead(401).end());
  await expect(openToolkit(mcpTools({ bank: { url } }))).rejects.toThrow(/"bank".*answered 401. Check "headers"/);
});

test('a header that was made from an unset variable is refused', () => {
  const crm = { url: 'http://127.0.0.1:1/mcp', headers: { authorization: 'Bearer undefined' } };
  expect(() => mcpTools({ crm })).toThrow('Is a variable unset?');
});
