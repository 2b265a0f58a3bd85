import {
  appendFileSync,
  lstatSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  rmdirSync,
  rmSync,
  type Stats,
  writeFileSync,
} from 'node:fs';
import { join, posix } from 'node:path';
import type { LimitName, SandboxLimits } from '../backend.js';
import { BLOCK_BYTES, bytesOf } from '../disk.js';
import { MB } from '../limits.js';

const ROOT = '/workspace';
/** The longest file that is read, since its text is copied outside the engine's capped memory. */
const MAX_READ_BYTES = 64 * MB;
/** On Windows these would name another folder, a drive, a stream or a device. */
const WINDOWS_SPECIAL = /[\\:]|[. ]$|^(con|prn|aux|nul|com\d|lpt\d|conin\$|conout\$)\s*(\.|$)/i;

export const fileError = (code: string, problem: string): Error => Object.assign(new Error(problem), { code });

/**
 * A program's only way to files. It follows no link and opens only plain files. The checks cannot be raced, because the
 * program makes one call at a time and nothing else changes the workspace meanwhile.
 */
export class WorkspaceFiles {
  readonly #workspace: string;
  readonly #limits: SandboxLimits;
  readonly #stop: (limit: LimitName) => never;
  #usedBytes: number;

  constructor(job: { workspace: string; limits: SandboxLimits; usedBytes: number }, stop: (limit: LimitName) => never) {
    this.#workspace = job.workspace;
    this.#limits = job.limits;
    this.#usedBytes = job.usedBytes;
    this.#stop = stop;
  }

  read(path: string): string {
    const { host, stats } = this.#find(path);
    if (stats && stats.size > this.#limits.memoryMb * MB) this.#stop('memory');
    if (stats && stats.size > MAX_READ_BYTES) throw fileError('EFBIG', `${path} is too large to read here.`);
    return readFileSync(host, 'utf8');
  }

  write(path: string, text: string, append: boolean): void {
    const { host, stats } = this.#find(path);
    const size = Buffer.byteLength(text) + (append && stats ? stats.size : 0);
    const grownBytes = blocks(size) - (stats ? blocks(stats.size) : 0);
    this.#spend(grownBytes, () => (append ? appendFileSync : writeFileSync)(host, text));
  }

  list(path: string): string[] {
    return readdirSync(this.#find(path).host);
  }

  stat(path: string): { size: number; folder: boolean } | undefined {
    const { stats } = this.#find(path);
    return stats && { size: stats.size, folder: stats.isDirectory() };
  }

  /** Makes its parents too. */
  mkdir(path: string): void {
    const { host, stats } = this.#find(path);
    if (stats?.isDirectory()) return;
    this.mkdir(posix.resolve(ROOT, path, '..'));
    this.#spend(BLOCK_BYTES, () => mkdirSync(host));
  }

  /** Removes what it holds too. */
  remove(path: string): void {
    const { host, stats } = this.#find(path, true);
    if (host === this.#workspace) throw fileError('EACCES', 'The workspace itself cannot be removed.');
    if (!stats) return;
    if (stats.isDirectory()) for (const name of readdirSync(host)) this.remove(posix.join(path, name));
    this.#spend(-bytesOf(stats), () => (stats.isDirectory() ? rmdirSync(host) : rmSync(host)));
  }

  #spend(bytes: number, change: () => void): void {
    if (bytes > 0 && this.#usedBytes + bytes > this.#limits.diskMb * MB) this.#stop('disk');
    change();
    this.#usedBytes += bytes;
  }

  /** `stats` is absent if nothing is there. With `anyKind`, the last name may be a link or a pipe. */
  #find(path: string, anyKind = false): { host: string; stats?: Stats } {
    const [, top, ...names] = posix.resolve(ROOT, path).split('/');
    const odd = process.platform === 'win32' && names.some((name) => WINDOWS_SPECIAL.test(name));
    if (`/${top}` !== ROOT || odd || path.includes('\0')) throw fileError('EACCES', `${path} is outside ${ROOT}.`);
    let host = this.#workspace;
    let stats: Stats | undefined = lstatSync(host);
    for (const [index, name] of names.entries()) {
      host = join(host, name);
      stats = lstatSync(host, { throwIfNoEntry: false });
      if (stats && !stats.isFile() && !stats.isDirectory() && !(anyKind && index === names.length - 1))
        throw fileError(
          'EACCES',
          `${path} is or passes through a link or a special file, which cannot be opened here.`,
        );
    }
    return { host, stats };
  }
}

const blocks = (size: number): number => Math.max(1, Math.ceil(size / BLOCK_BYTES)) * BLOCK_BYTES;
