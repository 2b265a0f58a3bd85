import { execFile } from 'node:child_process';
import { chmodSync, chownSync, lstatSync, mkdirSync, mkdtempSync, readdirSync, readlinkSync, rmSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { promisify } from 'node:util';
import { messageOf } from '../kernel/errors.js';
import { misconfigured } from '../kernel/options.js';

export interface User {
  uid: number;
  gid: number;
}

/** A process id means something only within its namespace, and containers may share a directory. */
function pidNamespace(): string {
  try {
    return readlinkSync('/proc/self/ns/pid').replace(/\D/g, '');
  } catch {
    return '0';
  }
}

const PREFIX = `perdure-box-${pidNamespace()}-`;
/** Those that can be removed if the process exits now. */
const open = new Set<string>();
const swept = new Set<string>();

/** All that one sandbox keeps on the host. Its name says which process owns it, so that a dead worker's can be found. */
export class SandboxFolder {
  readonly path: string;
  readonly workspace: string;

  /** `user` may pass through the folder and own the workspace, but cannot put anything in the workspace's place. */
  constructor(directory = tmpdir(), user?: User) {
    const parent = resolve(directory);
    try {
      mkdirSync(parent, { recursive: true });
      this.path = mkdtempSync(join(parent, `${PREFIX}${process.pid}-`));
    } catch (error) {
      throw misconfigured('Sandbox', `no folder can be made in ${parent} (${messageOf(error)}). Set "directory".`);
    }
    if (swept.size === 0) process.once('exit', removeOpenFolders);
    if (!swept.has(parent)) removeAbandoned(parent);
    open.add(this.path);
    this.workspace = join(this.path, 'workspace');
    mkdirSync(this.workspace);
    if (!user) return;
    chownSync(this.path, -1, user.gid);
    chmodSync(this.path, 0o710);
    chownSync(this.workspace, user.uid, user.gid);
  }

  /**
   * While code runs, an exit leaves the folder to the next worker: the code could swap a link in during the removal, and
   * so turn it on the host's files.
   */
  setRunning(running: boolean): void {
    if (running) open.delete(this.path);
    else open.add(this.path);
  }

  /** Only once nothing in the sandbox runs. */
  async remove(): Promise<void> {
    await removeTree(this.path);
    open.delete(this.path);
  }
}

async function removeTree(path: string): Promise<void> {
  try {
    await rm(path, { recursive: true, force: true });
  } catch {
    // Code can leave folders that are locked, or too deep for a path. These two cope, and follow no link.
    await promisify(execFile)('sh', ['-c', 'chmod -R u+rwX "$1"; rm -rf "$1"', 'sh', path]);
  }
}

function removeOpenFolders(): void {
  for (const path of open) {
    try {
      rmSync(path, { recursive: true, force: true });
    } catch {
      // The next worker removes it.
    }
  }
}

function removeAbandoned(parent: string): void {
  swept.add(parent);
  for (const name of readdirSync(parent)) {
    if (!name.startsWith(PREFIX) || isRunning(Number.parseInt(name.slice(PREFIX.length), 10))) continue;
    const path = join(parent, name);
    const stats = lstatSync(path, { throwIfNoEntry: false });
    if (stats?.isDirectory() && stats.uid === (process.getuid?.() ?? stats.uid)) removeTree(path).catch(() => {});
  }
}

function isRunning(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return !(error instanceof Error && 'code' in error && error.code === 'ESRCH');
  }
}
