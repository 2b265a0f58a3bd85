import { randomBytes } from 'node:crypto';
import { readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import type { Runtime } from 'perdure';
import { expect, test } from 'vitest';
import { EMPTY, withNode } from '../../src/sandbox/workspace/tree.js';
import { NO_REVISION, Workspaces } from '../../src/sandbox/workspace/workspaces.js';
import { sweepContents } from '../../src/store/contents/sweep.js';
import { copyStore } from '../../src/store/copy/copy.js';
import { project } from '../support/cli.js';
import { openRuntime } from '../support/runtime.js';
import { onEachStore, sqliteDb } from '../support/stores.js';
import { contentsOf, folderWith, puppet, read, storedOf, turn, write } from './rig.js';

const KEEP_ALL = { olderThan: { days: 1 } };
const open = (db: string, options = {}) => openRuntime({ db, agents: [puppet({ backend: 'quickjs', ...options })] });
const textOf = async (runtime: Pick<Runtime, 'files'>, id: string, path: string, at?: number) =>
  String(await buffer((await runtime.files(id, { at })).read(path)));

/** A session that wrote twice, and a fork from between the two. */
async function family(runtime: Runtime) {
  await turn(runtime, 's', write('shared', 'before the fork'));
  const { seq } = await runtime.session('s').state();
  await turn(runtime, 's', write('shared', 'x'.repeat(10_000)));
  await runtime.session('s').fork({ at: seq, id: 'f' });
  await turn(runtime, 'f', write('own', 'of the fork'));
  return seq;
}

async function exported(runtime: Runtime, ids?: string[]) {
  const lines: string[] = [];
  for await (const line of runtime.export(ids)) lines.push(line);
  return lines;
}

onEachStore('workspaces', (newDb) => {
  test('prune frees what no log names, and keeps what a fork inherits', async () => {
    const runtime = await open(await newDb());
    const at = await family(runtime);
    expect(await runtime.prune(KEEP_ALL)).toEqual({ removed: [] });
    await runtime.remove('s');
    expect((await runtime.prune(KEEP_ALL)).freedBytes).toBeGreaterThan(10_000);
    expect(await textOf(runtime, 'f', 'shared', at)).toBe('before the fork');
    await runtime.remove('f');
    await runtime.prune(KEEP_ALL);
    expect(await storedOf(runtime)).toEqual({ pieces: 0, bytes: 0 });
  });

  test('a sweep spares garbage that a session takes up again after the marking', async () => {
    const runtime = await open(await newDb());
    await turn(runtime, 'old', write('a', 'reused'), write('b', 'garbage'));
    await runtime.remove('old');
    const { database } = runtime.core.store;
    async function all(text: string, parameters: []) {
      const rows = await database.all(text, parameters);
      if (text.includes('order by hash') && rows.length > 0) await turn(runtime, 'new', write('a', 'reused'));
      return rows;
    }
    const interrupted = { all, dialect: database.dialect, transaction: database.transaction.bind(database) };
    expect(await sweepContents(interrupted, 'default')).toBeGreaterThan(0);
    expect(await textOf(runtime, 'new', 'a')).toBe('reused');
  });

  test('a sweep spares the first parts of a large revision that is still being stored', async () => {
    const runtime = await open(await newDb());
    await turn(runtime, 's', write('a', ''));
    const workspaces = new Workspaces(runtime.core.store.database, await runtime.core.store.find('default', 's'));
    const draft = workspaces.draft(NO_REVISION);
    const data = randomBytes(4.5 * 2 ** 20);
    const file = await draft.addFile([data], { mode: 0o644, modifiedMs: 0 });
    expect((await storedOf(runtime)).bytes).toBeGreaterThan(4 * 2 ** 20);
    await runtime.prune(KEEP_ALL);
    await draft.finish(withNode(EMPTY, ['large'], file));
    expect((await buffer(workspaces.chunks([file]))).equals(data)).toBe(true);
  });

  test('sessions that write, are removed and are pruned all at once lose nothing', async () => {
    const db = await newDb();
    const [runtime, pruner] = [await open(db), await openRuntime({ db })];
    let done = false;
    const pruning = (async () => {
      while (!done) await pruner.prune(KEEP_ALL).then(() => new Promise(setImmediate));
    })();
    const lives = [0, 1, 2].map(async (lane) => {
      for (let life = 0; life < 4; life++) {
        const id = `s${lane}-${life}`;
        expect((await turn(runtime, id, write('a', `text ${life % 2}`), read('a')))[1]).toBe(`text ${life % 2}`);
        await runtime.remove(id);
      }
    });
    await Promise.all(lives).finally(() => {
      done = true;
    });
    await pruning;
  });

  test("an export carries a fork's files, and not those that its parent wrote later", async () => {
    const source = await open(await newDb());
    const at = await family(source);
    const text = (await exported(source, ['f'])).join('');
    expect(text).not.toContain(Buffer.from('x'.repeat(30)).toString('base64'));

    const tenant = (await open(await newDb())).tenant('moved');
    await tenant.import(text);
    await tenant.prune(KEEP_ALL);
    expect(await textOf(tenant, 'f', 'shared', at)).toBe('before the fork');
    expect(await turn(tenant, 'f', read('own'))).toEqual(['of the fork']);
  });

  test('migrate carries workspaces', async () => {
    const [from, to] = [sqliteDb(), await newDb()];
    const source = await open(from);
    await family(source);
    await source.close();
    await copyStore(from, to);
    const target = await open(to);
    await target.prune(KEEP_ALL);
    expect(await turn(target, 'f', read('shared'))).toEqual(['before the fork']);
  });
});

test('an import whose content was changed or left out is refused whole', async () => {
  const source = await open(sqliteDb());
  await family(source);
  const lines = await exported(source);
  const first = lines.findIndex((line) => line.includes('"record":"content"'));
  const target = await open(sqliteDb());
  const changed = lines.with(first, lines[first].replace('"base64":"', '"base64":"AAAA'));
  await expect(target.import(changed.join(''))).rejects.toThrow('does not match its hash');
  await expect(target.import(lines.toSpliced(first, 1).join(''))).rejects.toThrow('missing from the lines before');
  expect((await storedOf(target)).pieces).toBe(0);
});

test('perdure files lists, shows and copies out, leaving behind the links that lead outside', async () => {
  const outside = folderWith({ secret: 'host' });
  const folder = folderWith({ 'src/a.txt': 'one', 'red\x1b[31m\n': '' });
  symlinkSync('src/a.txt', join(folder, 'inner'));
  symlinkSync(outside, join(folder, 'absolute'));
  symlinkSync('..', join(folder, 'src/top'));
  symlinkSync('top/..', join(folder, 'src/above'));
  const db = sqliteDb();
  const runtime = await open(db, { seed: { folder } });
  await turn(runtime, 's', read('inner'));
  const { seq } = await runtime.session('s').state();
  await turn(runtime, 's', write('inner', 'two'));

  const { dir, perdure } = project({}, { PERDURE_DB: db });
  const listed = await perdure('files', 's');
  expect(listed.stdout).toMatch(/^644 +3 +src\/a\.txt$/m);
  expect(listed.stdout).toContain('red\\u001b[31m\\n');
  expect((await perdure('files', 's', 'inner', '--cat', '--at', `${seq}`)).stdout).toBe('one');
  const copied = await perdure('files', 's', '--out', 'copy', '--json');
  expect(copied.json().skipped.map(({ path }) => path)).toEqual(['absolute', 'src/above']);
  expect(Object.keys(contentsOf(join(dir, 'copy'))).sort()).toEqual([
    'inner',
    'red\x1b[31m\n',
    'src',
    'src/a.txt',
    'src/top',
  ]);
  expect(readFileSync(join(dir, 'copy/inner'), 'utf8')).toBe('two');

  const files = await runtime.files('s');
  await expect(files.copy(outside)).rejects.toThrow('not empty');
  expect(() => files.list('absolute/secret')).toThrow('outside the workspace');
  await expect(runtime.files('s', { at: 999 })).rejects.toThrow('not 999');
  await expect(runtime.tenant('other').files('s')).rejects.toMatchObject({ code: 'not_found' });
});
