import { PerdureError } from '../../kernel/errors.js';
import { type FolderNode, MAX_DEPTH, walk } from './tree.js';

export interface WorkspaceLimits {
  bytes: number;
  /** Folders and links count too. */
  files: number;
}

/** No workspace may be given more, so that no stored one, however it came, takes a reader's memory. */
export const MOST_FILES = 1_000_000;

/** Counts a workspace as it is read, so that one past a limit is refused before the rest is touched. */
export class Quota {
  readonly #limits: WorkspaceLimits;
  #bytes = 0;
  #files = 0;

  constructor(limits: WorkspaceLimits) {
    this.#limits = limits;
  }

  add(depth: number, bytes: number): void {
    const { bytes: maxBytes, files: maxFiles } = this.#limits;
    this.#bytes += bytes;
    this.#files += 1;
    if (this.#bytes > maxBytes) throw exceeded(`disk limit of ${maxBytes / 2 ** 20} MB`);
    if (this.#files > maxFiles) throw exceeded(`limit of ${maxFiles} files`);
    if (depth > MAX_DEPTH) throw exceeded(`limit of ${MAX_DEPTH} levels of folders`);
  }

  addAll(root: FolderNode): void {
    for (const { path, node } of walk(root)) this.add(path.length, node.kind === 'file' ? node.size : 0);
  }
}

function exceeded(limit: string): PerdureError {
  return new PerdureError('limit_exceeded', `The workspace would pass its ${limit}.`);
}
