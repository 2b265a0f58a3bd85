import { accessSync, constants, existsSync, statfsSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { createRuntime } from '../api/create-runtime.js';
import { ACCESS_VARIABLES, SECRET_VARIABLES } from '../model/providers/keys.js';
import { leaseMsOf } from '../runtime/options.js';
import type { SandboxBackend } from '../sandbox/backend.js';
import { bubblewrap } from '../sandbox/bubblewrap.js';
import { gvisor } from '../sandbox/gvisor.js';
import { quickjs } from '../sandbox/quickjs.js';
import { problemWith } from '../sandbox/survey.js';
import { IN_MEMORY } from '../store/sqlite/database.js';
import { loadAgentFile } from './agent-file.js';
import { type Finding, fail, ok } from './finding.js';
import type { Globals } from './flags.js';
import { storeOf } from './open.js';
import { checkStore } from './store-check.js';
import { version } from './version.js';

/** A check changes nothing. It fails by throwing too, and gives undefined if it does not apply. */
type Check = (subject: { globals: Globals; path: string | undefined }) => Promise<Finding | undefined>;

const LOW_DISK_MB = 100;

const node: Check = async () => {
  const [major = 0, minor = 0] = process.versions.node.split('.').map(Number);
  if (major === 20 ? minor < 19 : major < 20)
    return fail(`Node ${process.version} is too old. Install 20.19 or later.`);
  return ok(`Node ${process.version}, Perdure ${version}`);
};

const store: Check = async ({ globals }) => checkStore(await storeOf(globals));

const disk: Check = async ({ globals }) => {
  const db = await storeOf(globals);
  if (db.includes('://')) return undefined;
  let folder = dirname(resolve(db));
  while (!existsSync(folder) && folder !== dirname(folder)) folder = dirname(folder);
  try {
    accessSync(folder, constants.W_OK);
  } catch {
    return fail(`You may not write in ${folder}. Change its permissions, or name another store with --db.`);
  }
  const { bavail, bsize } = statfsSync(folder);
  const freeMb = Math.floor((bavail * bsize) / 1e6);
  const message = `${freeMb.toLocaleString('en-US')} MB free in ${folder}`;
  return freeMb < LOW_DISK_MB ? { status: 'warn', message: `Only ${message}. Free some space.` } : ok(message);
};

const lease: Check = async () => ok(`${leaseMsOf({})} ms`);

const keys: Check = async () => {
  const names = [...new Set([...ACCESS_VARIABLES, ...SECRET_VARIABLES])].filter((name) => process.env[name]);
  if (names.length > 0) return ok(`Set: ${names.sort().join(', ')}`);
  return {
    status: 'warn',
    message:
      'No provider key is set. A hosted model needs one, such as OPENAI_API_KEY in .env, unless it has an apiKey.',
  };
};

const agents: Check = async ({ path }) => {
  if (path === undefined) return undefined;
  const { agents, config } = await loadAgentFile(path);
  const runtime = await createRuntime({ ...config, agents, db: IN_MEMORY, worker: false });
  try {
    for (const definition of runtime.core.registry.all.values()) await definition.ready?.(runtime.core.services);
    return ok(`Ready in ${path}: ${agents.map(({ name }) => name).join(', ')}`);
  } finally {
    await runtime.close();
  }
};

/** Only some agents run code, so a back end that is absent fails nothing. */
const sandbox =
  (backend: SandboxBackend): Check =>
  async () => {
    const problem = await problemWith(backend);
    return problem
      ? { status: 'warn', message: problem }
      : ok(`Sandbox for ${backend.languages.join(', ')}: ${backend.isolation}`);
  };
const sandboxes = Object.fromEntries(
  [quickjs(), bubblewrap(), gvisor()].map((backend) => [backend.name, sandbox(backend)]),
);

/** What `perdure doctor` checks, in order. */
export const CHECKS: Record<string, Check> = { node, store, disk, lease, keys, ...sandboxes, agents };
