import { spawn } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { Socket } from 'node:net';
import { text } from 'node:stream/consumers';
import { setImmediate, setTimeout } from 'node:timers/promises';
import type { SandboxBackend } from './backend.js';
import { SandboxFolder } from './folder.js';
import { MB } from './limits.js';
import {
  awaitStart,
  controlOf,
  type Jail,
  LANGUAGES,
  ProcessSandbox,
  type Setting,
  writeControl,
} from './linux/process-sandbox.js';
import { seccompFilter } from './linux/seccomp.js';
import { Supervisor } from './linux/supervisor.js';
import {
  CONTROL,
  checkLinuxOptions,
  findProgram,
  type LinuxOptions,
  SEARCH_PATH,
  type SystemView,
  sandboxUser,
  systemView,
  WORKSPACE,
} from './linux/system.js';
import { type Usage, usageOf } from './linux/usage.js';

const NAME = 'bubblewrap';
const UID_INSIDE = 1000;
const FREEZE_MS = 20_000;
const ADVICE = 'It needs bubblewrap 0.8 or later, and unprivileged user namespaces: see docs/sandbox-security.md.';

/** Sandboxes in Linux namespaces, on the host's kernel. Every process of a command ends with it. */
export function bubblewrap(options: LinuxOptions = {}): SandboxBackend {
  checkLinuxOptions(NAME, options);
  let host: { program: string; view: SystemView; filter: Buffer } | undefined;
  return {
    name: NAME,
    isolation: "namespaces and a seccomp filter, on the host's kernel",
    languages: LANGUAGES,
    keepsProcesses: false,
    async create(spec) {
      host ??= {
        program: findProgram(options.program ?? 'bwrap', 'bubblewrap'),
        view: systemView(options),
        filter: seccompFilter(),
      };
      const user = sandboxUser(options);
      const folder = new SandboxFolder(options.directory, user);
      const setting = { backend: NAME, keepsProcesses: false, spec, folder, user };
      try {
        writeControl(setting, UID_INSIDE);
        const jail = new Namespaces(host.program, argumentsFor(setting, host.view), host.filter, setting);
        await awaitStart(jail, NAME, ADVICE);
        return new ProcessSandbox(setting, jail);
      } catch (error) {
        await folder.remove();
        throw error;
      }
    },
  };
}

function argumentsFor({ folder, spec }: Setting, { binds, links }: SystemView): string[] {
  const scratch = (path: string): string[] => ['--size', `${(spec.limits.memoryMb * MB) / 2}`, '--tmpfs', path];
  return [
    ['--unshare-all', '--unshare-user', '--uid', `${UID_INSIDE}`, '--gid', `${UID_INSIDE}`, '--hostname', 'sandbox'],
    ['--die-with-parent', '--new-session', '--as-pid-1', '--cap-drop', 'ALL', '--seccomp', '3', '--info-fd', '4'],
    ['--proc', '/proc', '--dev', '/dev', ...scratch('/dev/shm'), ...scratch('/tmp')],
    ...binds.map(([inside, host]) => ['--ro-bind', host, inside]),
    ...links.map(([inside, target]) => ['--symlink', target, inside]),
    ['--ro-bind', controlOf(folder), CONTROL, '--bind', folder.workspace, WORKSPACE],
    // Both are memory without a limit.
    ['--remount-ro', '/dev', '--remount-ro', '/'],
    ['--chdir', '/', 'sh', `${CONTROL}/supervisor`],
  ].flat();
}

class Namespaces implements Jail {
  readonly supervisor: Supervisor;
  readonly #workspace: string;
  readonly #killLauncher: () => void;
  /** The supervisor's id on the host, which bubblewrap tells before anything runs inside. */
  readonly #pid: Promise<number>;

  constructor(program: string, args: string[], filter: Buffer, { user, folder }: Setting) {
    // Detached, or a Ctrl-C at the terminal would end it before the worker has drained.
    const child = spawn(program, args, {
      ...user,
      env: { PATH: SEARCH_PATH },
      cwd: '/',
      detached: true,
      stdio: ['pipe', 'pipe', 'pipe', 'pipe', 'pipe'],
    });
    this.supervisor = new Supervisor(child);
    this.#workspace = folder.workspace;
    this.#killLauncher = () => child.kill('SIGKILL');
    const [, , , seccomp, info] = child.stdio ?? [];
    if (seccomp instanceof Socket) seccomp.end(filter).resume();
    const told = info instanceof Socket ? text(info).catch(() => '') : Promise.resolve('');
    this.#pid = told.then((json) => Number(/"child-pid": (\d+)/.exec(json)?.[1]));
  }

  async usage(): Promise<Usage> {
    return usageOf(await this.#processes(), this.#workspace);
  }

  /** The supervisor has killed the others. It is stopped too, and its word is checked. */
  async freeze(): Promise<void> {
    const pid = await this.#signal('SIGSTOP');
    const deadlineMs = performance.now() + FREEZE_MS;
    for (let looks = 0; !/^State:\tT.*^Threads:\t1$/ms.test(readFileSync(`/proc/${pid}/status`, 'latin1')); looks++) {
      if (performance.now() > deadlineMs) throw new Error('its first process did not stop');
      await (looks < 3 ? setImmediate() : setTimeout(1));
    }
    if ((await this.#processes()).length > 1) throw new Error('a process outlived its command');
  }

  async thaw(): Promise<void> {
    await this.#signal('SIGCONT');
  }

  /** The kernel ends all of a namespace with its first process, and only then does the launcher exit. */
  async kill(): Promise<void> {
    await this.#signal('SIGKILL').catch(this.#killLauncher);
    await this.supervisor.exited;
  }

  async #signal(signal: NodeJS.Signals): Promise<number> {
    const pid = await this.#pid;
    // After that, the id may be another process's.
    if (!this.supervisor.alive) throw new Error('its first process ended');
    process.kill(pid, signal);
    return pid;
  }

  /** The sandbox's own procfs lists its processes and no others. */
  async #processes(): Promise<string[]> {
    const procfs = `/proc/${await this.#pid}/root/proc`;
    return readdirSync(procfs).flatMap((name) => (/^\d+$/.test(name) ? `${procfs}/${name}` : []));
  }
}
