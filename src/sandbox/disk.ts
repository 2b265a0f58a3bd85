import {
  chmodSync,
  closeSync,
  constants,
  lchownSync,
  lstatSync,
  openSync,
  readdirSync,
  readlinkSync,
  realpathSync,
  type Stats,
} from 'node:fs';
import { join } from 'node:path';
import { setImmediate } from 'node:timers/promises';
import { PerdureError } from '../kernel/errors.js';
import type { User } from './folder.js';

/** Even an empty file costs this much, which bounds how many there can be. */
export const BLOCK_BYTES = 4096;
const ENTRIES_PER_TICK = 500;
const SLASH = Buffer.from('/');
/** Linux's O_PATH, which Node does not name: it opens without any permission on the file. */
const PATH_ONLY = 0o10000000;

export const codeOf = (error: unknown): unknown => (error instanceof Error && 'code' in error ? error.code : undefined);

/** A sparse file counts in full, since whoever reads it gets all of it. */
export const bytesOf = ({ size, blocks }: Stats): number => Math.max(size, blocks * 512, BLOCK_BYTES);

/** The workspace's size. Counting stops above `mostBytes`; what cannot be measured counts as too much. */
export async function workspaceBytes(workspace: string, mostBytes = Infinity): Promise<number> {
  let total = 0;
  try {
    await walk(workspace, (_path, stats) => {
      total += bytesOf(stats);
      return total <= mostBytes;
    });
    return total;
  } catch {
    return Infinity;
  }
}

/** Makes `user` the owner of what the host wrote. It follows no link, and must not run beside a command. */
export async function handOver(workspace: string, { uid, gid }: User, paths?: readonly string[]): Promise<void> {
  const give = (path: string | Buffer, stats: Stats): true => {
    if (stats.uid !== uid) lchownSync(path, uid, gid);
    return true;
  };
  if (!paths) return walk(workspace, give);
  for (const relative of paths) {
    const names = relative.split('/');
    if (names.includes('..')) throw new PerdureError('invalid_input', `${relative} is not inside the workspace.`);
    let path = workspace;
    for (const [index, name] of names.entries()) {
      path = join(path, name);
      const stats = lstatSync(path, { throwIfNoEntry: false });
      if (!stats || !give(path, stats) || !stats.isDirectory()) break;
      if (index === names.length - 1) await walk(path, give);
    }
  }
}

/** Paths are bytes, since a name need not be UTF-8. `visit` says whether to go on. */
async function walk(root: string, visit: (path: Buffer, stats: Stats) => boolean): Promise<void> {
  const folders = [Buffer.from(root)];
  let seen = 0;
  for (let folder = folders.pop(); folder; folder = folders.pop()) {
    const parent = folder;
    for (const name of persist(root, parent, () => readdirSync(parent, 'buffer')) ?? []) {
      const path = Buffer.concat([parent, SLASH, name]);
      const stats = persist(root, parent, () => lstatSync(path));
      if (stats && !visit(path, stats)) return;
      if (stats?.isDirectory()) folders.push(path);
      if (++seen % ENTRIES_PER_TICK === 0) await setImmediate();
    }
  }
}

/** Reads in a folder that running code may have removed, or locked to hide what it writes there. */
function persist<Value>(root: string, folder: Buffer, read: () => Value): Value | undefined {
  for (let unlocked = false; ; unlocked = true) {
    try {
      if (unlocked) unlock(root, folder);
      return read();
    } catch (error) {
      if (codeOf(error) === 'ENOENT' || codeOf(error) === 'ENOTDIR') return undefined;
      if (unlocked || codeOf(error) !== 'EACCES') throw error;
    }
  }
}

/** By descriptor, so that a link swapped in at the last moment cannot turn this on a folder of the host's. */
function unlock(root: string, folder: Buffer): void {
  const descriptor = openSync(folder, PATH_ONLY | constants.O_DIRECTORY);
  try {
    const opened = `/proc/self/fd/${descriptor}`;
    if (`${readlinkSync(opened)}/`.startsWith(`${realpathSync(root)}/`)) chmodSync(opened, 0o700);
  } finally {
    closeSync(descriptor);
  }
}
