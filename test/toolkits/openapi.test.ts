import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { type OpenApiToolsOptions, openApiTools } from 'perdure/toolkits';
import { expect, test } from 'vitest';
import { loopback, sendJson } from '../support/loopback.js';
import { openServer } from '../support/server.js';
import { tempDir } from '../support/stores.js';
import { call, callInSession, effectsOf, toolsOf } from './calls.js';

const spec = join(import.meta.dirname, 'pets.yaml');
const credentials = { headers: { 'X-Api-Key': 'dummy-key' } };
const baseUrl = 'https://pets.test';
const TRICKY = 'a/b?c=d&e,#%é';
const ENCODED = encodeURIComponent(TRICKY);

async function pets(options: Partial<OpenApiToolsOptions> = {}) {
  const server = await loopback(({ url }, response) =>
    url === '/spec' ? response.end(readFileSync(spec)) : sendJson(response, { ok: true }),
  );
  return { ...server, kit: openApiTools({ spec, baseUrl: `${server.url}/v1/`, credentials, ...options }) };
}

const withBody = (schema: object, schemas = {}) => ({
  openapi: '3.1.0',
  paths: { '/a': { post: { requestBody: { content: { 'application/json': { schema } } } } } },
  components: { schemas },
});

test("each operation becomes a tool with a valid, unique name and its method's effect", async () => {
  expect(await effectsOf((await pets()).kit)).toEqual({
    pets_list: 'read',
    pets_list_2: 'unsafe',
    replacePet: 'idempotent',
    delete_pets_id: 'idempotent',
    describePet: 'unsafe',
  });
});

test('an id that is accented, in another script or too long still gives a name that means something', async () => {
  const ids = ['créerFacture', '一覧', 'a'.repeat(70), 'a'.repeat(71)];
  const paths = Object.fromEntries(ids.map((operationId, index) => [`/p${index}`, { get: { operationId } }]));
  const names = Object.keys(await toolsOf(openApiTools({ baseUrl, spec: { openapi: '3.1.0', paths } })));
  expect(names).toEqual(['creerFacture', 'get_p1', 'a'.repeat(64), `${'a'.repeat(62)}_2`]);
});

test('operations can be picked, renamed and given another effect, and a misspelt one is refused', async () => {
  const overrides = { 'POST /pets': { name: 'addPet', effect: 'idempotent' as const } };
  const { kit } = await pets({ name: 'shop', operations: ['pets list', 'DELETE /pets/{id}'], overrides });
  expect(await effectsOf(kit)).toEqual({ addPet: 'idempotent', shop_delete_pets_id: 'idempotent' });
  expect(() => openApiTools({ spec, baseUrl, operations: ['replacePets'] })).toThrow(/Did you mean "replacePet"/);
  expect(() => openApiTools({ spec, baseUrl, overrides: { replacePets: {} } })).toThrow(/"overrides" names/);
});

test('text stays text in the query, headers and cookies, and credentials are not arguments', async () => {
  const { kit, seen } = await pets();
  const args = { q: TRICKY, tag: ['x', 'y z'], ids: ['1,2', '3'], filter: { 'a&b': 1 }, header_q: 'h', seen: 'a; b=c' };
  expect(await call(kit, 'pets_list', args)).toBe('200 OK\n\n{"ok":true}');
  expect(seen[0].url).toBe(`/v1/pets?q=${ENCODED}&tag=x&tag=y%20z&ids=1%2C2,3&filter%5Ba%26b%5D=1`);
  expect(seen[0].headers).toMatchObject({ q: 'h', cookie: 'seen=a%3B%20b%3Dc', 'x-api-key': 'dummy-key' });
  expect(seen[0].headers).not.toHaveProperty('idempotency-key');
  await expect(call(kit, 'pets_list', { header_q: 'a\r\nb: c' })).rejects.toThrow(/printable ASCII/);
  await expect(call(kit, 'pets_list', { 'X-Api-Key': 'mine' })).rejects.toThrow(/X-Api-Key/);
  expect(seen).toHaveLength(1);
});

test('a value stays in its segment of the path, and in its field of a form', async () => {
  const { kit, seen } = await pets();
  for (const id of ['', '.', '..'])
    await expect(call(kit, 'delete_pets_id', { id })).rejects.toThrow(/cannot be empty/);
  await call(kit, 'replacePet', { id: TRICKY, body: { name: TRICKY, tags: [1, 2] } });
  expect(seen).toMatchObject([{ method: 'PUT', url: `/v1/pets/${ENCODED}`, body: `name=${ENCODED}&tags=1&tags=2` }]);
  await call(kit, 'describePet', { id: '%2e%2e', body: { note: TRICKY } });
  const { url, body, headers } = seen[1];
  const form = await new Response(body, { headers: { 'content-type': String(headers['content-type']) } }).formData();
  expect([url, form.get('note')]).toEqual(['/v1/pets/%252e%252e', TRICKY]);
});

test("a body is checked against its cyclic 3.0 schema, and sent with the call's key", async () => {
  const { kit, seen } = await pets();
  const family = (kilos: number | null) => ({
    body: { name: 'A', young: [{ name: 'B', young: [{ name: 'C', kilos }] }] },
  });
  await expect(call(kit, 'pets_list_2', family(0))).rejects.toThrow(/body.young.0.young.0.kilos/);
  await call(kit, 'pets_list_2', family(null));
  expect(seen).toMatchObject([{ body: JSON.stringify(family(null).body), headers: { 'idempotency-key': 'key-1' } }]);
});

test('a bound in quotes is a number, and one that is no number is left to the service', async () => {
  const loose = { minimum: '0', maximum: null, exclusiveMaximum: false, pattern: '(?P<a>b)' };
  const { post_a } = await toolsOf(openApiTools({ baseUrl, spec: withBody(loose) }));
  expect(post_a.schema.json.properties).toEqual({ body: { minimum: 0 } });
});

test('references that would multiply give a schema of bounded size', async () => {
  const ref = (level: number) => ({ $ref: `#/components/schemas/${level}` });
  const levels = Array.from({ length: 40 }, (_, level) => ({ properties: { a: ref(level + 1), b: ref(level + 1) } }));
  const { post_a } = await toolsOf(openApiTools({ baseUrl, spec: withBody(ref(0), { ...levels, 40: {} }) }));
  expect(JSON.stringify(post_a.schema.json).length).toBeLessThan(20_000);
});

test('a document that cannot be used is refused with the cause', () => {
  const load = (document: OpenApiToolsOptions['spec']) => () => openApiTools({ baseUrl, spec: document });
  const broken = join(tempDir(), 'broken.yaml');
  writeFileSync(broken, 'openapi: 3.0.0\npaths: [\n');
  expect(load(broken)).toThrow(/broken.yaml cannot be used.*line 3/);
  expect(load({ swagger: '2.0' })).toThrow(/Convert it to OpenAPI 3/);
  expect(load(withBody({ $ref: 'other.yaml#/Pet' }))).toThrow(/POST \/a.*Bundle it/);
  expect(load(withBody({ $ref: '#/components/schemas/Pet' }))).toThrow(/names nothing/);
  expect(() => openApiTools({ spec })).toThrow(/Set "baseUrl"/);
});

test('a document at a URL is fetched once, and its server is relative to it', async () => {
  const { url, seen } = await pets();
  const kit = openApiTools({ spec: `${url}/spec`, credentials });
  await call(kit, 'pets_list');
  await call(kit, 'pets_list');
  expect(seen.map((request) => request.url)).toEqual(['/spec', '/v1/pets', '/v1/pets']);
});

test('a fetched document cannot send calls to another origin, and a failed fetch is tried again', async () => {
  const other = await loopback();
  const document = { ...withBody({}), servers: [{ url: other.url }] };
  const server = await loopback((_, response) => sendJson(response, document, server.seen.length === 1 ? 503 : 200));
  const kit = openApiTools({ spec: server.url, credentials });
  await expect(toolsOf(kit)).rejects.toThrow(/cannot be fetched.*503/);
  await expect(toolsOf(kit)).rejects.toThrow(/another origin/);
  await call(openApiTools({ spec: server.url, baseUrl: other.url, credentials }), 'post_a');
  expect([server.seen[2].headers['x-api-key'], other.seen[0].headers['x-api-key']]).toEqual([undefined, 'dummy-key']);
});

test("an agent drives a Perdure server through that server's own document", async () => {
  const { url, newKey, runtime } = await openServer();
  const { key } = await newKey('operator');
  const overrides = { 'POST /v1/sessions': { name: 'start' }, 'GET /v1/sessions/{id}': { name: 'show' } };
  const named = openApiTools({ spec: `${url}/openapi.json`, credentials: { bearer: key }, overrides });
  const { state } = await callInSession(named, 'start', { body: { agent: 'echo', input: 'Hi', id: 'a b' } });
  expect(state.output).toMatch(/^201 Created/);
  await runtime.session('a b').settled();
  expect(await call(named, 'show', { id: 'a b' })).toContain('"output":"Hi"');
});
