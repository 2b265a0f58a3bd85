import { mkdir, readdir } from 'node:fs/promises';
import { isPerdureError, messageOf, PerdureError } from '../../kernel/errors.js';
import { isOutcome } from '../../kernel/journal.js';
import { parseEvent, readRows } from '../../kernel/pages.js';
import type { SessionRow } from '../../kernel/store.js';
import { workspaceIn } from '../../store/contents/contents.js';
import type { SqlStore } from '../../store/sql-store.js';
import type { FileEntry, TimedEntry } from './file-entry.js';
import { restore } from './restore.js';
import {
  EMPTY,
  type FolderNode,
  MOUNT,
  type Name,
  type Node,
  nameOf,
  nodeAt,
  resolve,
  textOf,
  walk,
  withNode,
} from './tree.js';
import { type ChunkSource, Workspaces } from './workspaces.js';

/** A session's workspace as it was at one event. Reading it takes no sandbox. */
export class SessionFiles {
  readonly #source: ChunkSource;
  readonly #root: FolderNode;

  private constructor(source: ChunkSource, root: FolderNode) {
    this.#source = source;
    this.#root = root;
  }

  /** @internal */
  static async at(store: SqlStore, session: SessionRow, seq = session.seq): Promise<SessionFiles> {
    if (!Number.isInteger(seq) || seq < 0 || seq > session.seq)
      throw new PerdureError('invalid_input', `Session "${session.id}" has events 1 to ${session.seq}, not ${seq}.`);
    let id: string | undefined;
    for await (const rows of readRows(store, { ...session, seq }, 0)) {
      for (const { type, data } of rows.filter((row) => row.data.includes('"memo"')).map(parseEvent))
        if (isOutcome(type, data)) id = workspaceIn(data) ?? id;
    }
    const workspaces = new Workspaces(store.database, session);
    return new SessionFiles(workspaces, (await workspaces.load(id)).root);
  }

  /** @internal For a tree whose bytes come from elsewhere, such as a server. */
  static of(source: ChunkSource, root: FolderNode): SessionFiles {
    return new SessionFiles(source, root);
  }

  /** Everything under a folder, or one file. */
  list(path = ''): FileEntry[] {
    return this.#nodesAt(path).map(({ path, node }) => entryOf(path, node));
  }

  /** @internal As `list`, with all that a faithful copy needs. */
  listTimed(path = ''): TimedEntry[] {
    return this.#nodesAt(path).map(({ path, node }) => ({
      ...entryOf(path, node),
      modifiedMs: node.kind === 'file' ? node.modifiedMs : undefined,
    }));
  }

  /** @internal */
  isFolder(path: string): boolean {
    return this.#find(path).node.kind === 'folder';
  }

  read(path: string): AsyncGenerator<Buffer, void> {
    const { node } = this.#find(path);
    if (node.kind === 'file') return this.#source.chunks([node]);
    throw new PerdureError('invalid_input', `${JSON.stringify(path)} is a folder, not a file.`);
  }

  /**
   * Copies a folder's contents, or one file, into a new or empty folder. Whatever opens the copy would follow its links,
   * so those that lead to nothing inside it are left out, and returned.
   */
  async copy(dir: string, path = ''): Promise<{ copied: number; skipped: FileEntry[] }> {
    const { found, node } = this.#find(path);
    const whole = node.kind === 'folder' ? node : withNode(EMPTY, found.slice(-1), node);
    const all = [...walk(whole)];
    const strays = all.filter(({ path, node }) => node.kind === 'link' && !leadsInside(whole, path));
    const kept = strays.reduce((tree, { path }) => withNode(tree, path, undefined), whole);
    try {
      await mkdir(dir, { recursive: true });
      if ((await readdir(dir)).length > 0)
        throw new PerdureError('conflict', `${dir} is not empty, so nothing was copied. Name a new folder.`);
      await restore(dir, EMPTY, kept, this.#source).catch(async (error) => {
        // A part of a copy could be taken for the whole, and would keep the next try out of the folder.
        await restore(dir, kept, EMPTY, this.#source).catch(() => {});
        throw error;
      });
    } catch (error) {
      throw isPerdureError(error)
        ? error
        : new PerdureError('invalid_input', `Cannot write ${dir}: ${messageOf(error)}`);
    }
    return { copied: all.length - strays.length, skipped: strays.map(({ path, node }) => entryOf(path, node)) };
  }

  #nodesAt(path: string): { path: Name[]; node: Node }[] {
    const { found, node } = this.#find(path);
    return node.kind === 'folder' ? [...walk(node, found)] : [{ path: found, node }];
  }

  #find(path: string): { found: Name[]; node: Node } {
    const found = resolve(this.#root, nameOf(path), MOUNT);
    const node = nodeAt(this.#root, found);
    if (node) return { found, node };
    throw new PerdureError('not_found', `The workspace has no ${JSON.stringify(path)}.`);
  }
}

function leadsInside(root: FolderNode, link: readonly Name[]): boolean {
  try {
    return nodeAt(root, resolve(root, link.join('/'))) !== undefined;
  } catch {
    return false;
  }
}

function entryOf(names: readonly Name[], node: Node): FileEntry {
  const path = textOf(names.join('/'));
  if (node.kind === 'link') return { path, kind: 'link', target: textOf(node.target) };
  return { path, kind: node.kind, mode: node.mode, size: node.kind === 'file' ? node.size : undefined };
}
