// biome-ignore-all lint/suspicious/noTemplateCurlyInString: a slip that is tested
import { join } from 'node:path';
import { agent, type Toolkit } from 'perdure';
import { loadAgents } from 'perdure/files';
import { scriptedModel } from 'perdure/testing';
import { httpTools, type OpenApiToolsOptions, type OperationOverride, openApiTools } from 'perdure/toolkits';
import { expect, test } from 'vitest';
import { project } from '../support/cli.js';
import { loopback, sendJson } from '../support/loopback.js';
import { mockProvider } from '../support/provider.js';
import { openRuntime } from '../support/runtime.js';
import { call, toolsOf } from './calls.js';

const spec = join(import.meta.dirname, 'shop.yaml');
const once = 'refund:{{order}}';
const spends = { refunds: '{{ body.amount | times: 100 }}' };
const REFUND = { order: 17, body: { amount: 19.99 } };

const shop = (refund: OperationOverride, more: Partial<OpenApiToolsOptions> = {}) =>
  openApiTools({ spec, baseUrl: 'https://shop.test', overrides: { refund }, ...more });

async function rule(name: 'once' | 'spends' | 'recheck', kit: Toolkit, args: object) {
  return (await toolsOf(kit)).refund[name]?.(args, { signal: new AbortController().signal } as never);
}

/** An agent that makes the call that its input holds, and answers with what its model was told. */
async function desk(kit: Toolkit, tool = 'refund') {
  const script = (args: object) => scriptedModel([{ tool, args }, ({ results }) => results[0]]);
  const agents = [REFUND, { order: 18, body: { amount: '12,50' } }].map((args, at) =>
    agent({ name: `desk${at}`, model: script(args), tools: [kit] }),
  );
  const runtime = await openRuntime({ agents });
  await runtime.budgets.set('refunds', { units: 5000 });
  return runtime;
}

test.each<[string, object, number]>([
  ['{{body.amount}}', { amount: 0 }, 0],
  ['{{body.amount}}', { amount: '1200' }, 1200],
  ['{{ body.amount | times: 100 }}', { amount: 19.99 }, 1999],
  ['{{ body.amount | times: 100 }}', { amount: '0.07' }, 7],
  ['{{ body.amount | abs }}', { amount: -3 }, 3],
  ['{{ body.amount | default: 5 }}', {}, 5],
  ['{{ body.lines | sum: "cents" }}', { lines: [{ cents: 2 }, { cents: '3' }] }, 5],
  ['{{ body.lines.size }}', { lines: [{}, {}] }, 2],
  ['{% if body.amount %}{{ body.amount }}{% else %}1{% endif %}', {}, 1],
])('the amount %s of %j is %d', async (refunds, body, amount) => {
  expect(await rule('spends', shop({ spends: { refunds, calls: 1 } }), { body })).toEqual({
    refunds: amount,
    calls: 1,
  });
});

test.each<[string, object, string]>([
  ['{{body.amount}}', {}, '"body.amount" is missing'],
  ['{{body.size}}', { amount: 1 }, '"body.size" is missing'],
  ['{{body.amount}}', { amount: null }, 'null'],
  ['{{body.amount}}', { amount: ' ' }, 'empty'],
  ['{{body.amount}}', { amount: 1.5 }, 'comes to "1.5"'],
  ['{{body.amount}}', { amount: -1 }, 'comes to "-1"'],
  ['{{body.amount}}', { amount: '1e3' }, 'comes to "1e3"'],
  ['{{body.amount}}', { amount: '0x10' }, 'comes to "0x10"'],
  ['{{body.amount}}', { amount: '9007199254740993' }, 'comes to'],
  ['{{body.amount}}', { amount: [5] }, 'a list'],
  ['{{ body.amount | times: 100 }}', { amount: null }, 'null'],
  ['{{ body.amount | times: 100 }}', { amount: '12,50' }, 'plain numbers, and got "12,50"'],
  ['{{ body.amount | times: 100 }}', { amount: '1e3' }, 'plain numbers'],
  ['{{ body.amount | times: 100 }}', { amount: 0.001 }, 'comes to "0.1"'],
  ['{{ 100 | times: body.amount }}', { amount: true }, 'plain numbers'],
  ['{{ body.amount | round }}', { amount: -0.2 }, 'negative'],
  ['{{ body.lines | sum: "cents" }}', { lines: [{ cents: 2 }, {}] }, 'missing'],
  ['{{ body.lines | map: "cents" | sum }}', { lines: [{ cents: 9 }, { cents: -8 }] }, 'negative'],
])('the amount %s of %j is refused', async (refunds, body, cause) => {
  await expect(rule('spends', shop({ spends: { refunds } }), { body })).rejects.toThrow(cause);
});

test.each([undefined, null, '', {}, []])('no key is made of %j', async (order) => {
  for (const once of ['refund:{{order}}', '{{ order | downcase | prepend: "r:" }}', '{{ "r:" | append: order }}'])
    await expect(rule('once', shop({ once }), { order })).rejects.toThrow(`"${once}" cannot be filled in`);
});

test.each<[OperationOverride, RegExp]>([
  [{ once: 'refund:{order}' }, /overrides.refund.once.*names no argument.*\{\{order\}\}/],
  [{ once: 'refund:${order}' }, /names no argument/],
  [{ spends: { refunds: '{cents}' } }, /overrides.refund.spends.refunds.*double braces/],
  [{ once: 'refund:{{order}}:{line}' }, /single braces/],
  [{ once: '“refund:{{order}}”' }, /curly quote/],
  [{ spends: { refunds: -1 } }, /whole number/],
  [{ spends: { refunds: 0.5 } }, /whole number/],
  [{ approvals: 2 }, /needs "approval" to include "refund"/],
  [{ approvals: 0 }, /whole number from 1/],
  [{ recheck: { tool: 'getOrdr' } }, /overrides.refund.recheck.tool.*Did you mean "getOrder"/],
  [{ recheck: { tool: 'refund' } }, /whose effect is "unsafe"/],
  [{ recheck: { tool: 'getOrder' } }, /lacks "id"/],
  [{ recheck: { tool: 'getOrder', args: { id: '{order}' } } }, /single braces/],
  [{ recheck: { tool: 'getOrder', args: { id: 1, order: 1 } } }, /names the argument "order"/],
])('%j is refused where it is given', (override, message) => {
  expect(() => shop(override)).toThrow(message);
});

test.each<[OperationOverride, RegExp]>([
  [{ once: 'refund:{{order' }, /"overrides.refund.once" is not a valid Liquid template/],
  [{ once: '{{ "refund" }}' }, /names no argument/],
  [{ once: '{{ order | raw }}' }, /undefined filter: raw/],
  [{ once: 'refund:{{ordr}}' }, /"ordr", which the tool does not have. Did you mean "order"/],
  [{ spends: { refunds: '{{amount}}' } }, /written "body.amount"/],
  [{ spends: { refunds: '{{body.lines[0].cent}}' } }, /"body.lines.0.cent".*Did you mean "cents"/],
  [{ recheck: { tool: 'getOrder', args: { id: '{{id}}' } } }, /"overrides.refund.recheck.args.id" names/],
])('%j is refused before any tool is offered', async (override, message) => {
  await expect(shop(override).checkInstalled?.()).rejects.toThrow(message);
  await expect(toolsOf(shop(override))).rejects.toThrow(message);
});

test('a second refund of an order is not sent, and an amount that cannot be counted stops its call', async () => {
  const server = await loopback((_, response) => sendJson(response, { refund: 'r-1' }));
  const runtime = await desk(shop({ once, spends }, { baseUrl: server.url }));
  const ask = async (name: string) => (await (await runtime.start(name, 'Go')).settled()).output;
  expect(await ask('desk0')).toContain('r-1');
  expect(await ask('desk0')).toMatch(/refund:17.*r-1/s);
  expect(await ask('desk1')).toContain('"12,50"');
  expect(server.seen).toHaveLength(1);
  expect(await runtime.budgets.get('refunds')).toMatchObject({ spentUnits: 1999 });
});

test.each(['unsafe', 'idempotent', 'read'] as const)(
  'a counted write that is declared %s is in doubt after a 302, any 5xx, a dropped connection or a timeout',
  async (effect) => {
    const server = await loopback(({ url }, response) => {
      const status = Number(url.split('/')[2]);
      if (status === 1) response.destroy();
      else if (status > 1) response.writeHead(status, status === 503 ? { 'retry-after': '0' } : {}).end();
    });
    const failureOf = (order: number, timeoutSeconds = 30) =>
      call(shop({ effect, spends: { calls: 1 } }, { baseUrl: server.url, timeoutSeconds }), 'refund', { order }).catch(
        (error) => error.code ?? 'failed',
      );
    for (const order of [1, 302, 500, 501, 503, 504])
      expect(await failureOf(order), `${order}`).toBe('outcome_unknown');
    expect(server.seen).toHaveLength(6);
    expect(await failureOf(0, 0.25)).toBe('outcome_unknown');
    expect(await failureOf(409)).toBe('failed');
    server.close();
    expect(await failureOf(200)).toBe('failed');
  },
);

test('a write that is declared a read is not sent again after an unclear end', async () => {
  const server = await loopback((_, response) => response.writeHead(503).end());
  const runtime = await desk(shop({ effect: 'read', once, spends }, { baseUrl: server.url }));
  expect((await (await runtime.start('desk0', 'Go')).settled()).requests).toMatchObject([{ kind: 'in_doubt' }]);
  expect(server.seen).toHaveLength(1);
});

test('a recheck takes the fields that it names, and refuses one that the reply lacks', async () => {
  const server = await loopback((_, response) =>
    sendJson(response, { status: 'paid', lines: [{ cents: 4 }], by: null }),
  );
  const facts = (fields?: string[]) =>
    rule(
      'recheck',
      shop({ recheck: { tool: 'getOrder', args: { id: '{{order}}' }, fields } }, { baseUrl: server.url }),
      REFUND,
    );
  expect(await facts()).toEqual({ status: 'paid', lines: [{ cents: 4 }], by: null });
  expect(await facts(['lines[0].cents', 'by.name', 'closed?'])).toEqual({
    'lines[0].cents': 4,
    'by.name': null,
    closed: null,
  });
  await expect(facts(['staus'])).rejects.toThrow('no field "staus". Did you mean "status"?');
  expect(server.seen[0].url).toBe('/orders/17');
});

test('an agent file has two people approve a refund, and asks again when the order has changed', async () => {
  let status = 'paid';
  const server = await loopback((_, response) => sendJson(response, { status, at: server.seen.length }));
  const provider = await mockProvider([{ calls: [{ tool: 'refund', args: REFUND }] }, 'Done.']);
  const { dir } = project({
    'desk.yaml': `
model: { id: compat/m, baseUrl: "${provider.url}" }
toolkits:
  openapi:
    spec: ${spec}
    baseUrl: ${server.url}
    operations: [refund]
    approval: writes
    overrides:
      refund:
        once: refund:{{order}}
        spends: { refunds: "{{ body.amount | times: 100 }}" }
        approvals: 2
        recheck: { tool: getOrder, args: { id: "{{order}}" }, fields: [status] }`,
  });
  const runtime = await openRuntime(await loadAgents(join(dir, 'desk.yaml')));
  await runtime.budgets.set('refunds', { units: 5000 });
  const session = await runtime.start('desk', 'Go');
  const approve = async (by: string) => {
    const [request] = (await session.settled()).requests;
    await session.answer(request.id, { decision: 'approve', by });
    return request;
  };
  const posts = () => server.seen.filter(({ method }) => method === 'POST');
  expect(await approve('ada')).toMatchObject({ approvals: 2, facts: { status: 'paid' } });
  await session.settled();
  status = 'disputed';
  await approve('bob');
  expect(await approve('ada')).toMatchObject({ facts: { status: 'disputed' }, factsBefore: { status: 'paid' } });
  await session.settled();
  expect(posts()).toHaveLength(0);
  await approve('bob');
  expect((await session.settled()).output).toBe('Done.');
  expect(posts()).toHaveLength(1);
});

test("any other toolkit takes the rules by its tools' names, as functions too", async () => {
  const server = await loopback((_, response) => response.writeHead(503).end());
  const options = { hosts: [server.host], methods: ['POST'] as const };
  const kit = httpTools({ ...options, overrides: { http_post: { once: ({ url }) => url.pathname } } });
  expect((await toolsOf(kit)).http_post.once?.({ url: new URL('https://a.test/b') }, {} as never)).toBe('/b');
  await expect(call(kit, 'http_post', { url: server.url })).rejects.toMatchObject({ code: 'outcome_unknown' });
  expect(() => httpTools({ ...options, overrides: { http_pots: {} } })).toThrow('Did you mean "http_post"');
});
