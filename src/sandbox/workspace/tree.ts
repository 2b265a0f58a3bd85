import { PerdureError } from '../../kernel/errors.js';

/** Names and link targets are bytes, which need not be UTF-8. They are held as strings of one character to a byte. */
export type Name = string;

export interface FileNode {
  kind: 'file';
  mode: number;
  size: number;
  /** Kept, since build tools decide by it what is stale. */
  modifiedMs: number;
  /** The hashes of its bytes, in pieces of `CHUNK_BYTES`. */
  chunks: readonly string[];
}

export interface FolderNode {
  kind: 'folder';
  mode: number;
  entries: ReadonlyMap<Name, Node>;
}

/** A workspace in memory, without the files' bytes. Nodes never change, so versions share them. */
export type Node = FileNode | FolderNode | { kind: 'link'; target: Name };

export const CHUNK_BYTES = 1024 * 1024;
export const MAX_DEPTH = 128;
export const EMPTY: FolderNode = { kind: 'folder', mode: 0o755, entries: new Map() };
/** Where a sandbox sees its workspace. */
export const MOUNT = '/workspace';
const MAX_LINKS = 40;

export function nameOf(text: string): Name {
  return Buffer.from(text).toString('latin1');
}

export function bytesOf(name: Name): Buffer {
  return Buffer.from(name, 'latin1');
}

/** For people to read: bytes that are not UTF-8 become U+FFFD. */
export function textOf(name: Name): string {
  return bytesOf(name).toString();
}

export function isName(name: Name): boolean {
  return name !== '.' && name !== '..' && /^[^/\0\u0100-\uffff]{1,255}$/.test(name);
}

/** Every node under `folder`, in order of name, and each folder before what it holds. */
export function* walk(folder: FolderNode, above: readonly Name[] = []): Generator<{ path: Name[]; node: Node }> {
  for (const [name, node] of [...folder.entries].sort(([a], [b]) => (a < b ? -1 : 1))) {
    const path = [...above, name];
    yield { path, node };
    if (node.kind === 'folder') yield* walk(node, path);
  }
}

export function nodeAt(root: FolderNode, path: readonly Name[]): Node | undefined {
  let node: Node | undefined = root;
  for (const name of path) node = node?.kind === 'folder' ? node.entries.get(name) : undefined;
  return node;
}

/** A new version with `node` at `path`, and the folders on the way to it. Without a node, that path is removed. */
export function withNode(folder: FolderNode, [name, ...rest]: readonly Name[], node: Node | undefined): FolderNode {
  if (name === undefined) return node?.kind === 'folder' ? node : folder;
  const entries = new Map(folder.entries);
  const inner = entries.get(name);
  const next = rest.length === 0 ? node : withNode(inner?.kind === 'folder' ? inner : EMPTY, rest, node);
  if (next) entries.set(name, next);
  else entries.delete(name);
  return { ...folder, entries };
}

export function isSame(a: Node | undefined, b: Node): boolean {
  if (a === b) return true;
  if (a?.kind === 'link' && b.kind === 'link') return a.target === b.target;
  if (a?.kind === 'file' && b.kind === 'file')
    return a.mode === b.mode && a.modifiedMs === b.modifiedMs && a.chunks.join() === b.chunks.join();
  if (a?.kind !== 'folder' || b.kind !== 'folder' || a.mode !== b.mode || a.entries.size !== b.entries.size)
    return false;
  return [...b.entries].every(([name, node]) => isSame(a.entries.get(name), node));
}

/**
 * Follows a path, and the links in it, in the tree alone: no disk is asked, so nothing outside can be reached. Its
 * end need not exist. An absolute path counts only if it lies under `mount`.
 */
export function resolve(root: FolderNode, given: Name, mount?: string): Name[] {
  const refuse = (problem: string): PerdureError =>
    new PerdureError('invalid_input', `The path ${JSON.stringify(textOf(given))} ${problem}.`);
  const path: Name[] = [];
  const stepsOf = (text: Name): Name[] => {
    if (!text.startsWith('/')) return text.split('/');
    if (mount === undefined || !`${text}/`.startsWith(`${mount}/`)) throw refuse('leads outside the workspace');
    path.length = 0;
    return text.slice(mount.length).split('/');
  };
  const steps = stepsOf(given);
  for (let links = 0, name = steps.shift(); name !== undefined; name = steps.shift()) {
    if (name === '' || name === '.') continue;
    const here = nodeAt(root, path);
    if (here?.kind === 'file') throw refuse('goes through a file');
    if (name === '..') {
      if (!here) throw refuse('goes through a folder that does not exist');
      if (path.pop() === undefined) throw refuse('leads outside the workspace');
      continue;
    }
    if (!isName(name) || path.length >= MAX_DEPTH) throw refuse('is too long, or holds a NUL');
    const node = here?.kind === 'folder' ? here.entries.get(name) : undefined;
    if (node?.kind !== 'link') path.push(name);
    else if (++links > MAX_LINKS) throw refuse('goes round a loop of links');
    else steps.unshift(...stepsOf(node.target));
  }
  return path;
}
