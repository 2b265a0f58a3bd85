import { randomUUID } from 'node:crypto';
import { constants, type Dirent } from 'node:fs';
import { access, chmod, lstat, mkdir, open, readdir, realpath, rename, rm, stat, writeFile } from 'node:fs/promises';
import { basename, dirname, isAbsolute, join, relative, resolve, sep } from 'node:path';
import { PerdureError } from '../../kernel/errors.js';

/** A place inside the root. */
export interface Place {
  /** Holds no link, and need not exist. */
  real: string;
  /** As the model sees it: from the root, with forward slashes. */
  shown: string;
}

/** A folder, and the only way to the files in it: every path is judged by where it leads once links are followed. */
export class FileRoot {
  readonly #root: string;
  readonly #hidden: boolean;
  readonly #maxBytes: number;

  /** `root` must hold no link. */
  constructor(root: string, { hidden, maxBytes }: { hidden: boolean; maxBytes: number }) {
    this.#root = root;
    this.#hidden = hidden;
    this.#maxBytes = maxBytes;
  }

  async locate(path: string): Promise<Place> {
    const asked = resolve(this.#root, path);
    // The spelling is judged first, so that nothing outside is even looked at.
    const real = !path.includes('\0') && this.#holds(asked) ? await realPathOf(asked) : undefined;
    if (real && this.#holds(real)) return { real, shown: relative(this.#root, asked).replaceAll(sep, '/') || '.' };
    // One message for every case, or it would tell what exists outside.
    throw new PerdureError(
      'forbidden',
      `${JSON.stringify(path)} cannot be reached: it is outside the folder, hidden, or a broken link.`,
    );
  }

  async read({ real, shown }: Place): Promise<Buffer> {
    // Without O_NONBLOCK, opening a named pipe would wait for ever.
    const file = await open(real, constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK);
    try {
      const stats = await file.stat();
      if (!stats.isFile()) throw new Error(`${shown} is ${stats.isDirectory() ? 'a folder' : 'not a plain file'}.`);
      this.#checkSize(shown, stats.size);
      return await file.readFile();
    } finally {
      await file.close();
    }
  }

  /** Replaces the file in one move, so that a crash leaves the old text or the new, and a hard link's twin is untouched. */
  async write({ real, shown }: Place, text: string): Promise<void> {
    this.#checkSize(shown, Buffer.byteLength(text));
    const before = await stat(real).catch(() => undefined);
    if (before && !before.isFile()) throw new Error(`${shown} is not a plain file.`);
    await mkdir(dirname(real), { recursive: true });
    const draft = join(dirname(real), `.perdure-${randomUUID()}`);
    try {
      await writeFile(draft, text, { flag: 'wx', flush: true, mode: before?.mode });
      if (before) await chmod(draft, before.mode & 0o777);
      await rename(draft, real);
    } finally {
      await rm(draft, { force: true });
    }
  }

  /** What can be reached under a folder, by name. A link to a folder is given but not entered, so there are no loops. */
  async *walk(folder: Place, deep: boolean): AsyncGenerator<Place & { isFolder: boolean; bytes: number }> {
    const entries = await readdir(folder.real, { withFileTypes: true });
    for (const entry of entries.sort(byName)) {
      const place = await this.locate(join(folder.shown, entry.name)).catch(() => undefined);
      const stats = place && (await stat(place.real).catch(() => undefined));
      if (!place || !stats) continue;
      yield { ...place, isFolder: stats.isDirectory(), bytes: stats.size };
      if (deep && entry.isDirectory() && (await canList(place.real))) yield* this.walk(place, true);
    }
  }

  #holds(path: string): boolean {
    const inside = relative(this.#root, path);
    const barred = (name: string): boolean => name === '..' || (!this.#hidden && name.startsWith('.'));
    return !isAbsolute(inside) && !inside.split(sep).some(barred);
  }

  #checkSize(shown: string, bytes: number): void {
    if (bytes <= this.#maxBytes) return;
    throw new PerdureError('limit_exceeded', `${shown} is ${bytes} bytes, and "maxBytes" is ${this.#maxBytes}.`);
  }
}

/** Follows the links in as much of a path as exists. It is undefined if one of them dangles or loops. */
async function realPathOf(path: string): Promise<string | undefined> {
  const real = await realpath(path).catch(() => undefined);
  if (real) return real;
  const exists = await lstat(path).catch(() => undefined);
  const parent = exists || dirname(path) === path ? undefined : await realPathOf(dirname(path));
  return parent && join(parent, basename(path));
}

function canList(folder: string): Promise<boolean> {
  return access(folder, constants.R_OK).then(
    () => true,
    () => false,
  );
}

function byName(a: Dirent, b: Dirent): number {
  return a.name < b.name ? -1 : 1;
}
