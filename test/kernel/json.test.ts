import fc from 'fast-check';
import { expect, test } from 'vitest';
import { canonical, toJson } from '../../src/kernel/json.js';

const settings = { seed: 7, numRuns: 300 };
const anything = fc.anything({
  ...{ withBigInt: true, withDate: true, withMap: true, withSet: true, withTypedArray: true },
  ...{ withNullPrototype: true, withSparseArray: true, withBoxedValues: true },
  stringUnit: 'binary',
  maxDepth: 3,
});

test('any value is the same live as when it is read back, and a second pass changes nothing', () => {
  const holds = (value: unknown) => {
    const live = toJson([value]);
    expect(JSON.parse(JSON.stringify(live))).toEqual(live);
    expect(toJson(live)).toEqual(live);
  };
  fc.assert(fc.property(anything, holds), settings);
});

test('plain JSON is left as it is', () => {
  fc.assert(
    fc.property(fc.json(), (text) => JSON.stringify(toJson(JSON.parse(text))) === JSON.stringify(JSON.parse(text))),
    settings,
  );
});

test('the canonical text does not depend on the order of keys', () => {
  const reversed = (record: object) => Object.fromEntries(Object.entries(record).reverse());
  fc.assert(
    fc.property(
      fc.dictionary(fc.string(), fc.jsonValue()),
      (record) => canonical([record]) === canonical([reversed(record)]),
    ),
    settings,
  );
});

test.for([
  [new Date(0), '1970-01-01T00:00:00.000Z'],
  [2n ** 64n, '18446744073709551616'],
  [new Uint8Array([0, 1, 2, 3]).subarray(1), 'AQID'],
  [new Map([[1, new Set([2])]]), [[1, [2]]]],
  [{ gone: undefined, list: [undefined, Number.NaN, -0] }, { list: [null, null, 0] }],
  [new RangeError('Too far.'), { name: 'RangeError', message: 'Too far.' }],
])('%o is stored as %j', ([value, stored]) => {
  expect(toJson(value)).toStrictEqual(stored);
});

test('a cycle is an error that names its place, and a shared value is not one', () => {
  const shared = {};
  expect(toJson([shared, shared])).toEqual([{}, {}]);
  const loop = { a: [{}] };
  loop.a.push(loop);
  expect(() => toJson(loop)).toThrow('cycle at "a.1"');
});

test('a field named __proto__ stays a field', () => {
  const text = '{"__proto__":{"admin":true}}';
  expect(JSON.stringify(toJson(JSON.parse(text)))).toBe(text);
});
