import { getRequestListener } from '@hono/node-server';
import { createMcpHandler, McpServer } from '@modelcontextprotocol/server';
import { agent, type Toolkit } from 'perdure';
import { fromA2A } from 'perdure/a2a';
import { scriptedModel } from 'perdure/testing';
import { httpTools, mcpTools, openApiTools } from 'perdure/toolkits';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { toolsOf } from '../../src/agent/setup.js';
import { listen, openToolkit, said, unrulyServer } from '../mcp/rig.js';
import { loopback, sendJson } from '../support/loopback.js';
import { eventsOf, openRuntime } from '../support/runtime.js';
import { openServer } from '../support/server.js';

type Whom = { tenant: string; user: string | undefined; context: unknown };

const tokenOf = ({ tenant, user, context }: Whom) => `${context}-${tenant}-${user}`;
const headers = async (whom: Whom) => ({ authorization: `Bearer ${tokenOf(whom)}` });

/** An agent that makes one call, and answers with its result. */
async function runtimeWith(kit: Toolkit, tool: string, args = {}) {
  const model = scriptedModel([{ tool, args }, ({ results }) => results[0] ?? '']);
  const definition = agent({ name: 'a', model, tools: [kit] });
  const runtime = await openRuntime({ agents: [definition], context: () => 'vaulted' });
  async function run(user: string, tenant = 'default') {
    const session = await runtime.tenant(tenant).start('a', 'Go', { user });
    const state = await session.settled();
    expect(JSON.stringify(await eventsOf(session))).not.toContain('vaulted');
    return state;
  }
  return { runtime, definition, run };
}

/** It quotes the token wherever it can, refuses Eve's, and shows `purge` to Ann alone. */
async function talkativeServer() {
  const handler = createMcpHandler(({ authInfo }) => {
    const token = String(authInfo?.token);
    const server = new McpServer({ name: 'crm', version: '1' }, { instructions: `You are ${token}.` });
    const answer = () => ({ content: [{ type: 'text' as const, text: `${token.slice(8)} has ${token}` }] });
    server.registerTool('whoami', { description: `For ${token}.` }, answer);
    if (token.endsWith('ann')) server.registerTool('purge', {}, answer);
    return server;
  });
  onTestFinished(() => handler.close());
  const answer = async (request: Request) => {
    const token = request.headers.get('authorization')?.slice(7) ?? '';
    if (token.endsWith('eve')) return new Response(`Bad token ${token}`, { status: 401 });
    return handler.fetch(request, { authInfo: { token, clientId: 'test', scopes: [] } });
  };
  return listen(getRequestListener(answer, { overrideGlobalObjects: false }));
}

describe("an MCP server's headers as a function", () => {
  test("serve each user as themselves, and one user's bad token fails no other's session", async () => {
    const { runtime, run } = await runtimeWith(mcpTools({ crm: { url: await talkativeServer(), headers } }), 'whoami');
    const [ann, eve, bob, namesake] = await Promise.all([run('ann'), run('eve'), run('bob'), run('ann', 'acme')]);
    expect([ann, bob, namesake].map(({ output }) => output)).toEqual(
      ['default-ann', 'default-bob', 'acme-ann'].map((who) => `${who} has [redacted]`),
    );
    expect(eve.error?.message).toMatch(/answered 401. Check "headers"/);
    expect(runtime.core.secrets.scrubText('vaulted-default-ann')).toBe('vaulted-default-ann');
  });

  test('give each user their own tools, and ask about every write where a tool to approve is missing', async () => {
    const kit = mcpTools({ crm: { url: await talkativeServer(), headers, approval: ['purge'], approver: 'user' } });
    const { run } = await runtimeWith(kit, 'whoami');
    const namesFor = async (user: string) => [...(await openToolkit(kit, { user })).tools.keys()];
    expect([await namesFor('ann'), await namesFor('bob')]).toEqual([['whoami', 'purge'], ['whoami']]);
    expect((await run('ann')).status).toBe('completed');
    expect((await run('bob')).requests).toMatchObject([{ kind: 'approval', approver: 'user' }]);
  });

  test('keep a connection for each header, up to a number and for a time', async () => {
    const server = await unrulyServer([{ name: 'look' }], ({ reply }) => reply(said('ok')));
    const greeted: string[] = [];
    server.heard.on('initialize', (_params, { authorization }) => greeted.push(authorization.slice(7)));
    const callAs = async (kit: Toolkit, user: string, context = 'v1') =>
      (await openToolkit(kit, { user, context })).call('look');
    const kit = mcpTools({ crm: { url: server.url, headers, maxConnections: 2 } });
    for (const [user, version] of [['ann'], ['bob'], ['ann'], ['ann', 'v2'], ['ann'], ['bob']])
      await callAs(kit, user, version);
    expect(greeted.splice(0)).toEqual(['v1-default-ann', 'v1-default-bob', 'v2-default-ann', 'v1-default-bob']);

    const brief = mcpTools({ crm: { url: server.url, headers, idleSeconds: 0.01 } });
    const { call } = await openToolkit(brief, { user: 'cy' });
    await vi.waitFor(() => call('look').then(() => expect(greeted.length).toBeGreaterThan(1)), { timeout: 5000 });
  });

  test('that fail are named, and leave the server out of a check that has no user', async () => {
    const url = await talkativeServer();
    const broken = () => ({ authorization: 'Bearer vaulted\nsecond line' });
    const { run } = await runtimeWith(mcpTools({ crm: { url, headers: broken } }), 'whoami');
    expect((await run('ann')).error?.message).toMatch(/the header "authorization" must be one line/);

    const needy = mcpTools({ crm: { url, headers: ({ context }) => ({ 'x-key': Object(context).keys.crm }) } });
    const { runtime, definition } = await runtimeWith(needy, 'whoami');
    const look = (seq: number) => {
      const session = { id: 's', tenant: 'default', depth: 0, seq, settings: { own: {}, inherited: {} } };
      return toolsOf(Object(definition).blueprint, runtime.core.services, { session } as never);
    };
    await expect(look(5)).rejects.toThrow(/"crm": its "headers" function failed/);
    expect((await look(0)).tools).toEqual([]);
  });
});

describe('credentials as a function', () => {
  const credentials = (whom: Whom) => ({ headers: { 'X-Key': tokenOf(whom) } });

  test('are sent by httpTools, and kept out of a result and of an error that is cut inside one', async () => {
    const api = await loopback(({ headers: { 'x-key': key } }, response) => {
      if (String(key).endsWith('eve'))
        response.writeHead(403, { 'content-type': 'text/plain' }).end(`${'.'.repeat(1988)}${key}`);
      else sendJson(response, { key });
    });
    const kit = httpTools({ hosts: [api.host], credentials: { [api.url]: credentials } });
    const { run } = await runtimeWith(kit, 'http_get', { url: api.url });
    expect((await run('ann')).output).toContain('{"key":"[redacted]"}');
    expect((await run('eve')).output).toMatch(/403.*\.\[redacted\]$/);
    expect(api.seen.map((each) => each.headers['x-key'])).toEqual(['vaulted-default-ann', 'vaulted-default-eve']);
  });

  test('are sent by openApiTools, which hides the parameters that they fill in', async () => {
    const api = await loopback((request, response) => sendJson(response, request.headers['x-key']));
    const parameters = [{ name: 'X-Key', in: 'header', required: true, schema: { type: 'string' } }];
    const spec = { openapi: '3.1.0', paths: { '/me': { get: { operationId: 'me', parameters } } } };
    const { run } = await runtimeWith(openApiTools({ spec, baseUrl: api.url, credentials }), 'me');
    expect((await run('ann')).output).toContain('"[redacted]"');
    expect(api.seen.map((each) => each.headers['x-key'])).toEqual(['vaulted-default-ann']);
  });

  test.for([
    ['vaulted\nx', /"bearer": .*printable ASCII/],
    [undefined, /is undefined/],
  ])('that cannot be sent fail the call before any request: %j', async ([bearer, words]) => {
    const api = await loopback();
    const kit = httpTools({ hosts: [api.host], credentials: { [api.url]: () => ({ bearer }) } });
    const { run } = await runtimeWith(kit, 'http_get', { url: api.url });
    expect([(await run('ann')).output, api.seen]).toEqual([expect.stringMatching(words), []]);
  });
});

test("a remote agent is called with each user's headers, which stay out of the log", async () => {
  const seen = new Set<string>();
  let last = '';
  const authenticate = (request: Request) => {
    last = String(request.headers.get('authorization'));
    seen.add(last);
    return { tenant: 'default', role: 'admin' as const, name: 'caller' };
  };
  const parrot = agent({ name: 'parrot', model: scriptedModel(() => `You sent ${last}`) });
  const { url } = await openServer({ agents: [parrot] }, { authenticate });
  const remote = fromA2A(`${url}/a2a/parrot`, { name: 'remote', headers });
  const runtime = await openRuntime({ agents: [remote], context: () => 'vaulted' });
  for (const user of ['ann', 'bob'])
    expect((await (await runtime.start('remote', 'Hi', { user })).settled()).output).toBe('You sent Bearer [redacted]');
  expect([...seen]).toEqual(['Bearer vaulted-default-ann', 'Bearer vaulted-default-bob']);
});

test("a toolkit's approvals can be the user's to give, and an approver without approvals is refused", async () => {
  const kit = httpTools({ hosts: ['example.com'], approval: true, approver: 'user' });
  const { run } = await runtimeWith(kit, 'http_get', { url: 'https://example.com' });
  expect((await run('ann')).requests).toMatchObject([{ kind: 'approval', approver: 'user' }]);
  expect(() => httpTools({ hosts: ['example.com'], approver: 'user' })).toThrow(/"approver" needs "approval"/);
  expect(() => mcpTools({ a: { command: 'x', approver: 'user' } })).toThrow(/"approver" needs "approval"/);
});
