import { chmodSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { messageOf, PerdureError } from '../../kernel/errors.js';
import { misconfigured } from '../../kernel/options.js';
import type { Command, CommandResult, Language, LimitName, Sandbox, SandboxSpec } from '../backend.js';
import { handOver } from '../disk.js';
import type { SandboxFolder, User } from '../folder.js';
import { checkCommand, exceeded, KILLED, limitsFor, sandboxGone, within } from '../limits.js';
import { EgressProxy } from '../network/proxy.js';
import { INTERPRETER, jobScript, PROXY_SOCKET, SUPERVISOR } from './scripts.js';
import type { Answer, Supervisor } from './supervisor.js';
import { findProgram, SEARCH_PATH } from './system.js';
import type { Usage } from './usage.js';
import { Watchdog } from './watchdog.js';

export const LANGUAGES: readonly Language[] = ['shell', 'python', 'javascript'];
/** Generous, since these only tell a stuck sandbox from a busy machine. */
const START_MS = 60_000;
const SWEEP_MS = 20_000;

/** The part that differs between back ends: what encloses the supervisor. */
export interface Jail {
  readonly supervisor: Supervisor;
  usage(): Promise<Usage>;
  /** Resolves once the host knows, without asking anything inside, that nothing there runs. */
  freeze(): Promise<void>;
  thaw(): Promise<void>;
  /** Resolves once every process is gone. */
  kill(): Promise<void>;
}

export interface Setting {
  backend: string;
  keepsProcesses: boolean;
  spec: SandboxSpec;
  folder: SandboxFolder;
  user: User | undefined;
}

export const controlOf = (folder: SandboxFolder): string => join(folder.path, 'control');

/** Fills the folder that the sandbox sees as `CONTROL`. `uid` is the one that code has inside. */
export function writeControl({ folder, spec, keepsProcesses }: Setting, uid: number): void {
  findProgram('prlimit', 'util-linux', SEARCH_PATH);
  if (spec.network) findProgram('socat', 'socat', SEARCH_PATH);
  mkdirSync(controlOf(folder));
  chmodSync(controlOf(folder), 0o755);
  writeFiles(folder, {
    supervisor: SUPERVISOR,
    passwd: `sandbox:x:${uid}:${uid}::/tmp:/bin/sh\n`,
    group: `sandbox:x:${uid}:\n`,
    hosts: '127.0.0.1 localhost sandbox\n',
    ...(keepsProcesses && { interpreter: INTERPRETER }),
  });
}

function writeFiles(folder: SandboxFolder, files: Record<string, string>): void {
  for (const [name, text] of Object.entries(files)) {
    const path = join(controlOf(folder), name);
    writeFileSync(path, text);
    // Whatever the worker's umask, the sandbox's user must be able to read it.
    chmodSync(path, 0o644);
  }
}

/** Waits until a jail's supervisor answers. If it does not, the jail is killed and the error says what it printed. */
export async function awaitStart(jail: Jail, backend: string, advice: string): Promise<void> {
  const hello = jail.supervisor.send('ping', 1_000_000);
  if ((await within(START_MS, hello.ended)) === 0) return;
  await jail.kill();
  const said = hello.text('stderr').trim().slice(0, 500) || 'no answer';
  throw misconfigured('Sandbox', `${backend} did not start, so no code was run (${said}). ${advice}`);
}

/** A sandbox of real processes, under a supervisor in a jail. */
export class ProcessSandbox implements Sandbox {
  readonly workspace: string;
  readonly #setting: Setting;
  readonly #jail: Jail;
  readonly #watchdog: Watchdog;
  #proxy: Promise<EgressProxy> | undefined;
  #busy = false;
  #ending: Promise<void> | undefined;

  constructor(setting: Setting, jail: Jail) {
    this.workspace = setting.folder.workspace;
    this.#setting = setting;
    this.#jail = jail;
    this.#watchdog = new Watchdog(setting.spec.limits, this.workspace, () => jail.usage());
    jail.supervisor.holdProcessOpen(false);
  }

  get alive(): boolean {
    return this.#jail.supervisor.alive && !this.#ending;
  }

  async run(command: Command): Promise<CommandResult> {
    checkCommand(command, { name: this.#setting.backend, languages: LANGUAGES, alive: this.alive, busy: this.#busy });
    this.#busy = true;
    this.#jail.supervisor.holdProcessOpen(true);
    try {
      const result = await this.#execute(command).catch(async (error) => {
        // Nobody knows what still runs in it.
        await this.destroy();
        throw sandboxGone(messageOf(error));
      });
      command.signal?.throwIfAborted();
      return result;
    } finally {
      this.#busy = false;
      if (!this.#ending) this.#jail.supervisor.holdProcessOpen(false);
    }
  }

  async push(paths?: readonly string[]): Promise<void> {
    if (this.#busy) throw new PerdureError('busy', 'A workspace cannot be changed while a command runs.');
    if (this.#setting.user) await handOver(this.workspace, this.#setting.user, paths);
  }

  destroy(): Promise<void> {
    return this.end(() => this.#setting.folder.remove());
  }

  /** Ends the sandbox once: `last` runs when its processes are gone, and `first` before. */
  protected end(last: () => Promise<void>, first?: () => Promise<void>): Promise<void> {
    this.#ending ??= (async () => {
      this.#jail.supervisor.holdProcessOpen(true);
      try {
        await (await this.#proxy?.catch(() => undefined))?.close();
        await first?.();
      } finally {
        await this.#jail.kill();
        await last();
      }
    })();
    return this.#ending;
  }

  async #execute(command: Command): Promise<CommandResult> {
    const { spec, folder, keepsProcesses } = this.#setting;
    const { supervisor } = this.#jail;
    const limits = limitsFor(command, spec.limits);
    writeFiles(folder, { source: command.source, job: jobScript(command.language, spec, keepsProcesses) });
    if (spec.network) this.#proxy ??= EgressProxy.listen(join(controlOf(folder), PROXY_SOCKET), spec.network);
    const proxy = await this.#proxy;
    folder.setRunning(true);
    await this.#jail.thaw();
    const answer = supervisor.send('run', limits.outputBytes, this.#watchdog.backstop);
    const end = await this.#awaitEnd(answer, limits.timeoutSeconds, command.signal);
    const output = { stdout: answer.text('stdout'), stderr: answer.text('stderr') };
    const exited = typeof end === 'number';
    let limit = exited ? await this.#watchdog.passedAtExit(end, output.stderr) : end;
    if (!exited || limit || !keepsProcesses) {
      if ((await within(SWEEP_MS, supervisor.send('sweep').ended)) !== 0) throw new Error('its processes did not end');
    }
    await this.#jail.freeze();
    folder.setRunning(false);
    // A command that locked the workspace itself would shut out all that follow.
    chmodSync(this.workspace, 0o755);
    const requests = proxy?.endCommand();
    if (await this.#watchdog.isFull()) limit ??= 'disk';
    return {
      exitCode: exited && !limit ? end : KILLED,
      ...output,
      ...(limit && { exceeded: exceeded(limit, limits) }),
      ...(requests && { requests }),
    };
  }

  /** Gives the exit code, the limit that was passed, or nothing if `signal` aborted. */
  async #awaitEnd(answer: Answer, seconds: number, signal?: AbortSignal): Promise<number | LimitName | undefined> {
    const done = new AbortController();
    try {
      const end = await within(seconds * 1000, Promise.race([answer.ended, this.#watchdog.watch(done.signal)]), signal);
      if (end === 'died') throw new Error('its first process ended');
      if (end === 'aborted') return undefined;
      return end === 'full' ? 'output' : end;
    } finally {
      done.abort();
    }
  }
}
