import { expect, test } from 'vitest';
import { z } from 'zod';
import { compileSchema, type SchemaLike } from '../../src/tool/schema.js';
import { tool } from '../../src/tool/tool.js';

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

const text = { type: 'string' };
const twice = (field: object) => ({ type: 'object', properties: { x: field, y: field } });
const list = { $id: 'List', type: 'array', items: { $ref: '#/$defs/T' }, $defs: { T: text } };

test.for<[object, unknown, unknown]>([
  [{ pattern: '^https\\:\\/\\/' }, 'https://a', 'ftp://a'],
  [{ pattern: '^[\\w-.\\_]{2}{a}]$' }, '-.{a}]', '-,{a}]'],
  [{ patternProperties: { '^x\\-': text }, additionalProperties: false }, { 'x-a': 'a' }, { 'x-a': 1 }],
  [twice({ type: 'object', example: { id: 'u1' }, 'x-sample': { id: 'u1' } }), { y: {} }, { y: 1 }],
  [twice({ ...text, $id: 'Name' }), { y: 'a' }, { y: 1 }],
  [twice(list), { y: ['a'] }, { y: [1] }],
  [{ format: 'date' }, '2024-05-01', 'May'],
  [{ oneOf: [text, { minLength: 2 }] }, 'a', 'ab'],
])('the field %j of a tool of our own compiles, and is checked to the letter', async ([field, good, bad]) => {
  const properties = { a: field, b: { $ref: '#/$defs/B' } };
  const { check } = define({ type: 'object', properties, required: ['b'], $defs: { B: text } }).schema;
  expect(await check({ a: good, b: '' })).toHaveProperty('value');
  expect(await check({ a: bad, b: '' })).toHaveProperty('problem');
});
