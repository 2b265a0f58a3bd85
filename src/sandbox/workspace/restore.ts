import { isUtf8 } from 'node:buffer';
import {
  closeSync,
  fchmodSync,
  fchownSync,
  futimesSync,
  lchownSync,
  lstatSync,
  mkdirSync,
  openSync,
  readdirSync,
  rmdirSync,
  symlinkSync,
  unlinkSync,
  writeFileSync,
} from 'node:fs';
import { PerdureError } from '../../kernel/errors.js';
import { Handle, pacer } from './handle.js';
import { bytesOf, EMPTY, type FileNode, type FolderNode, isSame, type Name, type Node, textOf } from './tree.js';
import type { ChunkSource } from './workspaces.js';

/** Changes a folder on the host that holds `from` so that it holds `to`. It never writes through a link. */
export async function restore(
  dir: string,
  from: FolderNode,
  to: FolderNode,
  source: ChunkSource,
  signal?: AbortSignal,
): Promise<void> {
  const root = Handle.root(dir);
  const chunks = source.chunks([...changedFiles(from, to)]);
  try {
    await new Restore(root, chunks, signal).folder(root, from, to);
  } finally {
    root.close();
    await chunks.return();
  }
}

/** The topmost paths that differ, as text. Undefined if one of them has a name that is not UTF-8. */
export function changedPaths(from: FolderNode, to: FolderNode): string[] | undefined {
  const differing = (a: FolderNode, b: FolderNode): Name[] => [
    ...[...a.entries.keys()].filter((name) => !b.entries.has(name)),
    ...[...changes(a, b)].flatMap(([name, before, node]) =>
      before?.kind === 'folder' && node.kind === 'folder' && before.mode === node.mode
        ? differing(before, node).map((inner) => `${name}/${inner}`)
        : name,
    ),
  ];
  const paths = differing(from, to);
  return paths.every((path) => isUtf8(bytesOf(path))) ? paths.map(textOf) : undefined;
}

function* changes(from: FolderNode, to: FolderNode): Generator<[Name, Node | undefined, Node]> {
  for (const [name, node] of to.entries) {
    const before = from.entries.get(name);
    if (!isSame(before, node)) yield [name, before, node];
  }
}

/** In the order in which they are written, so that their bytes can be fetched in a few large reads. */
function* changedFiles(from: FolderNode, to: FolderNode): Generator<FileNode> {
  for (const [, before, node] of changes(from, to)) {
    if (node.kind === 'file') yield node;
    else if (node.kind === 'folder') yield* changedFiles(before?.kind === 'folder' ? before : EMPTY, node);
  }
}

class Restore {
  readonly #chunks: AsyncGenerator<Buffer, void>;
  /** A worker that is root hands what it makes to the sandbox's user, who owns the top folder. */
  readonly #owner: [uid: number, gid: number] | undefined;
  readonly #pace: () => Promise<void> | undefined;

  constructor({ stats }: Handle, chunks: AsyncGenerator<Buffer, void>, signal: AbortSignal | undefined) {
    this.#chunks = chunks;
    this.#owner = process.getuid?.() === 0 && stats.uid !== 0n ? [Number(stats.uid), Number(stats.gid)] : undefined;
    this.#pace = pacer(signal);
  }

  async folder(handle: Handle, from: FolderNode, to: FolderNode): Promise<void> {
    handle.unlock(0o700);
    for (const name of from.entries.keys()) if (!to.entries.has(name)) remove(handle, name);
    for (const [name, before, node] of changes(from, to)) {
      const kept = before?.kind === 'folder' && node.kind === 'folder' ? before : undefined;
      // Even where the tree had nothing, there may be something that is not stored, such as a FIFO.
      if (!kept && from !== EMPTY) remove(handle, name);
      const path = handle.at(name);
      if (node.kind === 'file') await this.#file(path, node);
      else if (node.kind === 'link') symlinkSync(bytesOf(node.target), path);
      else if (!kept) mkdirSync(path, 0o700);
      if (this.#owner && node.kind !== 'file') lchownSync(path, ...this.#owner);
      if (node.kind === 'folder') await this.#inside(handle, name, kept ?? EMPTY, node);
      await this.#pace();
    }
  }

  async #inside(parent: Handle, name: Name, from: FolderNode, to: FolderNode): Promise<void> {
    const handle = parent.open(name);
    if (!handle.stats.isDirectory()) {
      handle.close();
      throw new PerdureError('conflict', `A running process replaced the folder "${textOf(name)}".`);
    }
    try {
      await this.folder(handle, from, to);
    } finally {
      handle.close(to.mode);
    }
  }

  async #file(path: Buffer, { chunks, mode, modifiedMs, size }: FileNode): Promise<void> {
    // "x" fails on anything that is there, a link included.
    const descriptor = openSync(path, 'wx', 0o600);
    try {
      let left = size;
      for (const _ of chunks) {
        const { value } = await this.#chunks.next();
        if (value) writeFileSync(descriptor, value.subarray(0, left));
        left = Math.max(0, left - (value?.length ?? 0));
      }
      if (this.#owner) fchownSync(descriptor, ...this.#owner);
      fchmodSync(descriptor, mode);
      // The half keeps rounding from landing in the millisecond before.
      const seconds = (modifiedMs + 0.5) / 1000;
      futimesSync(descriptor, seconds, seconds);
    } finally {
      closeSync(descriptor);
    }
  }
}

/** Node's own recursive removal goes by path, so it could be led out through a folder that has become a link. */
function remove(parent: Handle, name: Name): void {
  const path = parent.at(name);
  const stats = lstatSync(path, { throwIfNoEntry: false });
  if (!stats?.isDirectory()) {
    if (stats) unlinkSync(path);
    return;
  }
  const handle = parent.open(name);
  try {
    if (handle.stats.isDirectory()) {
      handle.unlock(0o700);
      for (const inner of readdirSync(handle.path, 'latin1')) remove(handle, inner);
    }
  } finally {
    handle.close();
  }
  rmdirSync(path);
}
