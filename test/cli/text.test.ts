import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { PassThrough } from 'node:stream';
import { WriteStream } from 'node:tty';
import { afterEach, expect, test, vi } from 'vitest';
import { withoutPassword } from '../../src/cli/command-line.js';
import { loadEnvFile } from '../../src/cli/env-file.js';
import { jsonOrText } from '../../src/cli/flags.js';
import { oneLine, paintFor, table } from '../../src/cli/text.js';
import { age, moment } from '../../src/cli/time-flags.js';
import { tempDir } from '../support/stores.js';

afterEach(() => {
  vi.unstubAllEnvs();
  vi.restoreAllMocks();
});

const ENV = `# note\nexport A = one two # note\nB="x # y\\n" # note\nC='$z\\n#'\n\nD=\nE=the café=1\nF="1\n2 2\n3"`;
const VALUES = { A: 'one two', B: 'x # y\n', C: '$z\\n#', D: '', E: 'the café=1', F: '1\n2 2\n3' };

/** What a .env file sets among the variables A to F, and what is said about it. */
function load(content: string | Buffer) {
  const path = join(tempDir(), '.env');
  writeFileSync(path, content);
  const names = Object.keys(VALUES);
  for (const name of names) vi.stubEnv(name, undefined);
  const stderr = vi.spyOn(process.stderr, 'write').mockReturnValue(true);
  loadEnvFile(path);
  const variables = Object.fromEntries(names.map((name) => [name, process.env[name]]));
  return { variables, warnings: stderr.mock.calls.map(([text]) => String(text).replace(/.*\.env, /, '')) };
}

test.for([
  ['UTF-8', Buffer.from(ENV)],
  ['a BOM and CRLF', Buffer.from(`\ufeff${ENV.replaceAll('\n', '\r\n')}\r\n`)],
  ['UTF-16LE', Buffer.from(`\ufeff${ENV}`, 'utf16le')],
  ['UTF-16BE', Buffer.from(`\ufeff${ENV}`, 'utf16le').swap16()],
] as const)('.env is read from %s', ([, bytes]) => {
  expect(load(bytes)).toEqual({ variables: VALUES, warnings: [] });
});

test('.env is read from Windows-1252, with a warning that the encoding was a guess', () => {
  const warnings = [expect.stringContaining('is not UTF-8')];
  expect(load(Buffer.from(ENV, 'latin1'))).toEqual({ variables: VALUES, warnings });
});

test('a bad line of .env is reported without its text, and spoils no other', () => {
  expect(load('A=1\nset B=secret\nC=3')).toEqual({
    variables: { A: '1', C: '3' },
    warnings: ['line 2, was ignored. Write NAME=value, and close any quote.\n'],
  });
});

test.for(['A=pass#word', 'A=#fff', 'A="say \\"hi\\""', 'A="C:\\\\temp"', 'A="C:\\repo"'])(
  'the line %s of .env gets a warning, since dotenv reads it in a way that few expect',
  (line) => expect(load(`B=1\n${line}`).warnings).toEqual([expect.stringMatching(/^line 2, .* single quotes/)]),
);

test('.env never overrides the environment', () => {
  const path = join(tempDir(), '.env');
  writeFileSync(path, 'TEST_SET=file\nTEST_UNSET=file');
  vi.stubEnv('TEST_SET', 'shell').stubEnv('TEST_UNSET', undefined);
  loadEnvFile(path);
  expect([process.env.TEST_SET, process.env.TEST_UNSET]).toEqual(['shell', 'file']);
});

test('colour is for terminals, unless NO_COLOR is set', () => {
  vi.stubEnv('FORCE_COLOR', undefined).stubEnv('NO_COLOR', undefined).stubEnv('TERM', 'xterm');
  vi.stubEnv('CI', undefined);
  const terminal = Object.assign(new PassThrough(), {
    isTTY: true,
    getColorDepth: WriteStream.prototype.getColorDepth,
  });
  expect([paintFor(terminal).red('a'), paintFor(new PassThrough()).red('a')]).toEqual(['\x1b[31ma\x1b[39m', 'a']);
  vi.stubEnv('NO_COLOR', '1');
  expect(paintFor(terminal).red('a')).toBe('a');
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
