import { isUsersName, type Registry } from '../../runtime/registry.js';
import type { AgentInfo } from './api.js';

/** What can be started by name. The parts of other definitions are left out. */
export function agentsIn(registry: Registry): AgentInfo[] {
  return [...registry.all.values()]
    .filter(({ name }) => isUsersName(name))
    .map(({ name, kind, description, input }) => ({ name, kind, description, input: input?.json }));
}
