import { resolve } from 'node:path';
import { z } from 'zod';
import { isRecord } from '../kernel/json.js';
import type { Toolkit } from '../tool/tool.js';
import { IGNORED_KEYS, optionsOf, REFUSED_KEYS, TYPES } from '../toolkits/mcp/block.js';
import { type McpConfig, readConfig, subjectOf, wrapperKey } from '../toolkits/mcp/config.js';
import { mcpToolkit } from '../toolkits/mcp/index.js';
import { flag, keys, positive, text, word } from './fields.js';
import type { KeyPath, Source } from './source.js';
import { mcpServer } from './toolkits.js';
import type { Variables } from './variables.js';

// The toolkit says why it refuses some of these, which "unknown key" would not.
const editorKeys = [...IGNORED_KEYS, 'sandbox', ...Object.keys(REFUSED_KEYS)].map((key) => [key, z.unknown()]);

const server = keys({
  ...mcpServer.shape,
  env: z.record(z.string(), z.union([...word.in.options, z.null()])),
  instructions: flag.describe("Whether the model is given the server's own instructions. Default true."),
  type: z.enum(TYPES),
  envFile: text.describe('A .env file with more variables for the command.'),
  disabled: flag,
  timeout: positive.describe('In milliseconds.'),
  ...Object.fromEntries(editorKeys),
}).meta({ id: 'mcpServer' });

const byName = z.record(z.string(), server);
const serversOrOne = z.union([byName, server]).optional();
/** Servers by name, or all of an editor's file, whose keys are also names that a server may have. */
const pasted = z
  .object({
    mcpServers: serversOrOne,
    servers: serversOrOne,
    inputs: z.union([z.array(z.unknown()), server]).optional(),
  })
  .catchall(server);

export const mcpKeys = {
  mcp: z
    .union([text, pasted])
    .meta({ id: 'mcp', description: 'MCP servers by name, or the path of a file such as .mcp.json.' }),
  mcpServers: byName.describe('MCP servers by name, as .mcp.json spells it.'),
};

type Given = { mcp?: string | Record<string, unknown>; mcpServers?: Record<string, unknown> };

/** One toolkit for all of an agent's servers, so that tools of the same name are told apart. */
export function mcpOf(
  source: Source,
  at: KeyPath,
  { mcp, mcpServers }: Given,
  folder: string,
  env: Variables,
  secrets: readonly string[],
): Toolkit[] {
  const config: McpConfig =
    typeof mcp === 'string'
      ? source.at([...at, 'mcp'], () => readConfig(resolve(folder, mcp), env))
      : { servers: [], secrets: [] };
  const add = (path: KeyPath, blocks: unknown): void => {
    for (const [name, block] of Object.entries(isRecord(blocks) ? blocks : {})) {
      const here = [...at, ...path, name];
      if (!isRecord(block)) continue;
      if (config.servers.some(([taken]) => taken === name))
        throw source.error([{ path: here, message: `${subjectOf(name)} is given twice. Rename one.` }]);
      const options = source.at(here, () => optionsOf('The server', block, folder));
      if (options) config.servers.push([name, options]);
    }
  };
  if (isRecord(mcp)) {
    const key = wrapperKey(mcp);
    add(['mcp'], key ? { ...mcp, [key]: undefined } : mcp);
    if (key) add(['mcp', key], mcp[key]);
  }
  add(['mcpServers'], mcpServers);
  return config.servers.length > 0 ? [mcpToolkit({ ...config, secrets: [...config.secrets, ...secrets] })] : [];
}
