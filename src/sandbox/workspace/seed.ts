import { execFile } from 'node:child_process';
import { mkdtemp, rm, stat } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join, relative, sep } from 'node:path';
import { promisify } from 'node:util';
import { messageOf, PerdureError } from '../../kernel/errors.js';
import type { Seed } from '../tools/options.js';
import { hasCode } from './handle.js';
import { type ScanOptions, scan } from './scan.js';
import { type FolderNode, type Name, nameOf } from './tree.js';
import type { Draft } from './workspaces.js';

// These often hold keys, or other sessions.
const EXCLUDED = ['.env', '.git', '.perdure'];

type SeedOptions = Pick<ScanOptions, 'limits' | 'signal'> & { /** Where the store is. */ store: string };

/** Reads a session's first files into a draft. */
export function readSeed(seed: Seed, draft: Draft, options: SeedOptions): Promise<FolderNode> {
  return 'git' in seed ? readRepository(seed, draft, options) : readFolder(seed, draft, options);
}

async function readFolder(
  { folder, exclude = EXCLUDED }: Extract<Seed, { folder: string }>,
  draft: Draft,
  { store, ...options }: SeedOptions,
): Promise<FolderNode> {
  if (!(await stat(folder).catch(() => undefined))?.isDirectory())
    throw new PerdureError('not_found', `The workspace cannot be seeded: there is no folder ${folder}.`);
  const names = new Set(exclude.map(nameOf));
  const file = nameOf(relative(folder, store).replaceAll(sep, '/'));
  const paths = new Set([...names, file, `${file}-wal`, `${file}-shm`]);
  const skip = (path: readonly Name[]): boolean => names.has(path.at(-1) ?? '') || paths.has(path.join('/'));
  return scan(folder, draft, { ...options, skip, foreign: true });
}

/** One commit, with a `.git` that names no remote: the address may hold a token, which the code must not see. */
async function readRepository(
  { git: source, ref = 'HEAD' }: Extract<Seed, { git: string }>,
  draft: Draft,
  { limits, signal }: SeedOptions,
): Promise<FolderNode> {
  const dir = await mkdtemp(join(tmpdir(), 'perdure-seed-'));
  // Under a git hook these would point at another repository.
  const inherited = Object.entries(process.env).filter(
    ([name]) => !/^GIT_(DIR|WORK_TREE|INDEX_FILE|OBJECT_DIRECTORY|COMMON_DIR)$/.test(name),
  );
  const env = { ...Object.fromEntries(inherited), GIT_TERMINAL_PROMPT: '0' };
  const settings = ['core.hooksPath=/dev/null', 'core.logAllRefUpdates=false', 'maintenance.auto=false'];
  const git = (...args: string[]): Promise<unknown> =>
    promisify(execFile)('git', [...settings.flatMap((each) => ['-c', each]), '-C', dir, ...args], {
      env,
      signal,
    }).catch((error) => Promise.reject(explain(error)));
  try {
    await git('init', '--quiet', '--template=');
    await git('fetch', '--quiet', '--depth=1', '--no-tags', '--', source, ref);
    await git('checkout', '--quiet', '-B', 'main', 'FETCH_HEAD');
    await rm(join(dir, '.git/FETCH_HEAD'));
    return await scan(dir, draft, { limits, signal });
  } finally {
    await rm(dir, { recursive: true, force: true });
  }
}

function explain(error: unknown): PerdureError {
  if (hasCode(error, 'ENOENT'))
    return new PerdureError('missing_package', 'Seeding a workspace from a repository needs git. Install it.');
  const said = error instanceof Error && 'stderr' in error ? String(error.stderr) : messageOf(error);
  const safe = said.replace(/\/\/[^/\s]*@/g, '//').trim();
  return new PerdureError('invalid_config', `The workspace cannot be seeded. Check "git" and "ref": ${safe}`);
}
