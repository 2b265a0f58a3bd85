// What the documents of real services do, beyond the plain cases in openapi.test.ts.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { type OpenApiToolsOptions, openApiTools } from 'perdure/toolkits';
import { describe, expect, onTestFinished, test } from 'vitest';
import { loopback } from '../support/loopback.js';
import { tempDir } from '../support/stores.js';
import { call, callInSession, effectsOf, toolsOf } from './calls.js';

const FORM = 'application/x-www-form-urlencoded';
const text = { type: 'string' };
const texts = { type: 'array', items: text };
const ref = (name: string) => ({ $ref: `#/components/schemas/${name}` });
const object = (properties: object, ...required: string[]) => ({ type: 'object', properties, required });
const posting = (schema: object, type = 'application/json', encoding = {}) => ({
  post: { requestBody: { content: { [type]: { schema, encoding } } } },
});

async function api(paths: object, schemas = {}, options: Partial<OpenApiToolsOptions> = {}, root = {}) {
  const server = await loopback();
  const spec = { openapi: '3.0.3', paths, components: { schemas }, ...root };
  const kit = openApiTools({ spec, baseUrl: server.url, ...options });
  const shown = async (name: string) => JSON.stringify((await toolsOf(kit))[name].schema.json).replaceAll('\\"', "'");
  return { ...server, kit, shown };
}

/** The next warning of the toolkit's. */
function warning() {
  return new Promise<string>((resolve) => {
    const listener = ({ message }: Error) => message.startsWith('openApiTools') && resolve(message);
    process.on('warning', listener);
    onTestFinished(() => void process.off('warning', listener));
  });
}

describe('schemas', () => {
  const discriminator = { propertyName: 'kind', mapping: { cat: '#/components/schemas/Cat', kitten: 'Cat' } };

  test('forms that only a discriminator tells apart can be sent, and the model is told its values', async () => {
    const { kit, seen, shown } = await api(
      { '/a': posting({ oneOf: [ref('Cat'), ref('Dog'), ref('Fish')], discriminator }) },
      {
        Cat: object({ kind: text, lives: { type: 'integer' } }, 'kind'),
        Dog: object({ kind: text, barks: { type: 'boolean' } }, 'kind'),
        Fish: object({ kind: { enum: ['fish'] } }, 'kind'),
      },
    );
    await call(kit, 'post_a', { body: { kind: 'cat', lives: 9 } });
    await expect(call(kit, 'post_a', { body: { lives: 9 } })).rejects.toThrow(/kind/);
    expect(seen).toMatchObject([{ body: '{"kind":"cat","lives":9}' }]);
    expect((await shown('post_a')).match(/Set [^.]*/g)).toEqual([
      "Set 'kind' to 'cat' or 'kitten'",
      "Set 'kind' to 'Dog'",
    ]);
  });

  test('a form may extend the union that lists it, and hold that union in a field', async () => {
    const { kit, seen, shown } = await api(
      { '/a': posting(ref('Pet')), '/b': posting(ref('Base')) },
      {
        Pet: { ...object({ kind: text }, 'kind'), oneOf: [ref('Cat'), ref('Dog')], discriminator },
        Cat: { allOf: [ref('Pet'), object({ lives: { type: 'integer' }, foe: { allOf: [ref('Pet')] } }, 'lives')] },
        Dog: { allOf: [ref('Pet'), object({ barks: { type: 'boolean' } }, 'barks')] },
        Base: { ...object({ kind: text }), discriminator },
      },
    );
    const cat = (foe: object) => ({ body: { kind: 'cat', lives: 9, foe } });
    await call(kit, 'post_a', cat({ kind: 'Dog', barks: true }));
    await expect(call(kit, 'post_a', cat({ kind: 'Dog' }))).rejects.toThrow(/barks/);
    expect(seen).toHaveLength(1);
    expect(await shown('post_b')).toContain("Set 'kind' to 'cat' or 'kitten'.");
  });

  test.for<[string, object]>([
    ['another part requires it', { allOf: [ref('Marked'), { required: ['id', 'name'] }] }],
    ['the whole requires it', { allOf: [ref('Marked')], required: ['id', 'name'] }],
    ['another part marks it', { allOf: [ref('Plain'), object({ id: { readOnly: true } })] }],
    ['its own schema is an allOf', object({ id: { allOf: [ref('Alias')] }, name: text }, 'id', 'name')],
    ['a form requires it', { allOf: [ref('Marked')], oneOf: [{ required: ['id', 'name'] }] }],
  ])('a read-only field is neither shown nor required when %s', async ([, schema]) => {
    const { kit, seen, shown } = await api(
      { '/a': posting(schema) },
      {
        Id: { ...text, readOnly: true },
        Alias: ref('Id'),
        Marked: object({ id: ref('Id'), name: text }),
        Plain: object({ id: text, name: text }, 'id', 'name'),
      },
    );
    await call(kit, 'post_a', { body: { name: 'A' } });
    await expect(call(kit, 'post_a', { body: {} })).rejects.toThrow(/name/);
    expect(seen).toHaveLength(1);
    expect(await shown('post_a')).not.toContain('"id"');
  });

  test('a field that is read-only in an object is still required in the objects inside it', async () => {
    const owner = object({ id: text }, 'id');
    const { kit } = await api({ '/a': posting(object({ id: { readOnly: true }, owner }, 'id')) });
    await expect(call(kit, 'post_a', { body: { owner: {} } })).rejects.toThrow(/body.owner.*"id"/);
  });

  test.for<[string, object, unknown]>([
    ['needless escapes in a pattern', { ...text, pattern: '^https\\:\\/\\/' }, 'https://a.test'],
    ['a date where the format says date-time', { ...text, format: 'date-time' }, '2026-01-02'],
    ['equal examples and defaults', { example: { id: 'https://a.test/1' }, default: { id: 'https://a.test/1' } }, {}],
    ['a pattern of another dialect for names', { patternProperties: { '(?i)^x\\-': text } }, { 'x-a': 'b' }],
    ['an empty enum', { ...text, enum: [] }, 'a'],
  ])('%s: the call goes through', async ([, field, value]) => {
    const { kit, seen } = await api({ '/a': posting(object({ a: field, b: field })) });
    await call(kit, 'post_a', { body: { a: value } });
    expect(JSON.parse(seen[0].body)).toEqual({ a: value });
  });
});

describe('a flaw in the document', () => {
  const paths = {
    '/good': { get: { parameters: [{ name: 'old', in: 'formData' }] } },
    '/field': posting(object({ a: ref('Missing') })),
    '/body': posting({ $ref: 'other.yaml#/Pet' }),
    '/nameless': { get: { parameters: [{ in: 'query' }] } },
    '/swagger': { put: { parameters: [{ name: 'pet', in: 'body', required: true }] } },
    '/elsewhere': { $ref: 'paths.yaml#/a' },
  };

  test('harms no other operation, and is named in a warning', async () => {
    const warned = warning();
    const { kit, seen } = await api(paths, {}, { approval: ['post_body', 'post_field'] });
    const tools = await toolsOf(kit);
    expect(Object.keys(tools)).toEqual(['get_good', 'post_field']);
    expect(tools.post_field.needsApproval({})).toBe(true);
    await call(kit, 'post_field', { body: { a: 1 } });
    await expect(call(kit, 'get_good', { old: 'a' })).rejects.toThrow(/old/);
    expect(seen).toMatchObject([{ body: '{"a":1}' }]);
    expect(await warned).toMatch(
      /elsewhere is left out.*"old" cannot be sent.*any value.*Missing.*body is left out.*nameless is left out.*swagger is left out/,
    );
  });

  test('is an error in an operation that was asked for by name', async () => {
    await expect(api(paths, {}, { operations: ['GET /good', 'POST /body'] })).rejects.toThrow(/POST \/body.*Bundle it/);
  });

  test('a key that YAML repeats is read as in JSON', async () => {
    const spec = join(tempDir(), 'repeated.yaml');
    writeFileSync(spec, 'openapi: 3.0.0\npaths:\n  /a:\n    get:\n      summary: Old\n      summary: New\n');
    expect((await toolsOf(openApiTools({ spec, baseUrl: 'https://a.test' }))).get_a.description).toBe('New');
  });
});

describe('requests', () => {
  test('parameters that differ only in a sign keep their arguments, and each says which it is', async () => {
    const names = ['DateSent', 'DateSent<', 'DateSent>'];
    const parameters = names.map((name) => ({ name, in: 'query', description: 'By date.', schema: text }));
    const { kit, seen } = await api({ '/a': { get: { parameters } } });
    expect((await toolsOf(kit)).get_a.schema.json.properties).toEqual({
      DateSent: { ...text, description: 'By date.' },
      DateSent_2: { ...text, description: 'The query parameter "DateSent<". By date.' },
      DateSent_3: { ...text, description: 'The query parameter "DateSent>". By date.' },
    });
    await call(kit, 'get_a', { DateSent_2: 'late', DateSent_3: 'early' });
    expect(seen[0].url).toBe('/a?DateSent%3C=late&DateSent%3E=early');
  });

  test('a read may leave its last segment empty, unless that would reach another operation', async () => {
    const { kit, seen } = await api({
      '/{repo}/contents/{path}': { get: { operationId: 'read' }, delete: { operationId: 'remove' } },
      '/{owner}/users/': { get: {} },
      '/{repo}/users/{id}': { get: { operationId: 'user' } },
    });
    await call(kit, 'read', { repo: 'r', path: '' });
    for (const args of [
      { repo: '', path: 'a' },
      { repo: 'r', path: '..' },
    ])
      await expect(call(kit, 'read', args)).rejects.toThrow(/cannot be empty/);
    await expect(call(kit, 'remove', { repo: 'r', path: '' })).rejects.toThrow(/cannot be empty/);
    await expect(call(kit, 'user', { repo: 'r', id: '' })).rejects.toThrow('another operation, GET /{owner}/users/');
    expect(seen).toMatchObject([{ url: '/r/contents/' }]);
  });

  test('an empty list is sent in a form, at any depth, but is no filter in a query', async () => {
    const deep = { style: 'deepObject', explode: true };
    const { kit, seen } = await api({
      '/a': {
        ...posting({}, FORM, { items: deep, plan: deep }),
        parameters: [{ name: 'q', in: 'query', schema: texts }],
      },
      '/b': posting({}, 'multipart/form-data'),
    });
    await call(kit, 'post_a', { q: [], body: { tags: [], items: [], plan: { tiers: [{ rates: [], n: 1 }] } } });
    await call(kit, 'post_b', { body: { tags: [] } });
    expect([seen[0].url, decodeURI(seen[0].body)]).toEqual([
      '/a',
      'tags=&items=&plan[tiers][0][rates]=&plan[tiers][0][n]=1',
    ]);
    expect(seen[1].body).toContain('name="tags"\r\n\r\n\r\n');
  });

  test.for<[object, unknown]>([
    [{ schema: texts }, []],
    [{ schema: { ...texts, nullable: true } }, null],
    [{ schema: object({}) }, {}],
    [{ schema: object({}), style: 'deepObject' }, { of: [] }],
  ])('a required parameter %j that is given %j is sent empty', async ([shape, value]) => {
    const parameters = ['query', 'cookie', 'header'].map((place) => ({ name: place, in: place, required: true }));
    const { kit, seen } = await api({
      '/a': { delete: { parameters: parameters.map((each) => ({ ...each, ...shape })) } },
    });
    await call(kit, 'delete_a', { query: value, cookie: value, header: value });
    expect(seen).toMatchObject([{ url: '/a?query=', headers: { cookie: 'cookie=', header: expect.any(String) } }]);
  });

  test('a null field is left out of a form at any depth', async () => {
    const encoding = { deep: { style: 'deepObject' }, flat: { explode: true } };
    const { kit, seen } = await api({ '/a': posting({}, FORM, encoding) });
    await call(kit, 'post_a', { body: { top: null, deep: { a: null, b: '' }, flat: { c: null, d: 1 } } });
    expect(decodeURI(seen[0].body)).toBe('deep[b]=&d=1');
  });

  test('a merge patch keeps the nulls that delete fields, at any depth', async () => {
    const fields = {
      a: text,
      b: text,
      kind: { ...text, allOf: [{ enum: ['x'] }] },
      labels: { type: 'object', additionalProperties: text },
      parent: ref('Item'),
      parts: { type: 'array', items: ref('Item') },
    };
    const { kit, seen } = await api(
      { '/a': posting(ref('Item'), 'application/merge-patch+json') },
      { Item: object(fields) },
    );
    const body = { a: null, b: 'x', kind: null, labels: { old: null }, parent: { parent: { a: null } } };
    await callInSession(kit, 'post_a', { body });
    expect(seen.map((each) => JSON.parse(each.body))).toEqual([body]);
    // A list is replaced whole, so a null in it deletes nothing.
    await expect(call(kit, 'post_a', { body: { parts: [{ a: null }] } })).rejects.toThrow(/parts/);
  });

  test("a multipart form's binary field is sent as a file", async () => {
    const upload = object({ file: { ...text, format: 'binary' }, purpose: text });
    const { kit, seen } = await api({ '/a': posting(ref('Upload'), 'multipart/form-data') }, { Upload: upload });
    await call(kit, 'post_a', { body: { file: 'a,b\n', purpose: 'batch' } });
    const [{ body, headers }] = seen;
    const form = await new Response(body, { headers: { 'content-type': String(headers['content-type']) } }).formData();
    expect([await (form.get('file') as Blob).text(), form.get('purpose')]).toEqual(['a,b\n', 'batch']);
  });

  test.for<[string[], object, unknown, string, string]>([
    [
      ['application/json-patch+json', 'application/merge-patch+json'],
      object({}),
      { a: 1 },
      'application/merge-patch+json',
      '{"a":1}',
    ],
    [['application/json-patch+json', 'application/json'], { type: 'array' }, [], 'application/json-patch+json', '[]'],
    [['application/x-ndjson'], { type: 'array' }, [{ a: 1 }, 2], 'application/x-ndjson', '{"a":1}\n2\n'],
    [['application/x-ndjson'], text, '{}\n', 'application/x-ndjson', '{}\n'],
    [['application/vnd.platform+xml'], object({}), '<a/>', 'application/vnd.platform+xml', '<a/>'],
  ])('a body offered as %j is sent as its type says', async ([types, schema, value, type, body]) => {
    const content = Object.fromEntries(types.map((each) => [each, { schema }]));
    const { kit, seen } = await api({ '/a': { patch: { requestBody: { content } } } });
    await call(kit, 'patch_a', { body: value });
    expect(seen).toMatchObject([{ body, headers: { 'content-type': type } }]);
  });

  test('a redirect within the origin keeps the headers and credentials, and a rate limit is waited out', async () => {
    const server = await loopback(({ url }, response) => {
      if (url === '/a') return response.writeHead(301, { location: '/b' }).end();
      return server.seen.length === 2 ? response.writeHead(429, { 'retry-after': '0' }).end() : response.end('Here');
    });
    const paths = { '/a': { get: { parameters: [{ name: 'version', in: 'header', schema: text }] } } };
    const { kit } = await api(paths, {}, { baseUrl: server.url, credentials: { bearer: 'dummy-key' } });
    expect(await call(kit, 'get_a', { version: '2' })).toMatch(/^200 OK.*Here$/s);
    expect(server.seen[3]).toMatchObject({ url: '/b', headers: { version: '2', authorization: 'Bearer dummy-key' } });
  });

  test("an operation goes to its own server, unless there is a baseUrl or a fetched document names another's", async () => {
    const uploads = await loopback();
    const main = await loopback(({ url }, response) => response.end(url === '/spec' ? JSON.stringify(spec) : ''));
    const paths = {
      '/a': { get: {}, post: { servers: [{ url: uploads.url }] } },
      '/b': { servers: [{ url: '/v2' }], get: {} },
    };
    const spec = { openapi: '3.0.3', servers: [{ url: `${main.url}/v1` }], paths };
    for (const name of ['get_a', 'post_a', 'get_b']) await call(openApiTools({ spec }), name);
    await call(openApiTools({ spec, baseUrl: main.url }), 'post_a');
    expect([main, uploads].map(({ seen }) => seen.map(({ url }) => url))).toEqual([['/v1/a', '/v2/b', '/a'], ['/a']]);

    const warned = warning();
    expect(Object.keys(await toolsOf(openApiTools({ spec: `${main.url}/spec` })))).toEqual(['get_a', 'get_b']);
    expect(await warned).toMatch(/POST \/a is left out: it names a server on another origin/);
  });
});

describe('OpenAPI 3.2', () => {
  const $self = 'https://a.test/openapi';
  const whole = (type: string) => ({
    get: { parameters: [{ name: 'q', in: 'querystring', content: { [type]: {} } }] },
  });
  const content = { 'application/jsonl': { $ref: `${$self}#/components/mediaTypes/Rows` } };
  const paths = {
    '/a': { query: posting({}).post, additionalOperations: { COPY: {}, CONNECT: {} } },
    '/form': whole(FORM),
    '/json': whole('application/json'),
    '/rows': { post: { requestBody: { content } } },
    '/cookie': { get: { parameters: [{ name: 'c', in: 'cookie', style: 'cookie' }] } },
  };
  const components = { mediaTypes: { Rows: { itemSchema: { type: 'integer' } } } };
  const open = () => api(paths, {}, {}, { openapi: '3.2.0', $self, components });

  test('QUERY is a read with a body, and any other new method is unsafe', async () => {
    const { kit, seen } = await open();
    const effects = await effectsOf(kit);
    expect([effects.query_a, effects.copy_a, effects.connect_a]).toEqual(['read', 'unsafe', undefined]);
    await call(kit, 'copy_a');
    await call(kit, 'query_a', { body: { a: 1 } });
    expect(seen).toMatchObject([
      { method: 'COPY', url: '/a' },
      { method: 'QUERY', body: '{"a":1}' },
    ]);
  });

  test('a whole query string, a sequence and an unescaped cookie are written as the specification shows', async () => {
    const { kit, seen } = await open();
    await call(kit, 'get_form', { q: { a: '1&2', b: true } });
    await call(kit, 'get_json', { q: { a: 1 } });
    await call(kit, 'post_rows', { body: [1, 2] });
    await call(kit, 'get_cookie', { c: { a: 'x%2C y', b: 2 } });
    await expect(call(kit, 'post_rows', { body: ['a'] })).rejects.toThrow(/body.0/);
    await expect(call(kit, 'get_cookie', { c: 'a; admin=1' })).rejects.toThrow(/goes in a cookie/);
    expect(seen).toMatchObject([
      { url: '/form?a=1%262&b=true' },
      { url: '/json?%7B%22a%22%3A1%7D' },
      { body: '1\n2\n' },
      { headers: { cookie: 'a=x%2C y; b=2' } },
    ]);
  });
});
