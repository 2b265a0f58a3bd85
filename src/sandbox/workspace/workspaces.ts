import { type Content, contentOf, readContents, saveContents } from '../../store/contents/contents.js';
import type { Database } from '../../store/database.js';
import { decode, encode } from './manifest.js';
import { CHUNK_BYTES, EMPTY, type FileNode, type FolderNode, isSame, walk } from './tree.js';

// What one transaction or query moves, so that a large workspace neither fills memory nor holds up commits.
const BATCH_BYTES = 4 * 1024 * 1024;
const BATCH_PIECES = 2000;

/** One stored version of a workspace. */
export interface Revision {
  /** Undefined for a session that has had no workspace. */
  id: string | undefined;
  root: FolderNode;
  /** Its pieces. They are pinned already, so a later version need not offer them to the store. */
  hashes: ReadonlySet<string>;
}

export const NO_REVISION: Revision = { id: undefined, root: EMPTY, hashes: new Set() };

/** Where the bytes of a tree's files come from. */
export interface ChunkSource {
  /** The chunks of all these files, in order. */
  chunks(files: readonly FileNode[]): AsyncGenerator<Buffer, void>;
}

/** A session's way to its tenant's stored workspaces. */
export class Workspaces implements ChunkSource {
  readonly #database: Database;
  readonly #session: { tenant: string; uid: string };

  constructor(database: Database, session: { tenant: string; uid: string }) {
    this.#database = database;
    this.#session = session;
  }

  async load(id: string | undefined): Promise<Revision> {
    if (id === undefined) return NO_REVISION;
    const hashes = new Set<string>();
    const root = await decode(id, (wanted) => {
      for (const hash of wanted) hashes.add(hash);
      return this.#read(wanted);
    });
    return { id, root, hashes: withChunks(hashes, root) };
  }

  async *chunks(files: readonly FileNode[]): AsyncGenerator<Buffer, void> {
    for (const batch of batchesOf(files)) {
      const contents = await this.#read(batch);
      for (const hash of batch) yield contents.get(hash)?.data ?? Buffer.alloc(0);
    }
  }

  /** Starts the version that follows `base`. */
  draft(base: Revision): Draft {
    return new Draft(base, (contents, top) => saveContents(this.#database, this.#session, contents, top));
  }

  #read(hashes: string[]): Promise<Map<string, Content>> {
    return readContents(this.#database, this.#session.tenant, hashes);
  }
}

type Save = (contents: readonly Content[], top: string) => Promise<void>;

/** A version in the making. Nothing names it until its id is committed with a result. */
export class Draft {
  readonly #base: Revision;
  readonly #save: Save;
  readonly #offered = new Set<string>();
  #batch: Content[] = [];
  #batchBytes = 0;

  constructor(base: Revision, save: Save) {
    this.#base = base;
    this.#save = save;
  }

  /** Stores a file's bytes, however they are divided. */
  async addFile(
    source: Iterable<Buffer> | AsyncIterable<Buffer>,
    { mode, modifiedMs }: Pick<FileNode, 'mode' | 'modifiedMs'>,
  ): Promise<FileNode> {
    const chunks: string[] = [];
    let size = 0;
    for await (const data of inChunks(source)) {
      const content = contentOf(data);
      chunks.push(content.hash);
      size += data.length;
      await this.#add(content);
    }
    return { kind: 'file', mode: mode & 0o777, size, modifiedMs: Math.max(0, Math.floor(modifiedMs)), chunks };
  }

  /** Every file in `root` must be the base's, or from `addFile`. */
  async finish(root: FolderNode): Promise<Revision> {
    if (this.#base.id !== undefined && isSame(this.#base.root, root)) return this.#base;
    const manifests: Content[] = [];
    const id = encode(root, (content) => manifests.push(content));
    for (const manifest of manifests) await this.#add(manifest);
    await this.#save(this.#batch, id);
    return { id, root, hashes: withChunks(new Set(manifests.map(({ hash }) => hash)), root) };
  }

  async #add(content: Content): Promise<void> {
    if (this.#base.hashes.has(content.hash) || this.#offered.has(content.hash)) return;
    this.#offered.add(content.hash);
    this.#batch.push(content);
    this.#batchBytes += content.data.length;
    if (this.#batchBytes < BATCH_BYTES && this.#batch.length < BATCH_PIECES) return;
    // No manifest leads to these yet, so a list of them is pinned, or a sweep could free them in the meantime.
    const batch = this.#batch;
    const list = contentOf(
      Buffer.from('batch'),
      batch.map(({ hash }) => hash),
    );
    this.#batch = [];
    this.#batchBytes = 0;
    await this.#save([...batch, list], list.hash);
  }
}

function withChunks(hashes: Set<string>, root: FolderNode): Set<string> {
  for (const { node } of walk(root)) if (node.kind === 'file') for (const hash of node.chunks) hashes.add(hash);
  return hashes;
}

function* batchesOf(files: readonly FileNode[]): Generator<string[]> {
  let batch: string[] = [];
  let bytes = 0;
  for (const { chunks, size } of files) {
    for (const hash of chunks) {
      bytes += Math.min(size, CHUNK_BYTES);
      if (batch.push(hash) < BATCH_PIECES && bytes < BATCH_BYTES) continue;
      yield batch;
      batch = [];
      bytes = 0;
    }
  }
  if (batch.length > 0) yield batch;
}

/** The same bytes, in pieces of `CHUNK_BYTES`. */
export async function* inChunks(source: Iterable<Buffer> | AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  let parts: Buffer[] = [];
  let bytes = 0;
  for await (const part of source) {
    parts.push(part);
    for (bytes += part.length; bytes >= CHUNK_BYTES; bytes -= CHUNK_BYTES) {
      const joined = parts.length === 1 && parts[0] ? parts[0] : Buffer.concat(parts);
      yield joined.subarray(0, CHUNK_BYTES);
      parts = bytes > CHUNK_BYTES ? [joined.subarray(CHUNK_BYTES)] : [];
    }
  }
  if (bytes > 0) yield Buffer.concat(parts);
}
