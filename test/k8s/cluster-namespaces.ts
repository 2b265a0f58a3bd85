// The walls around the cluster. Its root is an unprivileged user of the machine, so it cannot change the machine's
// settings or cgroups, and when its first process ends the kernel ends the rest and drops its mounts and networks.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { chownSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { toolsEnv } from './cluster-tools.js';

/** Far above the ranges that useradd hands out. */
const FIRST_ID = 1_900_000_000;

export interface Namespaces {
  /** The first process, as the machine numbers it. */
  pid: number;
  /** A folder that both sides can write, at the same path. */
  folder: string;
}

/** Without `network`, the programs inside share the machine's network, which an image build needs. */
export async function createNamespaces({ network }: { network: boolean }) {
  if (process.platform !== 'linux' || process.getuid?.() !== 0) {
    throw new Error('The test cluster needs Linux, and root to map a range of user ids into its namespace.');
  }
  const kinds = ['--user', '--mount', '--pid', '--uts', '--ipc', ...(network ? ['--net'] : [])];
  // The shell reaps orphans, and exits when its input closes: that is, at the latest, when this process dies.
  const holder = spawn('unshare', [...kinds, '--kill-child', '--mount-proc', 'bash', '-c', 'echo; read'], {
    stdio: ['pipe', 'pipe', 'inherit'],
    detached: true,
  });
  const exited = once(holder, 'exit');
  const started = await Promise.race([once(holder.stdout, 'data').then(() => true), exited.then(() => false)]);
  if (!started) throw new Error('This machine does not allow new user namespaces.');

  const pid = Number(readFileSync(`/proc/${holder.pid}/task/${holder.pid}/children`, 'utf8'));
  for (const map of ['uid_map', 'gid_map']) writeFileSync(`/proc/${pid}/${map}`, `0 ${FIRST_ID} 65536`);
  const folder = mkdtempSync(join(tmpdir(), 'perdure-k8s-'));
  chownSync(folder, FIRST_ID, FIRST_ID);
  const removeFolder = () => rmSync(folder, { recursive: true, force: true, maxRetries: 3 });
  process.once('exit', removeFolder);

  async function close() {
    holder.stdin.end();
    await exited;
    removeFolder();
  }
  return { pid, folder, close };
}

/** The command line that runs `command` as the root of the namespaces, with none of this process's environment. */
export function inside({ pid, folder }: Namespaces, command: string[]) {
  const env = Object.entries({ ...toolsEnv, HOME: folder }).map(([name, value]) => `${name}=${value}`);
  return ['nsenter', `--target=${pid}`, '--all', 'env', '-i', `--chdir=${folder}`, ...env, ...command];
}
