import type { AgentInfo } from '../../features/agents/api.js';
import { PerdureError } from '../../kernel/errors.js';
import { loadAgentFile } from '../agent-file.js';
import type { AddCommand, Globals } from '../flags.js';
import { clientOf } from '../open.js';
import { print, printJson } from '../output.js';
import { oneLine, table } from '../text.js';

export const agents: AddCommand = (program, globals) => {
  program
    .command('agents')
    .description('List the agents and workflows of a file, or of the server at --url. The first is the default')
    .argument('[file]', 'the agent file; leave it out with --url')
    .action(async (path: string | undefined) => {
      const found = await agentsOf(globals, path);
      if (globals.json) return printJson(found);
      const rows = found.map(({ name, kind, description = '' }) => [name, oneLine(kind), oneLine(description, 100)]);
      print(table([['NAME', 'KIND', 'DESCRIPTION'], ...rows]));
    });
};

async function agentsOf(globals: Globals, path: string | undefined): Promise<AgentInfo[]> {
  const client = await clientOf(globals);
  if (client && path === undefined) return client.agents();
  if (client || path === undefined)
    throw new PerdureError(
      'invalid_input',
      'Name either an agent file or a server with --url. A store holds no agents.',
    );
  // Before the others, since a script's own imports cannot be loaded while the same modules are being imported here.
  const file = await loadAgentFile(path);
  const { Registry } = await import('../../runtime/registry.js');
  const { infoOf } = await import('../../features/agents/agents.js');
  return new Registry(file.agents).startable.map(infoOf);
}
