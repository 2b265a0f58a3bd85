import { expect, onTestFinished, test, vi } from 'vitest';
import { z } from 'zod';
import { compileSchema, type SchemaLike } from '../../src/tool/schema.js';
import { tool } from '../../src/tool/tool.js';
import { mcpTools } from '../../src/toolkits/mcp/index.js';
import { loopback, sendJson } from '../support/loopback.js';

const define = (input: SchemaLike) => tool({ name: 't', input, execute() {} });
const dangling = { type: 'object', properties: { a: { $ref: '#/$defs/Gone' } }, required: ['a'] };

test.for<[string, SchemaLike, RegExp]>([
  ['a tuple', z.tuple([z.string()]), /is of type array\. Wrap it/],
  ['a union of scalars', z.union([z.string().min(1), z.array(z.string())]), /accepts no object\. Wrap it/],
  ['a list of types', { type: ['string', 'null'] }, /is of type string or null/],
  ['an enum', { enum: ['a', 1] }, /accepts no object/],
  ['a named string', { $ref: '#/$defs/S', $defs: { S: { type: 'string' } } }, /accepts no object/],
  ['nothing', z.never(), /accepts no object/],
  ['a dangling reference', dangling, /refers to "#\/\$defs\/Gone", which is not in it\. Put/],
  ['a reference to another file', { $ref: 'other.json' }, /refers to "other.json"/],
])('a tool whose input is %s is refused where it is defined', ([, input, words]) => {
  expect(() => define(input)).toThrow(words);
});

test.for<[string, SchemaLike]>([
  ['anything', z.any()],
  ['an object or null', z.object({}).nullable()],
  ['a reference by anchor', { ...dangling, properties: { a: { $ref: '#n' } }, $defs: { N: { $anchor: 'n' } } }],
  ['a field named $ref', { properties: { $ref: { type: 'string', default: { $ref: 'x' } } }, required: ['$ref'] }],
  ['a dangling reference that a call can avoid', { ...dangling, required: [] }],
])('a tool whose input is %s can be defined', ([, input]) => {
  expect(define(input).name).toBe('t');
});

test.for<[object, unknown, unknown]>([
  [{ type: 'number', minimum: 5, exclusiveMinimum: true }, 6, 5],
  [{ type: 'number', maximum: 5, exclusiveMaximum: false }, 5, 6],
  [{ type: 'string', enum: ['a'], nullable: true }, null, 'b'],
  [{ allOf: [{ type: 'string' }], nullable: true }, null, 1],
  [{ items: { $ref: '#/definitions/N' }, definitions: { N: { type: 'number' } } }, [1], ['a']],
])('the field %j is checked as a model is told it', async ([field, good, bad]) => {
  const { check } = compileSchema('Test', { type: 'object', properties: { 'a/b c': field } });
  expect(await check({ 'a/b c': good })).toHaveProperty('value');
  expect(await check({ 'a/b c': bad })).toHaveProperty('problem');
});

test.for([dangling, { type: 'array' }])(
  "an MCP server's unusable tool is left out with a warning, and its others stay",
  async (bad) => {
    const tools = [
      { name: 'bad', inputSchema: bad },
      { name: 'good', inputSchema: { anyOf: [{ required: ['a'] }, { required: ['b'] }] } },
    ];
    const server = await loopback(({ body }, out) => {
      const { id, method, params } = JSON.parse(body || '{}');
      if (id === undefined) return out.writeHead(body ? 202 : 405).end();
      const serverInfo = { name: 's', version: '1' };
      const greeting = { protocolVersion: params?.protocolVersion, capabilities: { tools: {} }, serverInfo };
      const result = { initialize: greeting, 'tools/list': { tools } }[method];
      sendJson(out, { jsonrpc: '2.0', id, ...(result ? { result } : { error: { code: -32601, message: 'Unknown' } }) });
    });
    const warn = vi.spyOn(process, 'emitWarning').mockImplementation(() => {});
    onTestFinished(() => warn.mockRestore());
    const toolkit = mcpTools({ s: { url: server.url } });
    onTestFinished(async () => toolkit.close?.());
    expect((await toolkit.tools({} as never)).map(({ name }) => name)).toEqual([expect.stringContaining('good')]);
    expect(warn).toHaveBeenCalledWith(expect.stringMatching(/left out.*bad.*(Gone|accepts no object)/));
  },
);
