import { execFileSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { chmodSync, mkdirSync, rmSync, statSync, symlinkSync, truncateSync, utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { restore } from '../../src/sandbox/workspace/restore.js';
import { scan } from '../../src/sandbox/workspace/scan.js';
import { EMPTY, type FolderNode, type Node, nodeAt, withNode } from '../../src/sandbox/workspace/tree.js';
import { NO_REVISION, Workspaces } from '../../src/sandbox/workspace/workspaces.js';
import { contentOf, saveContents } from '../../src/store/contents/contents.js';
import { need } from '../support/needs.js';
import { openRuntime } from '../support/runtime.js';
import { onEachStore, tempDir } from '../support/stores.js';
import { contentsOf, folderWith, LIMITS, storedOf } from './rig.js';

const SESSION = { tenant: 'default', uid: 'u' };
const STATS = { mode: 0o644, modifiedMs: 1 };

async function open(db?: string) {
  const runtime = await openRuntime({ db });
  const { database } = runtime.core.store;
  const workspaces = new Workspaces(database, SESSION);
  const stamps = new WeakMap();
  async function save(dir: string, base = NO_REVISION, limits = LIMITS) {
    const draft = workspaces.draft(base);
    return draft.finish(await scan(dir, draft, { limits, previous: { root: base.root, stamps } }));
  }
  async function restored(id?: string) {
    const dir = tempDir();
    await restore(dir, EMPTY, (await workspaces.load(id)).root, workspaces);
    return dir;
  }
  return { runtime, database, workspaces, save, restored };
}

onEachStore('a revision', (newDb) => {
  test('keeps modes, times, links, empty folders, large files and odd names, and skips a FIFO', async (context) => {
    need(context, process.platform === 'linux', 'other file systems refuse names that are not UTF-8');
    const { save, restored } = await open(await newDb());
    const odd = ['-rf', 'a\nb', 'back\\slash', '...', ' ', 'é😀', 'x'.repeat(255)];
    const dir = folderWith({
      ...Object.fromEntries(odd.map((name) => [name, name])),
      'large.bin': randomBytes(5 * 2 ** 20 + 7),
      'bin/run': '#!/bin/sh',
      nothing: '',
    });
    writeFileSync(Buffer.from(`${dir}/bad\xff\xfe`, 'latin1'), 'bytes');
    mkdirSync(join(dir, 'empty/inner'), { recursive: true, mode: 0o750 });
    symlinkSync('bin/run', join(dir, 'link'));
    symlinkSync(Buffer.from('gone\xff', 'latin1'), join(dir, 'dangling'));
    chmodSync(join(dir, 'bin/run'), 0o755);
    utimesSync(join(dir, 'nothing'), 1000, 1000.25);
    const expected = contentsOf(dir);
    execFileSync('mkfifo', [join(dir, 'pipe')]);
    chmodSync(join(dir, 'bin/run'), 0o4755);

    const copy = await restored((await save(dir)).id);
    expect(contentsOf(copy)).toEqual(expected);
    expect(Math.floor(statSync(join(copy, 'nothing')).mtimeMs)).toBe(1_000_250);
  });

  test('of 10,000 files in one folder grows by a few kilobytes when one changes', async () => {
    const { runtime, workspaces } = await open(await newDb());
    const first = workspaces.draft(NO_REVISION);
    const entries = new Map<string, Node>();
    for (let index = 0; index < 10_000; index++)
      entries.set(`file-${index}`, await first.addFile([Buffer.from(`text ${index}`)], STATS));
    const base = await workspaces.load((await first.finish({ ...EMPTY, entries })).id);
    const before = await storedOf(runtime);

    const next = workspaces.draft(base);
    const changed = await next.finish(
      withNode(base.root, ['file-77'], await next.addFile([Buffer.from('new')], STATS)),
    );
    const after = await storedOf(runtime);
    expect(before.pieces).toBeGreaterThan(10_000);
    expect(after.pieces - before.pieces).toBeLessThanOrEqual(5);
    expect(after.bytes - before.bytes).toBeLessThan(8000);
    expect((await workspaces.load(changed.id)).root.entries.size).toBe(10_000);
  });

  test('shares content within a tenant, and is out of reach of another', async () => {
    const { runtime, database, save } = await open(await newDb());
    const data = randomBytes(50_000);
    const { id } = await save(folderWith({ a: data }));
    await save(folderWith({ 'other/name': data }));
    expect((await storedOf(runtime)).bytes).toBeLessThan(51_000);
    await expect(new Workspaces(database, { tenant: 'other', uid: 'v' }).load(id)).rejects.toThrow('missing');
  });

  test('that was damaged in the store is refused', async () => {
    const { database, save, restored } = await open(await newDb());
    const { id } = await save(folderWith({ a: 'true' }));
    const damage = [Buffer.from('fake'), contentOf(Buffer.from('true')).hash];
    await database.all('update perdure.contents set data = ? where hash = ?', damage);
    await expect(restored(id)).rejects.toMatchObject({ code: 'store_corrupt' });
  });
});

test('a change that keeps the size and the time is still seen, and no change stores nothing', async () => {
  const { save, restored } = await open();
  const dir = folderWith({ a: 'one' });
  utimesSync(join(dir, 'a'), 5, 5);
  // Only a file that has been still for a tick of the clock gets a stamp.
  await setTimeout(40);
  const first = await save(dir);
  expect(await save(dir, first)).toBe(first);
  writeFileSync(join(dir, 'a'), 'two');
  utimesSync(join(dir, 'a'), 5, 5);
  expect(contentsOf(await restored((await save(dir, first)).id)).a).toBe('644 two');
});

test('a link to the host is stored as a link, and a restore never writes through one', async () => {
  const { save, workspaces, restored } = await open();
  const outside = folderWith({ secret: 'host' });
  const real = await save(folderWith({ 'door/secret': 'inside', file: 'inside' }));
  const dir = tempDir();
  symlinkSync(outside, join(dir, 'door'));
  symlinkSync(join(outside, 'secret'), join(dir, 'file'));
  const linked = await save(dir);
  expect(nodeAt(linked.root, ['door'])).toEqual({ kind: 'link', target: outside });

  await restore(dir, linked.root, real.root, workspaces);
  expect(contentsOf(dir)['door/secret']).toBe('644 inside');

  // The tree says that it is a folder, but the disk has a link.
  const swapped = await restored(real.id);
  rmSync(join(swapped, 'door'), { recursive: true });
  symlinkSync(outside, join(swapped, 'door'));
  const emptied = withNode(real.root, ['door', 'secret'], undefined);
  await expect(restore(swapped, real.root, emptied, workspaces)).rejects.toThrow('replaced');
  await restore(swapped, real.root, EMPTY, workspaces);
  expect(contentsOf(outside)).toEqual({ secret: '644 host' });
});

test.for(['..', '.', '', 'a/b', 'a\0b', '\u012f'])('a manifest that names %j is refused', async (name) => {
  const { database, workspaces } = await open();
  const forged = contentOf(Buffer.from(JSON.stringify([['file', name, 0o644, 0, 0]])));
  await saveContents(database, SESSION, [forged], forged.hash);
  await expect(workspaces.load(forged.hash)).rejects.toThrow('malformed');
});

test('a sparse file, too many files or too deep a folder is refused before it is read', async () => {
  const { save } = await open();
  const sparse = folderWith({ hole: '' });
  truncateSync(join(sparse, 'hole'), 2 ** 32);
  await expect(save(sparse)).rejects.toThrow('disk limit of 1024 MB');
  await expect(save(folderWith({ a: '', b: '' }), NO_REVISION, { ...LIMITS, files: 1 })).rejects.toThrow('1 files');
  await expect(save(folderWith({ [`${'d/'.repeat(130)}f`]: '' }))).rejects.toThrow('128 levels');
});

test('restoring any tree over any other gives the same revision back', async () => {
  const { save, workspaces } = await open();
  const draft = workspaces.draft(NO_REVISION);
  const files = await Promise.all(['', 'x', 'yy'].map((text) => draft.addFile([Buffer.from(text)], STATS)));
  await draft.finish({ ...EMPTY, entries: new Map(files.map((file, index) => [`f${index}`, file])) });
  const node = fc.constantFrom<Node>(...files, EMPTY, { ...EMPTY, mode: 0o700 }, { kind: 'link', target: 'b' });
  const path = fc.array(fc.constantFrom('a', 'b', 'c'), { minLength: 1, maxLength: 3 });
  const tree = fc
    .array(fc.tuple(path, node), { maxLength: 8 })
    .map((all) => all.reduce<FolderNode>((root, [names, each]) => withNode(root, names, each), EMPTY));
  const dir = tempDir();
  let held = EMPTY;
  const property = fc.asyncProperty(tree, async (next) => {
    await restore(dir, held, next, workspaces);
    held = next;
    expect((await workspaces.load((await save(dir)).id)).root).toEqual(next);
  });
  await fc.assert(property, { seed: 7, numRuns: 40 });
});
