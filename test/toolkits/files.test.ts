import { linkSync, mkdirSync, readdirSync, readFileSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { type FileToolsOptions, fileTools } from 'perdure/toolkits';
import { expect, test } from 'vitest';
import { tempDir } from '../support/stores.js';
import { call, callInSession, effectsOf } from './calls.js';

/** A root with links of every kind, beside a folder whose name starts with the root's. */
function setUp(options: Partial<FileToolsOptions> = {}) {
  const top = tempDir();
  const [root, outside] = [join(top, 'root'), join(top, 'root-outside')];
  for (const folder of [join(root, 'notes'), outside]) mkdirSync(folder, { recursive: true });
  writeFileSync(join(outside, 'private.txt'), 'tea outside');
  writeFileSync(join(root, 'notes/a.txt'), 'one\nTea (green)\nthree\n');
  writeFileSync(join(root, '.env'), 'tea hidden');
  const links = {
    inner: 'notes/a.txt',
    self: '.',
    file: '../root-outside/private.txt',
    folder: outside,
    dangling: join(outside, 'new.txt'),
    loop: 'loop',
    env: '.env',
  };
  for (const [name, to] of Object.entries(links)) symlinkSync(to, join(root, name));
  return { root, outside, kit: fileTools({ root, write: true, ...options }) };
}

test('the tools that write are offered only when asked for', async () => {
  const reading = { files_read: 'read', files_list: 'read', files_search: 'read' };
  expect(await effectsOf(setUp({ write: false }).kit)).toEqual(reading);
  expect(await effectsOf(setUp().kit)).toEqual({ ...reading, files_write: 'idempotent', files_edit: 'unsafe' });
  expect(() => fileTools({ root: join(tempDir(), 'none') })).toThrow(/is not a folder/);
});

test('an agent reads a file, or some of its lines, through a link that stays inside', async () => {
  const { kit, root } = setUp();
  expect((await callInSession(kit, 'files_read', { path: 'inner' })).state.output).toBe('one\nTea (green)\nthree\n');
  const part = { path: join(root, 'notes/../notes/a.txt'), firstLine: 2, lines: 1 };
  expect(await call(kit, 'files_read', part)).toBe('Tea (green)\n[Lines 2 to 2 of 3.]');
});

test('no path leads outside the root or to a hidden file, for any tool', async () => {
  const { kit, outside } = setUp();
  const paths = ['..', '../root-outside/private.txt', join(outside, 'private.txt'), 'notes/../../root-outside', 'file'];
  paths.push(
    'folder',
    'folder/private.txt',
    'folder/new/new.txt',
    'dangling',
    'dangling/x',
    'loop',
    '.env',
    'env',
    'a\0',
  );
  for (const path of paths) {
    for (const name of Object.keys(await effectsOf(kit))) {
      const attempt = call(kit, name, { path, text: 'tea', content: 'tea', oldText: 'tea', newText: 'x' });
      await expect(attempt, `${name} ${path}`).rejects.toMatchObject({ code: 'forbidden' });
    }
  }
  expect(readdirSync(outside)).toEqual(['private.txt']);
  expect(await call(setUp({ hidden: true }).kit, 'files_read', { path: '.env' })).toBe('tea hidden');
});

test('listing and searching pass over what cannot be reached, and do not loop', async () => {
  const { kit } = setUp();
  expect(await call(kit, 'files_list', { recursive: true })).toBe(
    'inner (22 bytes)\nnotes/\nnotes/a.txt (22 bytes)\nself/',
  );
  expect(await call(kit, 'files_search', { text: 'tea' })).toBe('inner:2: Tea (green)\nnotes/a.txt:2: Tea (green)');
  expect(await call(kit, 'files_search', { text: 'a (', path: 'inner' })).toBe('inner:2: Tea (green)');
  expect(await call(kit, 'files_search', { text: '^t.r', regex: true, path: 'notes' })).toBe('notes/a.txt:3: three');
});

test('a pattern that would never finish is stopped', async () => {
  const { kit, root } = setUp();
  writeFileSync(join(root, 'long.txt'), `${'a'.repeat(80)}!`);
  await expect(call(kit, 'files_search', { text: '^(a+)+$', regex: true })).rejects.toThrow(/takes too long/);
});

test('a file that cannot be read as text says why, without showing where the root is', async () => {
  const { kit, root } = setUp({ maxBytes: 30 });
  writeFileSync(join(root, 'wide.txt'), Buffer.from('\ufeffCafé', 'utf16le'));
  writeFileSync(join(root, 'image.png'), Buffer.from([137, 80, 78, 71, 0, 0]));
  writeFileSync(join(root, 'big.txt'), 'a'.repeat(31));
  const read = (path: string) => call(kit, 'files_read', { path }).catch((error) => error.message);
  expect(await Promise.all(['wide.txt', 'image.png', 'big.txt', 'notes', 'none'].map(read))).toEqual([
    'Café',
    'image.png is not text.',
    'big.txt is 31 bytes, and "maxBytes" is 30.',
    'notes is a folder.',
    'none does not exist.',
  ]);
});

test('writing makes folders, and does not reach outside through a hard link', async () => {
  const { kit, root, outside } = setUp();
  linkSync(join(outside, 'private.txt'), join(root, 'twin'));
  for (const path of ['new/deep/b.txt', 'twin']) {
    await call(kit, 'files_write', { path, content: 'é' });
    expect(readFileSync(join(root, path), 'utf8')).toBe('é');
  }
  expect(readFileSync(join(outside, 'private.txt'), 'utf8')).toBe('tea outside');
});

test('edits made at once all hold, and keep the mark, line ends and mode of the file', async () => {
  const { kit, root } = setUp();
  const file = join(root, 'run.sh');
  writeFileSync(file, '\ufeffone\r\ntwo\r\nthree\r\n', { mode: 0o700 });
  const edit = (oldText: string, newText: string) => call(kit, 'files_edit', { path: 'run.sh', oldText, newText });
  await Promise.all([edit('one\ntwo', '1\n2'), edit('three', '$&')]);
  await expect(edit('\n', 'x')).rejects.toThrow(/more than once/);
  await expect(edit('four', 'x')).rejects.toThrow(/not in the file/);
  expect(readFileSync(file, 'utf8')).toBe('\ufeff1\r\n2\r\n$&\r\n');
  expect(statSync(file).mode & 0o777).toBe(0o700);
});
