import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach, expect, test, vi } from 'vitest';
import { decodeText } from '../../src/agent-files/text-file.js';
import { withoutPassword } from '../../src/cli/command-line.js';
import { loadEnvFile, parseEnv } from '../../src/cli/env-file.js';
import { jsonOrText } from '../../src/cli/flags.js';
import { oneLine, paintFor, table } from '../../src/cli/text.js';
import { age, moment } from '../../src/cli/time-flags.js';
import { tempDir } from '../support/stores.js';

afterEach(() => void vi.unstubAllEnvs());

const ENV = `# note\nexport A = one two # note\nB="x # y\\n" # note\nC='$z\\n'\n\nD=\nE=a#b=é\nF="1\n2"`;
const VALUES = { A: 'one two', B: 'x # y\n', C: '$z\\n', D: '', E: 'a#b=é', F: '1\n2' };

test.for([
  ['UTF-8', Buffer.from(ENV)],
  ['a BOM and CRLF', Buffer.from(`\ufeff${ENV.replaceAll('\n', '\r\n')}\r\n`)],
  ['UTF-16LE', Buffer.from(`\ufeff${ENV}`, 'utf16le')],
  ['UTF-16BE', Buffer.from(`\ufeff${ENV}`, 'utf16le').swap16()],
  ['Windows-1252', Buffer.from(ENV, 'latin1')],
] as const)('.env is read from %s', ([, bytes]) => {
  expect(parseEnv(decodeText(bytes))).toEqual({ variables: new Map(Object.entries(VALUES)), badLines: [] });
});

test('a bad line of .env is reported, and spoils no other', () => {
  expect(parseEnv('A: 1\nB="open\nC=3')).toEqual({ variables: new Map([['C', '3']]), badLines: [1, 2] });
});

test('.env never overrides the environment', () => {
  const path = join(tempDir(), '.env');
  writeFileSync(path, 'TEST_SET=file\nTEST_UNSET=file');
  vi.stubEnv('TEST_SET', 'shell').stubEnv('TEST_UNSET', undefined);
  loadEnvFile(path);
  expect([process.env.TEST_SET, process.env.TEST_UNSET]).toEqual(['shell', 'file']);
});

test('colour is for terminals, unless NO_COLOR is set', () => {
  vi.stubEnv('FORCE_COLOR', undefined).stubEnv('NO_COLOR', undefined).stubEnv('TERM', 'xterm');
  expect([paintFor({ isTTY: true }).red('a'), paintFor({}).red('a')]).toEqual(['\x1b[31ma\x1b[39m', 'a']);
  vi.stubEnv('NO_COLOR', '1');
  expect(paintFor({ isTTY: true }).red('a')).toBe('a');
});

test('cells stay on one line and in their columns', () => {
  expect(table(['日本', 'a\nb\x07'].map((cell) => [oneLine(cell), '|']))).toBe('日本       |\na b\\u0007  |');
});

test('a value that would lose digits as a number stays text', () => {
  expect(['42', '1.10', '12345678901234567890', 'yes'].map(jsonOrText)).toEqual([
    42,
    '1.10',
    '12345678901234567890',
    'yes',
  ]);
});

test('a printed store has no password', () => {
  expect(withoutPassword('postgres://app:p@ss@127.0.0.1:5432/db')).toBe('postgres://app@127.0.0.1:5432/db');
});

test('a time may be any age that prune takes, but not a day that does not exist', () => {
  expect(age('1.5w')).toEqual({ seconds: 907_200 });
  expect(moment('9999w')).toBe(0);
  expect(moment('2028-02-29T01:00+02:00')).toBe(Date.UTC(2028, 1, 28, 23));
  for (const text of ['2027-02-29', '2027-13-01', '30', '1M']) expect(() => moment(text)).toThrow(/Write it as/);
});
