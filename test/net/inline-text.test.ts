import fc from 'fast-check';
import { expect, test } from 'vitest';
import { fromParts, toParts } from '../../src/net/a2a-parts.js';
import { inlineText } from '../../src/net/inline-text.js';

const base64 = (text: string, encoding: BufferEncoding = 'utf8') => Buffer.from(text, encoding).toString('base64');
const read = (data: string, type = 'text/plain') => inlineText(data, type);

test.for([
  ...[
    'hello world',
    'test',
    'hi',
    'Yes',
    '2026',
    'true',
    'a,b\n1,2',
    '100% sure',
    '你好',
    'a-b_c',
    'deadbeef'.repeat(8),
  ],
  ...['https://example.com is down', 'data: none, yet', 'one\ntwo\nsix', 'ACGT'.repeat(99)],
])('the words %j are themselves', (words) => expect(read(words)).toEqual({ text: words }));

test.for([
  [base64('hi'), 'hi'],
  [base64('a,b'), 'a,b'],
  [base64('café au lait', 'latin1'), 'café au lait'],
  [base64('\ufeffcafé', 'utf16le'), 'café'],
  [base64('word '.repeat(40)).replace(/.{76}/g, '$&\r\n'), 'word '.repeat(40)],
  ['data:,50%25 or 50% caf%C3%A9', '50% or 50% café'],
  ['data:text/plain;charset=koi8-r,%C4%C1', 'да'],
  [`data:text/csv;charset=utf-8;base64,${base64('test')}`, 'test'],
])('%j is decoded', ([data, text]) => expect(read(data)).toEqual({ text }));

test.for([
  ['./notes.txt', 'read it first'],
  ['QUJD', 'either'],
  [base64('name,city\nZoë\0,München\n\n\n'), 'NUL'],
  [base64('\x89PNG\r\n\x1a\n\0\0', 'latin1'), 'not text'],
  ['data:text/plain;charset=iso-2022-kr,a', 'not text'],
  ['data:text/plain;base64,{}', 'not valid'],
])('%j is refused', ([data, words]) => expect(read(data)).toEqual({ problem: expect.stringContaining(words) }));

test('it is for the types that are text, and not for addresses', () => {
  for (const type of ['text/csv', 'application/ld+json', 'application/x-yaml', 'application/xml; charset=utf-8'])
    expect(read('a b', type)).toEqual({ text: 'a b' });
  expect([read('aGk=', 'application/pdf'), read('https://example.com/a.txt')]).toEqual([undefined, undefined]);
});

test('the bytes of any text are read as that text', () => {
  const texts = fc.string({ unit: 'grapheme', minLength: 8 });
  fc.assert(
    fc.property(texts, (text) => void expect(read(base64(text))).toEqual({ text })),
    { seed: 1, numRuns: 500 },
  );
});

test('words reach a remote agent as their bytes', () => {
  const file = { type: 'file', mediaType: 'text/plain' };
  expect(fromParts(toParts([{ ...file, data: 'hello world' }]))).toEqual([{ ...file, data: base64('hello world') }]);
});
