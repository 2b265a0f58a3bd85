import { checkKeys, misconfigured } from '../kernel/options.js';
import type { Command, CommandResult, Language, Sandbox, SandboxBackend, SandboxSpec } from './backend.js';
import { workspaceBytes } from './disk.js';
import { SandboxFolder } from './folder.js';
import { checkCommand, exceeded, KILLED, limitsFor, sandboxGone } from './limits.js';
import { runInThread } from './quickjs/threads.js';

export interface QuickJsOptions {
  /** Where workspaces are kept. Default: the system's temporary directory. */
  directory?: string;
}

const NAME = 'quickjs';
const LANGUAGES: readonly Language[] = ['javascript'];
/** What the engine's build starts with. */
const LEAST_MEMORY_MB = 16;

/** JavaScript in WebAssembly, on any system. Each program gets a new engine, and can reach only its workspace. */
export function quickjs(options: QuickJsOptions = {}): SandboxBackend {
  checkKeys(NAME, options, ['directory']);
  return {
    name: NAME,
    isolation: "WebAssembly inside the worker's process, with no system calls",
    languages: LANGUAGES,
    keepsProcesses: false,
    async create(spec) {
      if (spec.network) throw misconfigured('Sandbox', 'quickjs has no network. Use bubblewrap or gvisor.');
      if (spec.limits.memoryMb < LEAST_MEMORY_MB)
        throw misconfigured('Sandbox', `quickjs needs a "memoryMb" of ${LEAST_MEMORY_MB} or more.`);
      return new QuickJsSandbox(spec, new SandboxFolder(options.directory));
    },
  };
}

class QuickJsSandbox implements Sandbox {
  readonly workspace: string;
  alive = true;
  readonly #spec: SandboxSpec;
  readonly #folder: SandboxFolder;
  #running: { result: Promise<CommandResult>; stop: AbortController } | undefined;

  constructor(spec: SandboxSpec, folder: SandboxFolder) {
    this.workspace = folder.workspace;
    this.#spec = spec;
    this.#folder = folder;
  }

  async run(command: Command): Promise<CommandResult> {
    checkCommand(command, { name: NAME, languages: LANGUAGES, alive: this.alive, busy: this.#running !== undefined });
    const stop = new AbortController();
    const abort = (): void => stop.abort(command.signal?.reason);
    command.signal?.addEventListener('abort', abort);
    this.#running = { result: this.#execute(command, stop.signal), stop };
    try {
      return await this.#running.result;
    } finally {
      command.signal?.removeEventListener('abort', abort);
      this.#running = undefined;
    }
  }

  async destroy(): Promise<void> {
    this.alive = false;
    this.#running?.stop.abort(sandboxGone('it was destroyed'));
    await this.#running?.result.catch(() => {});
    await this.#folder.remove();
  }

  async #execute(command: Command, signal: AbortSignal): Promise<CommandResult> {
    const { workspace } = this;
    const limits = limitsFor(command, this.#spec.limits);
    const usedBytes = await workspaceBytes(workspace);
    const job = { source: command.source, env: this.#spec.env ?? {}, limits, workspace, usedBytes };
    const { exitCode, stdout, stderr, limit } = await runInThread(job, signal);
    return limit
      ? { exitCode: KILLED, stdout, stderr, exceeded: exceeded(limit, limits) }
      : { exitCode, stdout, stderr };
  }
}
