import { z } from 'zod';
import { isUsersName } from '../../runtime/registry.js';
import { type Route, route } from '../route.js';

const Agent = z.object({
  name: z.string(),
  kind: z.string(),
  description: z.string().optional(),
  input: z.unknown().optional().describe('The JSON Schema of its input, if it has one.'),
});

export const agentRoutes: Route[] = [
  route({
    method: 'GET',
    path: '/v1/agents',
    role: 'viewer',
    summary: 'List the agents and workflows that this server can start. The first is the default.',
    response: z.object({ agents: z.array(Agent) }),
    handle: ({ server }) => ({
      agents: [...server.core.registry.all.values()]
        .filter(({ name }) => isUsersName(name))
        .map(({ name, kind, description, input }) => ({ name, kind, description, input: input?.json })),
    }),
  }),
];
