import type { Toolkit } from 'perdure';
import { mcpTools, openApiTools } from 'perdure/toolkits';
import { describe, expect, onTestFinished, test } from 'vitest';
import { isPassing } from '../../src/kernel/errors.js';
import { isOutage } from '../../src/net/outage.js';
import { loopback } from '../support/loopback.js';
import { toolsOf } from '../toolkits/calls.js';
import { SERVICES } from './services.js';

async function load(kit: Toolkit) {
  onTestFinished(() => kit.close?.());
  return toolsOf(kit).then(Object.keys, (error) => ({ code: error.code, passing: isPassing(error) }));
}

const failure = (passing: boolean) => ({ code: 'invalid_config', passing });

describe.each(['MCP', 'OpenAPI'] as const)('loading tools from %s', (name) => {
  test.each([
    ...([408, 429, 500, 502, 503, 'reset'] as const).map((fault) => [fault, true] as const),
    ...[400, 401, 403, 404].map((fault) => [fault, false] as const),
  ])('fails on %s (passing: %s), and succeeds the next time', async (fault, passing) => {
    const service = await SERVICES[name]();
    const kit = service.kit();
    service.proxy.fault = () => fault;
    expect(await load(kit)).toEqual(failure(passing));
    service.proxy.fault = () => undefined;
    expect(await load(kit)).toEqual(['refund']);
  });

  test('takes a refused connection for a passing failure', async () => {
    const { proxy, kit } = await SERVICES[name]();
    proxy.close();
    expect(await load(kit())).toEqual(failure(true));
  });

  test.each([503, undefined])('makes one attempt for many sessions (fault: %s)', async (fault) => {
    const { proxy, kit } = await SERVICES[name]();
    proxy.fault = () => fault;
    // An MCP client also opens a stream for notifications, in its own time.
    const requests = () => proxy.seen.filter(({ method }) => name === 'OpenAPI' || method === 'POST').length;
    const alone = await load(kit());
    const forOne = requests();
    const shared = kit();
    expect(await Promise.all(Array.from({ length: 20 }, () => load(shared)))).toEqual(Array(20).fill(alone));
    expect(requests()).toBe(2 * forOne);
  });
});

test.each([503, 'reset'] as const)('an MCP server that fails the listing with %s is asked again', async (fault) => {
  const service = await SERVICES.MCP();
  const kit = service.kit();
  service.proxy.failOnce(fault, ({ body }) => body.includes('tools/list'));
  expect([await load(kit), await load(kit)]).toEqual([failure(true), ['refund']]);
});

test('an OpenAPI URL that never answers is a passing failure', async () => {
  const { url } = await loopback(() => {});
  expect(await load(openApiTools({ spec: url, timeoutSeconds: 0.05 }))).toEqual(failure(true));
});

test('a malformed document, or a redirect that the guard refuses, is no passing failure', async () => {
  const other = await loopback();
  const { url } = await loopback(({ url }, response) =>
    url === '/moved' ? response.writeHead(302, { location: other.url }).end() : response.end('<html>'),
  );
  for (const spec of [url, `${url}/moved`]) expect(await load(openApiTools({ spec }))).toEqual(failure(false));
  expect(other.seen).toEqual([]);
  expect(await load(mcpTools({ shop: { url } }))).toEqual(failure(false));
});

test('an MCP command that is missing or will not start is no passing failure, but one that dies later is', async () => {
  const node = (code: string) => mcpTools({ shop: { command: process.execPath, args: ['-e', code] } });
  const diesOnListing = `require('node:readline').createInterface(process.stdin).on('line', (line) => {
    const { id, method } = JSON.parse(line);
    if (method === 'tools/list') process.exit(1);
    const result = { protocolVersion: '2025-06-18', capabilities: { tools: {} }, serverInfo: { name: 'a', version: '1' } };
    if (method === 'initialize') console.log(JSON.stringify({ jsonrpc: '2.0', id, result }));
  })`;
  expect(await load(mcpTools({ shop: { command: 'perdure-no-such-command' } }))).toEqual(failure(false));
  expect(await load(node('process.exit(2)'))).toEqual(failure(false));
  expect(await load(node(diesOnListing))).toEqual(failure(true));
});

test.each([
  ['EAI_AGAIN', true],
  ['ENOTFOUND', false],
  ['CERT_HAS_EXPIRED', false],
])('%s is an outage: %s', (code, expected) => {
  const cause = new AggregateError([Object.assign(new Error('failed'), { code })]);
  expect(isOutage(new TypeError('fetch failed', { cause }))).toBe(expected);
});
