import { expect, test } from 'vitest';
import { Document } from '../../src/model/schemas/document.js';
import { foreignSchema } from '../../src/tool/schema.js';
import { tool } from '../../src/tool/tool.js';

const define = (field: object, rest: object = {}) => {
  const schema = { type: 'object', properties: { a: field }, required: ['a'], ...rest };
  return { schema, compiled: tool({ name: 't', input: foreignSchema(schema), execute() {} }).schema };
};
const text = { type: 'string' };
const pair = (field: object) => ({ type: 'object', properties: { x: field, y: field } });
const closed = (name: string) => ({ type: 'object', properties: { [name]: text }, additionalProperties: false });

test.for<[string, object, unknown, unknown]>([
  ['needless escapes', { ...text, pattern: '^https\\:\\/\\/' }, 'https://a', 'ftp://a'],
  ['a hyphen after a class', { ...text, pattern: '^[\\w-.]+$' }, 'a-b.c', 'a b'],
  ["Python's flags and anchors", { ...text, pattern: '(?i)\\Aabc\\Z' }, 'ABC', 1],
  ['a POSIX class', { ...text, pattern: '^[[:alpha:]]+$' }, 'abc', 1],
  ['a pattern in slashes', { ...text, pattern: '/^a+$/i' }, 'A', 1],
  ['letters of any script', { ...text, pattern: '^\\w+$' }, 'José', 'a b'],
  ['a pattern that backtracks without end', { ...text, pattern: '^(a+)+$' }, `${'a'.repeat(60)}!`, 1],
  ['a format', { ...text, format: 'date-time' }, '2024-05-01', 1],
  ['equal examples', pair({ type: 'object', example: { id: 'u1' } }), { x: {} }, { x: 1 }],
  ['equal ids', pair({ ...text, $id: 'Name' }), { x: 'a' }, { y: 1 }],
  ['an id that is no address', { ...text, $id: 'http://[' }, 'a', 1],
  ['forms that overlap', { oneOf: [closed('x'), { type: 'object' }] }, { x: 'a' }, 1],
  ['closed parts', { allOf: [closed('x'), closed('y')] }, { x: 'a', y: 'b' }, { x: 1 }],
  ['a format under not', { ...text, not: { format: 'email' } }, 'a', 1],
  ['a reference to nowhere', { ...text, $ref: 'https://example.com/gone.json' }, 'a', 1],
  ["draft 3's required", { type: 'object', required: true }, {}, 1],
  ['an unknown type', { type: 'file', maxLength: 2 }, 'a', 'abc'],
  ['null for a keyword', { ...text, enum: null, maxLength: null, pattern: null, anyOf: null }, 'a', 1],
  ["draft 4's bounds", { minimum: 1, exclusiveMinimum: true }, 2, 1],
  ["Swagger's nullable", { ...text, 'x-nullable': true }, null, 1],
  ['a tuple', { items: [text], additionalItems: false }, ['a'], ['a', 'b']],
  ['a key pattern of another dialect', { ...closed('x'), patternProperties: { '(?i)^y': text } }, { Y: 'a' }, { x: 1 }],
])("an outsider's schema with %s refuses only what is plainly wrong", async (row) => {
  const [, field, good, bad] = row;
  const { compiled } = define(field);
  expect(await compiled.check({ a: good })).toEqual({ value: { a: good } });
  expect(await compiled.check({ a: bad })).toEqual({ problem: expect.stringMatching(/\ba[.:]/) });
  expect(await compiled.check({})).toEqual({ problem: expect.stringContaining('required property "a"') });
});

test("an outsider's schema is shown with what is not checked, and its references survive two equal examples", () => {
  const { schema, compiled } = define({ ...text, format: 'date', pattern: '(?i)a', example: { id: 1 } });
  expect(compiled.json).toEqual(schema);
  const user = { type: 'object', example: { id: 1 } };
  const { json } = define({ $ref: '#/$defs/Z' }, { $defs: { A: user, B: user, Z: text } }).compiled;
  const document = new Document(json, false);
  expect(document.inlined(document.root).properties).toEqual({ a: { allOf: [text] } });
});

test.for<[string, object]>([
  ['#/components/schemas/A%20B', { components: { schemas: { 'A B': text } } }],
  ['#name', { $defs: { N: { ...text, $anchor: 'name' } } }],
  ['Name', { $defs: { N: { $id: 'Name', $ref: '#/$defs/T', $defs: { T: text } } } }],
])("an outsider's reference to %s is followed", async ([$ref, rest]) => {
  const { check } = define({ $ref }, rest).compiled;
  expect(await check({ a: 'x' })).toHaveProperty('value');
  expect(await check({ a: 1 })).toHaveProperty('problem');
});

test("an outsider's recursion is checked at every depth, and a circle of references lets the call through", async () => {
  const tree = define({ type: 'array', items: { $ref: '#' } }).compiled;
  expect(await tree.check({ a: [{ a: [] }] })).toHaveProperty('value');
  expect(await tree.check({ a: [{ a: 1 }] })).toEqual({ problem: expect.stringMatching(/^a\.0\.a: /) });
  expect(await define({ $ref: '#/properties/a' }).compiled.check({ a: 1 })).toHaveProperty('value');
});
