import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { lstatSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { PassThrough, Readable } from 'node:stream';
import { setTimeout } from 'node:timers/promises';
import { PerdureError } from '../../kernel/errors.js';
import { sandboxGone } from '../limits.js';
import { MOST_FILES } from '../workspace/quota.js';
import { restore } from '../workspace/restore.js';
import { bytesOf, CHUNK_BYTES, EMPTY, type FileNode, type FolderNode, MOUNT } from '../workspace/tree.js';
import type { Execution } from './api.js';
import { LIST, type Listing, parseListing } from './listing.js';

type Exec = (script: string, stdin?: Readable) => Promise<Execution>;

const WATCH_MS = 2000;
const MOST_LISTING_BYTES = 128 * 1024 * 1024;
// `find` follows no link, as `chmod -R` would one that it was given.
const REMOVE = `xargs -0 -r sh -c 'find "$@" -type d -exec chmod u+rwx {} \\; 2>/dev/null; rm -rf "$@"' sh`;

/**
 * Keeps a folder on the host and a Pod's workspace alike. Files go in as an archive. They come out as a list, and then
 * the bytes of those that changed, so that no archive from a sandbox is ever unpacked on the host.
 */
export class WorkspaceSync {
  readonly #exec: Exec;
  readonly #dir: string;
  readonly #mostBytes: number;
  /** The Pod's files when both sides were last alike, and at the latest look. */
  #mirrored: FolderNode = EMPTY;
  #seen: Listing | undefined;

  constructor(exec: Exec, dir: string, mostBytes: number) {
    this.#exec = exec;
    this.#dir = dir;
    this.#mostBytes = mostBytes;
  }

  /** Ends the Pod's processes, and resolves to the size of its files. */
  async look(): Promise<number> {
    this.#seen = undefined;
    this.#seen = parseListing(await this.#output(LIST), { bytes: this.#mostBytes, files: MOST_FILES });
    return this.#seen.bytes;
  }

  /** Resolves if a running command takes the workspace past `mostBytes`. Rejects once `signal` aborts. */
  async overflow(mostBytes: number, signal: AbortSignal): Promise<'disk'> {
    const allowedBytes = Math.max(mostBytes, this.#seen?.bytes ?? 0);
    for (;;) {
      await setTimeout(WATCH_MS, undefined, { signal });
      const sizes = `find ${MOUNT} -type f -exec stat -c %s {} + | { while read -r n; do : $((sum += n)); done; echo $sum; }`;
      if (Number(await this.#output(sizes).catch(() => 0)) > allowedBytes) return 'disk';
    }
  }

  async pull(): Promise<void> {
    if (!this.#seen) await this.look();
    const { root = EMPTY, paths } = this.#seen ?? {};
    await restore(this.#dir, this.#mirrored, root, {
      chunks: (files) => this.#download(files, (file) => paths?.get(file) ?? ''),
    });
    this.#mirrored = root;
  }

  async push(paths?: readonly string[]): Promise<void> {
    const named = paths?.map((path) => `./${path}`);
    if (named?.length === 0) return;
    if (named?.some((path) => path.split('/').includes('..')))
      throw new PerdureError('invalid_input', 'A path to push is not inside the workspace.');
    // A Pod that has run nothing is empty.
    const list = Buffer.from(named?.join('\0') ?? '');
    if (named) await this.#output(`cd ${MOUNT} && ${REMOVE}`, Readable.from([list]));
    else if (this.#seen || this.#mirrored !== EMPTY)
      await this.#output(`cd ${MOUNT} && find . -mindepth 1 -maxdepth 1 -print0 | ${REMOVE}`);
    const present = named?.filter((path) => lstatSync(join(this.#dir, path), { throwIfNoEntry: false }));
    await this.#upload(present?.map((path) => Buffer.from(path)) ?? topOf(this.#dir));
    await this.look();
    this.#mirrored = this.#seen?.root ?? EMPTY;
  }

  /** The archive has no entry for the top folder, which is not the sandbox's user's to change. */
  async #upload(paths: readonly Buffer[]): Promise<void> {
    if (paths.length === 0) return;
    const tar = spawn('tar', ['-c', '-f', '-', '-C', this.#dir, '--null', '-T', '-'], {
      // The last keeps macOS from adding files of its own.
      env: { PATH: process.env.PATH, COPYFILE_DISABLE: '1' },
      stdio: ['pipe', 'pipe', 'ignore'],
    });
    tar.stdin.on('error', () => {}).end(nulSeparated(paths));
    try {
      // Node throws away the unread output of a process that has exited.
      const archive = tar.stdout.pipe(new PassThrough());
      const [[status]] = await Promise.all([once(tar, 'close'), this.#output(`tar -x -p -f - -C ${MOUNT}`, archive)]);
      if (status !== 0) throw sandboxGone(`its files could not be packed (tar gave ${status})`);
    } finally {
      tar.kill();
    }
  }

  /** Nothing runs in the Pod, so the sizes in the list say where each file ends. */
  async *#download(files: readonly FileNode[], pathOf: (file: FileNode) => string): AsyncGenerator<Buffer, void> {
    const names = nulSeparated(files.map((file) => bytesOf(`./${pathOf(file)}`)));
    const execution = await this.#exec(`cd ${MOUNT} && xargs -0 cat`, Readable.from([names]));
    execution.stderr.resume();
    const parts: AsyncIterator<Buffer, undefined> = execution.stdout[Symbol.asyncIterator]();
    let spare: Buffer = Buffer.alloc(0);
    const take = async (bytes: number): Promise<Buffer> => {
      const taken = [spare];
      for (let have = spare.length; have < bytes; ) {
        const { value } = await parts.next();
        if (!value) throw sandboxGone('its files were cut short');
        have += value.length;
        taken.push(value);
      }
      const joined = taken.length > 1 ? Buffer.concat(taken) : spare;
      spare = joined.subarray(bytes);
      return joined.subarray(0, bytes);
    };
    try {
      for (const { size } of files)
        for (let left = size; left > 0; left -= CHUNK_BYTES) yield await take(Math.min(left, CHUNK_BYTES));
    } finally {
      execution.abandon();
    }
  }

  async #output(script: string, stdin?: Readable): Promise<Buffer> {
    const execution = await this.#exec(script, stdin);
    const collect = async (stream: Readable): Promise<Buffer> => {
      const parts: Buffer[] = [];
      let bytes = 0;
      for await (const part of stream) {
        bytes += part.length;
        if (bytes > MOST_LISTING_BYTES) execution.abandon();
        else parts.push(part);
      }
      return Buffer.concat(parts);
    };
    const [stdout, stderr, status] = await Promise.all([
      collect(execution.stdout),
      collect(execution.stderr),
      execution.ended,
    ]);
    if (status === 0) return stdout;
    throw sandboxGone(`its files could not be copied (${stderr.toString().trim().slice(0, 300)})`);
  }
}

function topOf(dir: string): Buffer[] {
  return readdirSync(dir, 'latin1').map((name) => bytesOf(`./${name}`));
}

function nulSeparated(paths: readonly Buffer[]): Buffer {
  return Buffer.concat(paths.flatMap((path) => [path, Buffer.of(0)]));
}
