import { messageOf } from '../../kernel/errors.js';
import type { LimitName } from '../backend.js';
import { codeOf } from '../disk.js';
import { fileError, WorkspaceFiles } from './files.js';
import type { Job } from './job.js';

/** Everything that a program can do outside its engine, and what it has done so far. */
export class Host {
  readonly output = { stdout: '', stderr: '' };
  readonly files: WorkspaceFiles;
  limit: LimitName | undefined;
  exitCode: number | undefined;
  readonly #deadlineMs: number;
  #roomBytes: number;

  constructor(job: Job) {
    this.#deadlineMs = performance.now() + job.limits.timeoutSeconds * 1000;
    this.#roomBytes = job.limits.outputBytes;
    this.files = new WorkspaceFiles(job, (limit) => {
      this.limit ??= limit;
      throw new Error('stopped');
    });
  }

  /** Once true, every call fails and the engine is interrupted, so catching the error gains nothing. */
  isOver(): boolean {
    if (this.exitCode === undefined && performance.now() >= this.#deadlineMs) this.limit ??= 'time';
    return this.limit !== undefined || this.exitCode !== undefined;
  }

  /** Takes and gives JSON, since the engine's own strings end at a NUL. */
  call(name: string, json: string): string {
    try {
      const [first, second]: unknown[] = JSON.parse(json);
      const value = this.isOver() ? undefined : this.#act(name, first, second);
      if (this.isOver()) throw new Error('stopped');
      return JSON.stringify({ value });
    } catch (error) {
      return JSON.stringify({ error: { code: codeOf(error), message: guestMessage(error) } });
    }
  }

  print(stream: 'stdout' | 'stderr', text: string): void {
    const bytes = Buffer.byteLength(text);
    const fits = bytes <= this.#roomBytes;
    this.output[stream] += fits
      ? text
      : Buffer.from(text.slice(0, this.#roomBytes)).toString('utf8', 0, this.#roomBytes);
    this.#roomBytes = Math.max(0, this.#roomBytes - bytes);
    if (!fits) this.limit ??= 'output';
  }

  #act(name: string, first: unknown, second: unknown): unknown {
    switch (name) {
      case 'print':
        return this.print(first === 'stderr' ? first : 'stdout', textOf(second));
      case 'write':
      case 'append':
        return this.files.write(textOf(first), textOf(second), name === 'append');
      case 'read':
      case 'list':
      case 'stat':
      case 'mkdir':
      case 'remove':
        return this.files[name](textOf(first));
      case 'sleep': {
        const ms = Math.min(Number(first) || 0, this.#deadlineMs - performance.now() + 1);
        return Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);
      }
      default:
        this.exitCode = Number(first) & 255;
        return undefined;
    }
  }
}

function textOf(value: unknown): string {
  if (typeof value === 'string') return value;
  throw fileError('EINVAL', 'Paths and contents must be strings here.');
}

/** Node's own message goes on to name the path on the host. */
export function guestMessage(error: unknown): string {
  return error instanceof Error && 'syscall' in error ? error.message.replace(/,.*/s, '') : messageOf(error);
}
