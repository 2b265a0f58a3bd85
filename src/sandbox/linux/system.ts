import { accessSync, constants, existsSync, lstatSync, readlinkSync, statSync } from 'node:fs';
import { delimiter, dirname, isAbsolute, join } from 'node:path';
import { PerdureError } from '../../kernel/errors.js';
import { checkKeys, misconfigured } from '../../kernel/options.js';
import type { User } from '../folder.js';

export interface LinuxOptions {
  /** Where workspaces are kept. Default: the system's temporary directory. */
  directory?: string;
  /** More of the host for code to read, such as a toolchain in `/opt`. Each appears at its own path. */
  readOnly?: readonly string[];
  /** Who runs the code, if the worker is root. Default 65534, which is `nobody`. */
  user?: User;
  /** The back end's program, if it is not on the `PATH`. */
  program?: string;
}

/** What a sandbox sees of the host, all of it read-only. Both map a path inside to where it leads. */
export interface SystemView {
  binds: [inside: string, host: string][];
  links: [inside: string, target: string][];
}

export const WORKSPACE = '/workspace';
/** Files that the host writes and the sandbox only reads. */
export const CONTROL = '/run/sandbox';
export const SEARCH_PATH = '/opt/node/bin:/usr/local/bin:/usr/bin:/bin';

const NOBODY = 65_534;
const PROGRAMS = ['/usr', '/bin', '/sbin', '/lib', '/lib32', '/lib64'];
/** The rest of `/etc` may hold secrets. */
const SETTINGS = ['/etc/alternatives', '/etc/ld.so.cache', '/etc/ssl/certs', '/etc/pki/tls/certs', '/etc/pki/ca-trust'];

export function checkLinuxOptions(subject: string, options: LinuxOptions): void {
  checkKeys(subject, options, ['directory', 'readOnly', 'user', 'program']);
  const { readOnly = [], user } = options;
  if (!Array.isArray(readOnly) || !readOnly.every((path) => typeof path === 'string' && isAbsolute(path)))
    throw misconfigured(subject, '"readOnly" must be a list of absolute paths.');
  if (user && ![user.uid, user.gid].every((id) => Number.isInteger(id) && id > 0))
    throw misconfigured(subject, '"user" must be like { uid: 1000, gid: 1000 }, and cannot be root.');
}

/** The user to switch to. Only root can, and only root must. */
export function sandboxUser({ user = { uid: NOBODY, gid: NOBODY } }: LinuxOptions): User | undefined {
  return process.geteuid?.() === 0 ? user : undefined;
}

export function systemView({ readOnly = [] }: LinuxOptions): SystemView {
  const view: SystemView = { binds: [], links: [] };
  for (const path of [...PROGRAMS, ...SETTINGS].filter((path) => existsSync(path))) {
    if (PROGRAMS.includes(path) && lstatSync(path).isSymbolicLink()) view.links.push([path, readlinkSync(path)]);
    else view.binds.push([path, path]);
  }
  for (const path of readOnly) {
    if (!existsSync(path)) throw misconfigured('Sandbox', `"readOnly" names ${path}, which does not exist.`);
    view.binds.push([path, path]);
  }
  const node = process.execPath;
  // One that is built on shared libraries, as conda's is, would not start without them, and would hide the system's.
  const whole = Reflect.get(process.config.variables, 'node_shared_libuv') !== true;
  if (whole && !node.startsWith('/usr/') && (process.geteuid?.() !== 0 || isOpenToAll(node)))
    view.binds.push(['/opt/node/bin/node', node]);
  for (const name of ['passwd', 'group', 'hosts']) view.links.push([`/etc/${name}`, `${CONTROL}/${name}`]);
  return view;
}

function isOpenToAll(path: string): boolean {
  return (statSync(path).mode & constants.S_IXOTH) !== 0 && (path === '/' || isOpenToAll(dirname(path)));
}

/** The path of a program that a back end cannot do without. */
export function findProgram(program: string, debianPackage: string, searchPath = process.env.PATH ?? ''): string {
  if (process.platform !== 'linux')
    throw misconfigured('Sandbox', `${program} runs only on Linux. The quickjs back end runs anywhere.`);
  const folders = searchPath.split(delimiter).filter((folder) => isAbsolute(folder));
  const found = (program.includes('/') ? [program] : folders.map((folder) => join(folder, program))).find(isExecutable);
  if (found) return found;
  throw new PerdureError(
    'missing_package',
    `The sandbox needs ${program}, which was not found. Install it: apt-get install ${debianPackage}`,
  );
}

function isExecutable(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return true;
  } catch {
    return false;
  }
}
