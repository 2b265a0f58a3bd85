import { setTimeout } from 'node:timers/promises';
import type { LimitName, SandboxLimits } from '../backend.js';
import { BLOCK_BYTES, workspaceBytes } from '../disk.js';
import { MB } from '../limits.js';
import type { Usage } from './usage.js';

const INTERVAL_MS = 25;
/** A look is followed by a rest this many times as long, so that watching takes little of the worker's time. */
const REST_FACTOR = 4;
/** The supervisor, its pipeline and the proxy's bridge. */
const OWN_PROCESSES = 8;
const OPEN_FILES = 1024;

/** How programs say that the kernel refused them. A refusal can come and go between two looks. */
const SYMPTOMS: [LimitName, RegExp][] = [
  ['memory', /^MemoryError|out of memory|Cannot allocate memory|allocation failed|std::bad_alloc/m],
  ['processes', /fork: (retry: )?Resource temporarily|Cannot fork|can't start new thread|spawn\S* \S+ EAGAIN/],
];

/** Holds a sandbox to its limits from outside, with the kernel's limits on each process as a backstop. */
export class Watchdog {
  readonly #limits: SandboxLimits;
  readonly #workspace: string;
  readonly #usage: () => Promise<Usage>;
  /** The workspace's size when the last command ended. */
  #settledBytes = 0;

  constructor(limits: SandboxLimits, workspace: string, usage: () => Promise<Usage>) {
    this.#limits = limits;
    this.#workspace = workspace;
    this.#usage = usage;
  }

  /** Flags for `prlimit`. They lie above the limits, so that the watchdog usually acts first and can say why. */
  get backstop(): string[] {
    const { memoryMb, processes, diskMb } = this.#limits;
    return [
      // This counts what is reserved too, of which runtimes take far more than they use.
      `--data=${(2 * memoryMb + 512) * MB}`,
      `--nproc=${processes + 2 * OWN_PROCESSES}`,
      // In a full workspace a command can delete, but not write.
      `--fsize=${this.#settledBytes > diskMb * MB ? 0 : diskMb * MB + BLOCK_BYTES}`,
      `--nofile=${OPEN_FILES}`,
      '--core=0',
    ];
  }

  /** Gives the first limit that is passed. Rejects once `signal` aborts. */
  watch(signal: AbortSignal): Promise<LimitName> {
    const mostBytes = Math.max(this.#limits.diskMb * MB, this.#settledBytes);
    let unlinkedBytes = 0;
    // Apart, so that the walk of a large workspace does not slow the look at memory.
    const processes = poll(signal, async () => {
      const usage = await this.#usage();
      unlinkedBytes = usage.unlinkedBytes;
      return this.#passedBy(usage);
    });
    const disk = poll(signal, async () =>
      unlinkedBytes + (await workspaceBytes(this.#workspace, mostBytes)) > mostBytes ? 'disk' : undefined,
    );
    return Promise.race([processes, disk]);
  }

  /** Judges a command that ended by itself, with what it left running. */
  async passedAtExit(exitCode: number, stderr: string): Promise<LimitName | undefined> {
    const passed = this.#passedBy(await this.#usage());
    return passed ?? (exitCode === 0 ? undefined : SYMPTOMS.find(([, text]) => text.test(stderr.slice(-4096)))?.[0]);
  }

  /** Measures the workspace while nothing runs. */
  async isFull(): Promise<boolean> {
    this.#settledBytes = await workspaceBytes(this.#workspace);
    return this.#settledBytes > this.#limits.diskMb * MB;
  }

  #passedBy({ memoryBytes, threads }: Usage): LimitName | undefined {
    if (threads > this.#limits.processes + OWN_PROCESSES) return 'processes';
    return memoryBytes > this.#limits.memoryMb * MB ? 'memory' : undefined;
  }
}

async function poll(signal: AbortSignal, look: () => Promise<LimitName | undefined>): Promise<LimitName> {
  for (let restMs = INTERVAL_MS; ; ) {
    await setTimeout(restMs, undefined, { signal });
    const startMs = performance.now();
    const passed = await look();
    if (passed) return passed;
    restMs = Math.min(Math.max(INTERVAL_MS, (performance.now() - startMs) * REST_FACTOR), 500);
  }
}
