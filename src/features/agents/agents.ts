import type { Definition } from '../../definition/definition.js';
import { PerdureError } from '../../kernel/errors.js';
import { checkName } from '../../kernel/options.js';
import { noSuchAgent } from '../../runtime/registry.js';
import type { Startable } from '../../runtime/roster.js';
import type { TenantScope } from '../operation.js';
import type { AgentInfo } from './api.js';

/** What the caller can start by name, as of the roster's last refresh. */
export function agentsFor({ core: { roster }, user }: TenantScope): Startable[] {
  return roster.all.filter(({ forUsers }) => !user || forUsers);
}

export function infoOf({ name, kind, description, input }: Startable): AgentInfo {
  return { name, kind, description, input: input?.json };
}

/** The name under which to store a session of this agent. Rejects unless the caller may start it. */
export async function nameToStart({ core, user }: TenantScope, agent: string | Definition): Promise<string> {
  const { registry, roster, options } = core;
  if (typeof agent !== 'string') return registry.nameOf(agent);
  await roster.refresh(agent);
  const found = roster.find(agent);
  // The words are the same whether or not there is such an agent, and name no other.
  if (user && !(found?.forUsers && roster.all.includes(found)))
    throw new PerdureError(
      'forbidden',
      roster.all.length === 0
        ? 'No agent can be used yet, since no worker has started on this store.'
        : `The role user may use only agents that have "forUsers", and "${agent.slice(0, 64)}" is not one.`,
    );
  if (registry.all.size > 0) return registry.nameOf(agent);
  if (found) return found.name;
  // A web tier may come up before the store's first worker. The session is then held until one has the agent.
  if (roster.all.length > 0 || options.worker !== false)
    throw noSuchAgent(
      agent,
      roster.all.map(({ name }) => name),
    );
  checkName('agent', agent);
  return agent;
}
