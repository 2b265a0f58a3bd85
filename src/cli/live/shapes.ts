import { type Blueprint, toolsOf } from '../../agent/setup.js';
import { DEFAULT_TENANT } from '../../api/tenant.js';
import { newRoot } from '../../features/sessions/create.js';
import { noUsage } from '../../kernel/journal.js';
import type { SessionRow } from '../../kernel/store.js';
import type { ModelRequest, ProviderTool } from '../../model/types.js';
import type { Core } from '../../runtime/core.js';
import { mayCall } from '../../tool/policy.js';

/** The parts of an agent's requests that a provider may refuse for their shape. They hold none of the file's code. */
export interface Shapes {
  agent: string;
  request: Pick<ModelRequest, 'tools' | 'toolChoice' | 'outputSchema'>;
  providerTools: ProviderTool[];
}

/** Others, such as a provider's client for MCP servers, could act on the user's systems. */
const HARMLESS_PROVIDER_TOOLS = ['web_search', 'code_execution'];

/** Lists the agent's tools as a turn would, so its toolkits connect. Undefined if it has neither tools nor an output schema. */
export async function shapesOf(core: Core, agent: string, blueprint: Blueprint): Promise<Shapes | undefined> {
  const { services } = core;
  const { policy, roles = [], toolChoice } = blueprint.options;
  const ofRoles = roles.flatMap((role) => services.guards.roles[role] ?? []);
  const layers = [...services.guards.policies, policy ? [policy] : [], ofRoles].filter((layer) => layer.length > 0);
  const all = await toolsOf(blueprint, services, { session: standIn(core, agent) });
  const tools = all.tools
    .filter(({ name }) => mayCall(layers, name))
    .map(({ name, description, schema }) => ({ name, description, inputSchema: schema.json }));
  const outputSchema = blueprint.output?.json;
  const providerTools = blueprint.providerTools.filter(
    ({ name }) => HARMLESS_PROVIDER_TOOLS.includes(name) && mayCall(layers, name),
  );
  if (tools.length + providerTools.length === 0 && !outputSchema) return undefined;
  return { agent, request: { tools, toolChoice, outputSchema }, providerTools };
}

/** A session that is never stored. It has a user, since an agent's memory tools need one. */
function standIn(core: Core, agent: string): SessionRow {
  const session = newRoot(core, DEFAULT_TENANT, agent, undefined, {});
  session.settings.own.user = 'doctor';
  return {
    ...session,
    seq: 0,
    status: 'running',
    summary: { usage: noUsage() },
    wakeAt: null,
    createdAt: 0,
    updatedAt: 0,
  };
}
