import { type BigIntStats, closeSync, lstatSync, openSync, readdirSync, readlinkSync, readSync } from 'node:fs';
import { Handle, hasCode, pacer } from './handle.js';
import { Quota, type WorkspaceLimits } from './quota.js';
import { CHUNK_BYTES, EMPTY, type FileNode, type FolderNode, isSame, type Name, type Node } from './tree.js';
import type { Draft } from './workspaces.js';

/** What each file looked like when it was read. While it looks the same, it is not read again. */
export type Stamps = WeakMap<Node, string>;

export interface ScanOptions {
  limits: WorkspaceLimits;
  /** The tree that the folder held before, with its stamps. */
  previous?: { root: FolderNode; stamps: Stamps };
  /** Leaves out an entry, and all under it. */
  skip?(path: readonly Name[]): boolean;
  /** The folder is a person's and not a sandbox's, so no permission in it is touched. */
  foreign?: boolean;
  signal?: AbortSignal;
}

/** Reads a folder on the host into a draft. Links are stored and never followed; devices, sockets and FIFOs are left out. */
export async function scan(dir: string, draft: Draft, options: ScanOptions): Promise<FolderNode> {
  const root = Handle.root(dir);
  try {
    return { ...(await new Scan(draft, options).folder(root, [], options.previous?.root)), mode: EMPTY.mode };
  } finally {
    // Or the next command could not start in it.
    root.close(options.foreign ? undefined : root.mode | 0o700);
  }
}

class Scan {
  readonly #draft: Draft;
  readonly #options: ScanOptions;
  readonly #quota: Quota;
  readonly #pace: () => Promise<void> | undefined;

  constructor(draft: Draft, options: ScanOptions) {
    this.#draft = draft;
    this.#options = options;
    this.#quota = new Quota(options.limits);
    this.#pace = pacer(options.signal);
  }

  async folder(handle: Handle, above: readonly Name[], previous: Node | undefined): Promise<FolderNode> {
    if (!this.#options.foreign) handle.unlock(0o500);
    const entries = new Map<Name, Node>();
    for (const name of readdirSync(handle.path, 'latin1')) {
      const path = [...above, name];
      if (this.#options.skip?.(path)) continue;
      const before = previous?.kind === 'folder' ? previous.entries.get(name) : undefined;
      const node = await this.#entry(handle, name, path, before).catch((error) => {
        // A process that is still running has just removed or replaced it.
        if (!hasCode(error, 'ENOENT', 'EINVAL')) throw error;
      });
      if (node) entries.set(name, node);
      await this.#pace();
    }
    return { kind: 'folder', mode: handle.mode, entries };
  }

  async #entry(parent: Handle, name: Name, path: Name[], before: Node | undefined): Promise<Node | undefined> {
    const stats = lstatSync(parent.at(name), { bigint: true });
    if (stats.isSymbolicLink()) {
      this.#quota.add(path.length, 0);
      return { kind: 'link', target: readlinkSync(parent.at(name), 'latin1') };
    }
    if (before?.kind === 'file' && this.#options.previous?.stamps.get(before) === stampOf(stats)) {
      this.#quota.add(path.length, before.size);
      return before;
    }
    const handle = parent.open(name);
    try {
      this.#quota.add(path.length, handle.stats.isFile() ? Number(handle.stats.size) : 0);
      if (handle.stats.isDirectory()) return await this.folder(handle, path, before);
      return handle.stats.isFile() ? await this.#file(handle, before) : undefined;
    } finally {
      handle.close();
    }
  }

  async #file(handle: Handle, before: Node | undefined): Promise<FileNode> {
    const { stats, mode } = handle;
    const settled = isSettled(stats);
    if (!this.#options.foreign) handle.unlock(0o400);
    const read = await this.#draft.addFile(this.#bytes(handle), { mode, modifiedMs: Number(stats.mtimeMs) });
    // The draft keeps its base if nothing has changed, so the stamp must be on the base's own node.
    const node = before?.kind === 'file' && isSame(before, read) ? before : read;
    if (settled) this.#options.previous?.stamps.set(node, stampOf(stats));
    return node;
  }

  /** No more than the size that was counted, however the file grows. */
  async *#bytes({ path, stats }: Handle): AsyncGenerator<Buffer> {
    const descriptor = openSync(path, 'r');
    try {
      for (let left = Number(stats.size); left > 0; ) {
        const buffer = Buffer.allocUnsafe(Math.min(left, CHUNK_BYTES));
        const count = readSync(descriptor, buffer);
        if (count === 0) return;
        left -= count;
        yield buffer.subarray(0, count);
        await this.#pace();
      }
    } finally {
      closeSync(descriptor);
    }
  }
}

/** Code can set a file's `mtime`, but not its `ctime`. */
function stampOf({ dev, ino, size, ctimeNs }: BigIntStats): string {
  return `${dev}.${ino}.${size}.${ctimeNs}`;
}

/** A second write within one tick of the file system's clock would leave the same stamp. Some tick in whole seconds. */
function isSettled({ ctimeNs, ctimeMs }: BigIntStats): boolean {
  return Date.now() - Number(ctimeMs) > (ctimeNs % 1_000_000_000n === 0n ? 2000 : 25);
}
