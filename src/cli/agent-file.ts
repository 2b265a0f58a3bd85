import { basename, extname } from 'node:path';
import { type Definition, isDefinition } from '../definition/definition.js';
import { PerdureError } from '../kernel/errors.js';
import { isRecord } from '../kernel/json.js';
import type { RuntimeOptions } from '../runtime/options.js';

export interface AgentFile {
  /** The first is the default. */
  agents: [Definition, ...Definition[]];
  /** The file's other options for `createRuntime`. */
  config: Omit<RuntimeOptions, 'agents'>;
}

/** Gives what a module would export: `default`, and perhaps `config`. */
type Loader = (path: string) => Promise<{ default?: unknown; config?: unknown }>;

const script: Loader = async (path) => (await import('./script-file.js')).importScript(path);
const data: Loader = async (path) => {
  const { agents, ...config } = await (await import('../agent-files/load.js')).loadAgents(path);
  return { default: agents, config };
};

const python: Loader = async (path) => {
  const name = basename(path, extname(path)).replace(/[^\w-]/g, '_');
  return { default: (await import('../harness/python/index.js')).fromPython(path, { name }) };
};

const LOADERS: Record<string, Loader> = {
  '.ts': script,
  '.mts': script,
  '.js': script,
  '.mjs': script,
  '.yaml': data,
  '.yml': data,
  '.md': data,
  '.py': python,
};

export async function loadAgentFile(path: string): Promise<AgentFile> {
  const load = LOADERS[extname(path).toLowerCase()];
  if (!load) {
    throw new PerdureError(
      'invalid_input',
      `"${path}" is not an agent file, whose name ends in ${Object.keys(LOADERS).join(', ')}. To make one: perdure init`,
    );
  }
  const { default: exported, config = {} } = await load(path);
  const all: unknown[] = Array.isArray(exported) ? exported : [exported];
  const [first, ...rest] = all;
  if (!isDefinition(first) || !rest.every(isDefinition)) {
    throw new PerdureError(
      'invalid_config',
      `The default export of ${path} must be an agent, a workflow or an array of them. Write: export default agent({ … })`,
    );
  }
  if (!isRecord(config) || 'agents' in config) {
    throw new PerdureError(
      'invalid_config',
      `The "config" export of ${path} must be an object of createRuntime's options, without "agents".`,
    );
  }
  return { agents: [first, ...rest], config };
}
