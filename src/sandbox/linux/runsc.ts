import { type ChildProcess, execFile, spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { mkdirSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import type { SandboxFolder } from '../folder.js';
import { within } from '../limits.js';
import { awaitStart, type Jail, type Setting } from './process-sandbox.js';
import { Supervisor } from './supervisor.js';
import { findProgram, SEARCH_PATH } from './system.js';
import { type Usage, usageOf } from './usage.js';

const CALL_MS = 60_000;
const EXIT_MS = 2000;
const ADVICE = 'It needs root or unprivileged user namespaces: see docs/sandbox-security.md.';
const LAUNCH = { env: { PATH: SEARCH_PATH }, cwd: '/' };

export interface Checkpoint {
  image: string;
  /** What the kernel used before any command, which is not held against the code. */
  kernelBytes: number;
}

export const bundleOf = (folder: SandboxFolder): string => join(folder.path, 'bundle');

/** One container of gVisor's runtime. All of its state is in the sandbox's folder. */
export class Runsc implements Jail {
  readonly supervisor: Supervisor;
  readonly #program: string;
  readonly #folder: SandboxFolder;
  readonly #flags: string[];
  /** It names a socket, so it must be unique on the host. */
  readonly #id = `perdure-${randomUUID()}`;
  readonly #child: ChildProcess;
  /** The host process that is the sandbox's kernel. */
  #kernelPid = 0;
  #kernelBytes = 0;
  #paused = false;

  private constructor(program: string, { folder, spec, user }: Setting, image?: string) {
    this.#program = program;
    this.#folder = folder;
    this.#flags = [
      `--root=${join(folder.path, 'state')}`,
      '--network=none',
      '--ignore-cgroups',
      ...(spec.network ? ['--host-uds=open'] : []),
      ...(user ? [] : ['--rootless']),
    ];
    const verb = image ? ['restore', `--image-path=${image}`] : ['run'];
    const args = [...this.#flags, ...verb, `--bundle=${bundleOf(folder)}`, `--pid-file=${this.#pidFile}`, this.#id];
    // The kernel dies with runsc, and this makes runsc die with the worker.
    const setpriv = findProgram('setpriv', 'util-linux', SEARCH_PATH);
    this.#child = spawn(setpriv, ['--pdeathsig', 'KILL', program, ...args], { ...LAUNCH, detached: true });
    this.supervisor = new Supervisor(this.#child);
  }

  /** Starts afresh, or from a checkpoint. */
  static async start(program: string, setting: Setting, from?: Checkpoint): Promise<Runsc> {
    const jail = new Runsc(program, setting, from?.image);
    await awaitStart(jail, 'gVisor', ADVICE);
    try {
      jail.#kernelPid = Number(readFileSync(jail.#pidFile, 'latin1'));
      jail.#kernelBytes = from?.kernelBytes ?? (await jail.usage()).memoryBytes;
      if (from) await jail.freeze();
      return jail;
    } catch (error) {
      await jail.kill();
      throw error;
    }
  }

  get #pidFile(): string {
    return join(this.#folder.path, 'pid');
  }

  /** All of the sandbox's memory is one unlinked file that its kernel holds. Threads are left to that kernel's own limit. */
  async usage(): Promise<Usage> {
    const { memoryBytes, unlinkedBytes } = await usageOf([`/proc/${this.#kernelPid}`], this.#folder.workspace);
    return { memoryBytes: memoryBytes - this.#kernelBytes, unlinkedBytes, threads: 0 };
  }

  async freeze(): Promise<void> {
    await this.#call('pause');
    this.#paused = true;
  }

  async thaw(): Promise<void> {
    if (this.#paused) await this.#call('resume');
    this.#paused = false;
  }

  /** Saves all memory, which ends the container. */
  async checkpoint(): Promise<Checkpoint> {
    const image = join(this.#folder.path, 'image');
    mkdirSync(image, { mode: 0o700 });
    await this.#call('checkpoint', `--image-path=${image}`);
    return { image, kernelBytes: this.#kernelBytes };
  }

  /** The kernel goes first, so that runsc is still there to clear up after it. */
  async kill(): Promise<void> {
    const { supervisor } = this;
    try {
      if (supervisor.alive && this.#kernelPid > 0) process.kill(this.#kernelPid, 'SIGKILL');
    } catch {
      // It has just ended by itself.
    }
    if ((await within(EXIT_MS, supervisor.exited)) === 'time') this.#child.kill('SIGKILL');
    await supervisor.exited;
    rmSync(this.#pidFile, { force: true });
  }

  async #call(...words: string[]): Promise<void> {
    const options = { ...LAUNCH, timeout: CALL_MS, killSignal: 'SIGKILL' } as const;
    await promisify(execFile)(this.#program, [...this.#flags, ...words, this.#id], options).catch((error) => {
      // The rest can be pages of Go's stack.
      throw new Error(
        `runsc ${words[0]} failed (${String(error.stderr || error.message)
          .trim()
          .slice(0, 300)})`,
      );
    });
  }
}
