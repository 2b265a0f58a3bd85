import {
  type BigIntStats,
  chmodSync,
  closeSync,
  constants,
  fstatSync,
  lstatSync,
  openSync,
  realpathSync,
} from 'node:fs';
import { setImmediate } from 'node:timers/promises';
import { PerdureError } from '../../kernel/errors.js';
import { bytesOf, type Name, textOf } from './tree.js';

// Linux's flag for a descriptor that only names a file: nothing is opened, so a device or a FIFO is not disturbed.
const O_PATH = 0o10000000;
const SLICE_MS = 8;

/**
 * A file or folder on the host, reached without following a link. On Linux it is held by a descriptor, so a process
 * that is still running in the sandbox cannot swap it for a link between the check and the use. Elsewhere no back end
 * leaves processes running.
 */
export class Handle {
  readonly stats: BigIntStats;
  readonly path: Buffer;
  readonly #descriptor: number | undefined;
  #unlocked = false;

  private constructor(path: Buffer) {
    const descriptor = process.platform === 'linux' ? openSync(path, O_PATH | constants.O_NOFOLLOW) : undefined;
    this.#descriptor = descriptor;
    this.stats = descriptor === undefined ? lstatSync(path, { bigint: true }) : fstatSync(descriptor, { bigint: true });
    this.path = descriptor === undefined ? path : Buffer.from(`/proc/self/fd/${descriptor}`);
  }

  /** `path` is the host's own choice, so links on the way to it are followed. */
  static root(path: string): Handle {
    return new Handle(realpathSync(path, 'buffer'));
  }

  get mode(): number {
    return Number(this.stats.mode) & 0o777;
  }

  /** The path of an entry, for calls that do not follow a link at its end. */
  at(name: Name): Buffer {
    if (process.platform === 'win32' && /[\\:]|[. ]$/.test(name))
      throw new PerdureError('invalid_input', `Windows cannot hold a file named ${JSON.stringify(textOf(name))}.`);
    return Buffer.concat([this.path, bytesOf(`/${name}`)]);
  }

  open(name: Name): Handle {
    return new Handle(this.at(name));
  }

  /** Gives the owner these permissions until `close`. Code can lock its own files, and they must still be stored. */
  unlock(bits: number): void {
    if ((this.mode & bits) === bits || process.getuid?.() === 0) return;
    chmodSync(this.path, this.mode | bits);
    this.#unlocked = true;
  }

  close(mode?: number): void {
    try {
      if (this.#unlocked || (mode ?? this.mode) !== this.mode) chmodSync(this.path, mode ?? this.mode);
    } finally {
      if (this.#descriptor !== undefined) closeSync(this.#descriptor);
    }
  }
}

/** Blocking calls are several times quicker on small files, so they are made in slices, with the worker's other work between. */
export function pacer(signal?: AbortSignal): () => Promise<void> | undefined {
  let sliceStart = performance.now();
  return () => {
    if (performance.now() - sliceStart < SLICE_MS) return undefined;
    return setImmediate().then(() => {
      signal?.throwIfAborted();
      sliceStart = performance.now();
    });
  };
}

export function hasCode(error: unknown, ...codes: string[]): boolean {
  return error instanceof Error && 'code' in error && codes.includes(String(error.code));
}
