import { expect, test } from 'vitest';
import { decodeContent, decodeText } from '../../src/net/charset.js';

const AGENT = 'name: helper\r\ninstructions: Réponds en français, à Zoë.\r\n';

test.for([
  ['UTF-8', Buffer.from(AGENT)],
  ['UTF-8 with a byte order mark', Buffer.from(`\ufeff${AGENT}`)],
  ['UTF-16LE', Buffer.from(`\ufeff${AGENT}`, 'utf16le')],
  ['UTF-16BE', Buffer.from(`\ufeff${AGENT}`, 'utf16le').swap16()],
  ['Windows-1252', Buffer.from(AGENT, 'latin1')],
] as const)('a file in %s is read', ([, bytes]) => expect(decodeText(bytes)).toBe(AGENT));

test.for(['Zoë', '5 €', '🙂', '日本'])('a short UTF-8 sentence that holds %s is read', (word) => {
  const text = `Say hello to ${word} and the rest of the team.\n`;
  expect(decodeText(Buffer.from(text))).toBe(text);
});

test('an empty file is empty text', () => expect(decodeText(Buffer.alloc(0))).toBe(''));

test('content is read by its mark, then its declared charset, then its own declaration, then as UTF-8', () => {
  const meta = '<meta charset="koi8-r">';
  const page = Buffer.from(`${meta}\xc4\xc1`, 'latin1');
  expect(decodeContent(Buffer.from('\ufeffé'), 'text/plain; charset=latin1')).toBe('é');
  expect(decodeContent(Buffer.from('\ufeffé', 'utf16le'), 'text/plain')).toBe('é');
  expect(decodeContent(Buffer.from([0x93, 0xfa, 0x96, 0x7b]), 'text/csv; Charset="Shift_JIS"')).toBe('日本');
  expect(decodeContent(page, 'text/html; charset=latin1')).toBe(`${meta}ÄÁ`);
  expect(decodeContent(page, 'text/html')).toBe(`${meta}да`);
  expect(decodeContent(Buffer.from('<?xml version="1.0" encoding="cp1252"?>\x80', 'latin1'), 'text/xml')).toMatch(/€$/);
  expect(decodeContent(Buffer.from(`${meta}é`), 'text/plain')).toBe(`${meta}é`);
  expect(decodeContent(Buffer.from('é'), 'text/plain; charset=nonsense')).toBe('é');
});
