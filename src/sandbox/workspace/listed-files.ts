import { PerdureError } from '../../kernel/errors.js';
import type { TimedEntry } from './file-entry.js';
import { SessionFiles } from './session-files.js';
import { CHUNK_BYTES, EMPTY, type FileNode, isName, type Name, type Node, nameOf } from './tree.js';
import { inChunks } from './workspaces.js';

const NOT_UTF8 = '\ufffd';

/** A workspace that is known only by its listing, in which each folder comes before what it holds. `read` fetches a file. */
export function listedFiles(
  entries: readonly TimedEntry[],
  read: (path: string) => AsyncIterable<Uint8Array>,
): SessionFiles {
  const top = new Map<Name, Node>();
  const folders = new Map([['', top]]);
  for (const { path, kind, mode = 0o644, size = 0, modifiedMs = 0, target = '' } of entries) {
    const cut = path.lastIndexOf('/');
    const name = nameOf(path.slice(cut + 1));
    const folder = folders.get(path.slice(0, Math.max(cut, 0)));
    // Names that are not UTF-8 may look alike in a listing.
    if (folder?.has(name) && path.includes(NOT_UTF8)) continue;
    // The listing comes from another machine, and these names may be written to this one's disk.
    if (!folder || !isName(name) || folder.has(name))
      throw new PerdureError(
        'invalid_input',
        `The workspace's listing has a path that cannot be used: ${JSON.stringify(path)}.`,
      );
    if (kind === 'link') folder.set(name, { kind, target: nameOf(target) });
    else if (kind === 'file') {
      // In place of its hash, each chunk is named by the path that it is fetched from.
      const chunks = Array<string>(Math.ceil(size / CHUNK_BYTES)).fill(path);
      folder.set(name, { kind, mode: mode & 0o777, size, modifiedMs, chunks });
    } else {
      const inner = new Map<Name, Node>();
      folders.set(path, inner);
      folder.set(name, { kind, mode: mode & 0o777, entries: inner });
    }
  }

  async function* bytesOf({ chunks: [path], size }: FileNode): AsyncGenerator<Buffer> {
    if (path?.includes(NOT_UTF8))
      throw new PerdureError(
        'invalid_input',
        `The name of ${JSON.stringify(path)} is not UTF-8, so it cannot be fetched from a server. Use --db.`,
      );
    let bytes = 0;
    for await (const piece of path === undefined ? [] : read(path)) {
      bytes += piece.length;
      if (bytes <= size) yield Buffer.from(piece);
    }
    if (bytes !== size) throw new PerdureError('invalid_input', `${path} has ${size} bytes, but ${bytes} arrived.`);
  }

  async function* chunks(files: readonly FileNode[]): AsyncGenerator<Buffer, void> {
    for (const file of files) yield* inChunks(bytesOf(file));
  }

  return SessionFiles.of({ chunks }, { ...EMPTY, entries: top });
}
