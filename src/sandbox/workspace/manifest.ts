import { hash } from 'node:crypto';
import { z } from 'zod';
import { PerdureError } from '../../kernel/errors.js';
import { type Content, contentOf } from '../../store/contents/contents.js';
import { MOST_FILES, Quota } from './quota.js';
import { CHUNK_BYTES, EMPTY, type FolderNode, isName, type Name, type Node } from './tree.js';

// A folder with more is split by the hashes of its names, so that one change never rewrites a long list.
const MOST_ENTRIES = 48;
const HASH_DIGITS = 64;

const name = z.string().refine(isName);
const mode = z.int().min(0).max(0o777);
const entry = z.union([
  z.tuple([z.literal('file'), name, mode, z.int().nonnegative(), z.int().nonnegative()]),
  z.tuple([z.literal('folder'), name, mode]),
  z.tuple([z.literal('link'), name, z.string().regex(/^[^\0\u0100-\uffff]{1,4095}$/)]),
]);
/** Entries take the manifest's refs in order: a file one for each chunk, a folder one. A `split` refers to its parts. */
const manifest = z.union([z.literal('split'), z.array(entry)]);
type Entry = z.infer<typeof entry>;

/** Turns a tree into manifests, which go to `emit` from the leaves up, and returns the hash of the top one. */
export function encode(folder: FolderNode, emit: (content: Content) => void): string {
  const store = (value: z.infer<typeof manifest>, refs: string[]): string => {
    const content = contentOf(Buffer.from(JSON.stringify(value)), refs);
    emit(content);
    return content.hash;
  };
  const part = (nodes: [Name, Node][], digit: number): string => {
    if (nodes.length <= MOST_ENTRIES) {
      const refs = nodes.flatMap(([, node]) =>
        node.kind === 'file' ? node.chunks : node.kind === 'folder' ? encode(node, emit) : [],
      );
      return store(nodes.map(entryOf), refs);
    }
    const parts: [Name, Node][][] = Array.from({ length: 16 }, () => []);
    for (const each of nodes) parts[Number.parseInt(hash('sha256', each[0]).charAt(digit), 16)]?.push(each);
    return store(
      'split',
      parts.filter(({ length }) => length > 0).map((each) => part(each, digit + 1)),
    );
  };
  return part(
    [...folder.entries].sort(([a], [b]) => (a < b ? -1 : 1)),
    0,
  );
}

function entryOf([name, node]: [Name, Node]): Entry {
  if (node.kind === 'file') return ['file', name, node.mode, node.size, node.modifiedMs];
  return node.kind === 'folder' ? ['folder', name, node.mode] : ['link', name, node.target];
}

/** A manifest that has yet to be read into its folder. */
type Unread = { hash: string; into: Map<Name, Node>; depth: number; splits: number };

/** Reads a tree, a level at a time. Manifests can come from an import, so nothing in them is taken on trust. */
export async function decode(
  top: string,
  read: (hashes: string[]) => Promise<Map<string, Content>>,
): Promise<FolderNode> {
  const entries = new Map<Name, Node>();
  const quota = new Quota({ bytes: Number.POSITIVE_INFINITY, files: 2 * MOST_FILES });
  for (const queue: Unread[] = [{ hash: top, into: entries, depth: 1, splits: 0 }]; queue.length > 0; ) {
    const page = queue.splice(-500);
    const contents = await read(page.map(({ hash }) => hash));
    for (const unread of page) {
      const { into, depth, splits } = unread;
      const { refs, value } = parse(unread.hash, contents);
      if (value === 'split') {
        if (splits >= HASH_DIGITS || refs.length > 16) throw malformed(unread.hash);
        quota.add(depth, 0);
        queue.push(...refs.map((hash) => ({ hash, into, depth, splits: splits + 1 })));
        continue;
      }
      for (const each of value) {
        quota.add(depth, 0);
        into.set(
          each[1],
          nodeOf(each, refs, (hash, inner) => queue.push({ hash, into: inner, depth: depth + 1, splits: 0 })),
        );
      }
    }
  }
  return { ...EMPTY, entries };
}

function parse(hash: string, contents: Map<string, Content>): { refs: string[]; value: z.infer<typeof manifest> } {
  const { refs = [], data = '' } = contents.get(hash) ?? {};
  try {
    return { refs: [...refs], value: manifest.parse(JSON.parse(String(data))) };
  } catch {
    throw malformed(hash);
  }
}

function nodeOf(entry: Entry, refs: string[], later: (hash: string, into: Map<Name, Node>) => void): Node {
  if (entry[0] === 'link') return { kind: 'link', target: entry[2] };
  if (entry[0] === 'file') {
    const [, , mode, size, modifiedMs] = entry;
    return { kind: 'file', mode, size, modifiedMs, chunks: refs.splice(0, Math.ceil(size / CHUNK_BYTES)) };
  }
  const entries = new Map<Name, Node>();
  later(refs.shift() ?? '', entries);
  return { kind: 'folder', mode: entry[2], entries };
}

function malformed(hash: string): PerdureError {
  return new PerdureError(
    'store_corrupt',
    `A workspace's list of files (${hash}) is malformed, so it was not used. Fork from an earlier point.`,
  );
}
