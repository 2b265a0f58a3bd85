import { chmodSync, existsSync, mkdirSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import type { Sandbox, SandboxBackend, SuspendedSandbox } from './backend.js';
import { SandboxFolder } from './folder.js';
import { MB, sandboxGone } from './limits.js';
import { controlOf, LANGUAGES, ProcessSandbox, type Setting, writeControl } from './linux/process-sandbox.js';
import { bundleOf, type Checkpoint, Runsc } from './linux/runsc.js';
import { BUSYBOX_FOLDER } from './linux/scripts.js';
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

const NAME = 'gvisor';

/**
 * Sandboxes on gVisor's own kernel. Processes last from one command to the next, paused in between, and if the worker
 * is root they also outlast a suspension.
 */
export function gvisor(options: LinuxOptions = {}): SandboxBackend {
  checkLinuxOptions(NAME, options);
  return {
    name: NAME,
    isolation: "a kernel of its own in user space, so code makes no call to the host's",
    languages: LANGUAGES,
    keepsProcesses: true,
    async create(spec) {
      const program = findProgram(options.program ?? 'runsc', 'runsc');
      const user = sandboxUser(options);
      const folder = new SandboxFolder(options.directory, user);
      const setting = { backend: NAME, keepsProcesses: true, spec, folder, user };
      return orRemove(folder, async () => {
        // Without root, runsc maps the worker's user to 0 and has no other.
        writeControl(setting, user?.uid ?? 0);
        writeBundle(setting, systemView(options));
        const jail = await Runsc.start(program, setting);
        return user ? new SuspendableSandbox(setting, jail, program) : new ProcessSandbox(setting, jail);
      });
    },
  };
}

async function orRemove(folder: SandboxFolder, start: () => Promise<Sandbox>): Promise<Sandbox> {
  try {
    return await start();
  } catch (error) {
    await folder.remove();
    throw error;
  }
}

class SuspendableSandbox extends ProcessSandbox {
  readonly #setting: Setting;
  readonly #jail: Runsc;
  readonly #program: string;

  constructor(setting: Setting, jail: Runsc, program: string) {
    super(setting, jail);
    this.#setting = setting;
    this.#jail = jail;
    this.#program = program;
  }

  /** The workspace stays where it is, since the saved processes may have its files open. */
  async suspend(): Promise<SuspendedSandbox> {
    const { folder } = this.#setting;
    let saved: Checkpoint | undefined;
    const save = async (): Promise<void> => {
      saved = await this.#jail.checkpoint();
    };
    await this.end(async () => (saved ? undefined : folder.remove()), save);
    const checkpoint = saved;
    if (!checkpoint) throw sandboxGone('it had ended before it could be suspended');
    const resume = async (): Promise<Sandbox> => {
      const jail = await Runsc.start(this.#program, this.#setting, checkpoint);
      rmSync(checkpoint.image, { recursive: true });
      return new SuspendableSandbox(this.#setting, jail, this.#program);
    };
    return { resume: () => orRemove(folder, resume), discard: () => folder.remove() };
  }
}

/** An OCI bundle, whose root holds nothing but links and places to mount. */
function writeBundle({ folder, spec, user }: Setting, { binds, links }: SystemView): void {
  const root = join(bundleOf(folder), 'root');
  const busybox = ['/usr/bin/busybox', '/bin/busybox'].filter((path) => existsSync(path)).slice(0, 1);
  const spares = busybox.flatMap((path) => ['ls', 'stat'].map((name) => [`${BUSYBOX_FOLDER}/${name}`, path] as const));
  for (const [inside, target] of [...links, ...spares]) {
    makeOpenFolder(root, dirname(inside));
    symlinkSync(target, join(root, inside));
  }
  for (const inside of [CONTROL, ...binds.map(([inside]) => inside)]) makeOpenFolder(root, dirname(inside));
  const bind = (destination: string, source: string, access: 'ro' | 'rw'): object => ({
    destination,
    source,
    type: 'bind',
    options: ['bind', access, 'nosuid'],
  });
  const scratch = (destination: string): object => ({
    destination,
    type: 'tmpfs',
    options: ['mode=1777', `size=${(spec.limits.memoryMb * MB) / 2}`],
  });
  const config = {
    ociVersion: '1.0.2',
    hostname: 'sandbox',
    root: { path: root, readonly: true },
    process: {
      args: ['sh', `${CONTROL}/supervisor`],
      env: [`PATH=${SEARCH_PATH}`],
      cwd: '/',
      user: user ?? { uid: 0, gid: 0 },
      capabilities: {},
      noNewPrivileges: true,
    },
    mounts: [
      { destination: '/proc', type: 'proc' },
      scratch('/tmp'),
      scratch('/dev/shm'),
      ...binds.map(([inside, host]) => bind(inside, host, 'ro')),
      bind(CONTROL, controlOf(folder), 'ro'),
      bind(WORKSPACE, folder.workspace, 'rw'),
    ],
    linux: { namespaces: ['pid', 'network', 'ipc', 'uts', 'mount'].map((type) => ({ type })) },
  };
  writeFileSync(join(bundleOf(folder), 'config.json'), JSON.stringify(config));
}

/** Whatever the worker's umask, the sandbox's user must be able to pass through. */
function makeOpenFolder(root: string, inside: string): void {
  mkdirSync(join(root, inside), { recursive: true });
  chmodSync(join(root, inside), 0o755);
  if (inside !== '/') makeOpenFolder(root, dirname(inside));
}
