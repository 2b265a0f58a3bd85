import { once } from 'node:events';
import { request } from 'node:http';
import { json } from 'node:stream/consumers';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { nestsDeeper } from '../../src/server/body.js';
import { openServer } from '../support/server.js';

const nested = (depth: number) => `{"agent":"echo","input":${'['.repeat(depth)}${']'.repeat(depth)}}`;
const start = { agent: 'echo', input: 'x' };

test('a bad body gets a 4xx that names the cause, and stores nothing', async () => {
  const { call, runtime } = await openServer();
  const cases: [body: unknown, status: number, cause: RegExp][] = [
    ['{"agent":', 400, /not valid JSON/],
    ['agent=echo', 400, /not valid JSON/],
    [new Uint8Array([0x22, 0xff, 0x22]), 400, /UTF-8/],
    ['null', 400, /expected object/],
    ['', 400, /"agent"/],
    [{ agent: 'echo' }, 400, /"input"/],
    [{ ...start, buget: 'team' }, 400, /buget/],
    [{ ...start, id: 7 }, 400, /"id"/],
    [{ ...start, id: 'a\u0000b' }, 400, /control characters/],
    [{ ...start, id: 'x'.repeat(201) }, 400, /limit of 200/],
    [{ ...start, agent: 'ecko' }, 404, /"echo"/],
    [{ ...start, budget: 'no\u0000ne' }, 404, /no budget/],
    [nested(129), 400, /limit of 128/],
    [nested(1_000_000), 400, /limit of 128/],
    [{ ...start, input: 'x'.repeat(10 * 1024 * 1024) }, 413, /limit of 10485760 bytes/],
  ];
  for (const [body, status, cause] of cases)
    expect((await call('POST', '/v1/sessions', body)).body).toMatchObject({
      status,
      detail: expect.stringMatching(cause),
    });
  expect((await runtime.sessions()).items).toEqual([]);
  expect((await call('POST', '/v1/sessions', nested(128))).status).toBe(201);
});

test('an oversized body is refused before it has all been sent, with or without a length', async () => {
  const { url } = await openServer({ limits: { messageBytes: 1000 } });
  for (const headers of [{ 'content-length': 1e9 }, {}]) {
    const sending = request(`${url}/v1/sessions`, { method: 'POST', headers }).on('error', () => {});
    sending.write('x'.repeat(2000));
    const [response] = await once(sending, 'response');
    expect(await json(response)).toMatchObject({ status: 413, code: 'limit_exceeded' });
    sending.destroy();
  }
});

test('a bad query, header, path or method gets a 4xx that names the cause', async () => {
  const { call, runtime } = await openServer();
  await runtime.start('echo', 1, { id: 's1' });
  for (const [path, status, cause] of [
    ['/v1/sessions?limit=0', 400, /"limit"/],
    ['/v1/sessions?state=failed', 400, /state/],
    ['/v1/sessions?since=yesterday', 400, /ISO 8601/],
    ['/v1/sessions?cursor=junk', 400, /cursor/],
    ['/v1/sessions/s1/events?after=-1', 400, /"after"/],
    ['/v1/sessions/%00', 404, /no session/],
    ['/v1/sessions/%E0%A4%A', 404, /no session/],
    ['/v2/sessions', 404, /openapi/],
    ['/v1/sessions/s1/cancel', 405, /takes POST/],
  ] as const)
    expect((await call('GET', path)).body, path).toMatchObject({ status, detail: expect.stringMatching(cause) });
  const headers = { accept: 'text/event-stream', 'last-event-id': 'abc' };
  expect((await call('GET', '/v1/sessions/s1/events', undefined, headers)).body.detail).toMatch(/Last-Event-ID/);
});

test('a full inbox gives 429, and still takes a cancel', async () => {
  const { call, runtime } = await openServer({ worker: false, limits: { unread: 1 } });
  await runtime.start('echo', 1, { id: 's1' });
  const { body } = await call('POST', '/v1/sessions/s1/messages', { input: 2 });
  expect(body).toMatchObject({ status: 429, code: 'limit_exceeded', detail: expect.stringMatching(/limit of 1 /) });
  expect((await call('POST', '/v1/sessions/s1/cancel')).status).toBe(202);
});

test('no JSON in any field of a write is a server error', async () => {
  const { call, runtime } = await openServer();
  await (await runtime.start('echo', 1, { id: 's1' })).settled();
  const writes = {
    '': { ...start, id: 'n', budget: { usd: 1 }, by: 'me' },
    '/s1/messages': { input: 1, id: 'm', mode: 'queue', at: 1 },
    '/s1/signals': { topic: 't', value: 1, id: 'g' },
    '/s1/forks': { at: 1, id: 'f', input: 1, effects: 'ask', model: 'compat/m', instructions: 'i', tools: [] },
    '/s1/checkpoints': { name: 'c', at: 1 },
  };
  const odd = fc.oneof(fc.jsonValue({ maxDepth: 1 }), fc.constantFrom(1e308, -1, 0.5, '', '\0', '\ud800', { usd: -1 }));
  for (const [path, valid] of Object.entries(writes)) {
    const property = fc.asyncProperty(fc.constantFrom(...Object.keys(valid)), odd, async (field, value) => {
      expect((await call('POST', `/v1/sessions${path}`, { ...valid, [field]: value })).status).toBeLessThan(500);
    });
    await fc.assert(property, { seed: 1, numRuns: 40 });
  }
});

test('the depth of JSON text is that of its value, whatever its strings hold', () => {
  const depthOf = (value: unknown): number =>
    typeof value === 'object' && value !== null ? 1 + Math.max(0, ...Object.values(value).map(depthOf)) : 0;
  const stringUnit = fc.constantFrom('"', '\\', '[', ']', '{', '}', 'a');
  const property = fc.property(fc.jsonValue({ stringUnit, depthSize: 'medium' }), (value) => {
    const text = JSON.stringify(value);
    expect([nestsDeeper(text, depthOf(value) - 1), nestsDeeper(text, depthOf(value))]).toEqual([true, false]);
  });
  fc.assert(property, { seed: 1, numRuns: 500 });
});
