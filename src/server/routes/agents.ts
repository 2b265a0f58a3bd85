import { z } from 'zod';
import { isUsersName } from '../../runtime/registry.js';
import { type Route, route } from '../route.js';

const Agent = z.object({
  name: z.string(),
  kind: z.string(),
  description: z.string().optional(),
  input: z.unknown().optional().describe('The JSON Schema of its input, if it has one.'),
});

const Problem = z.object({
  session: z.string(),
  tenant: z.string().optional(),
  reason: z.string(),
  message: z.string(),
});

export const agentRoutes: Route[] = [
  route({
    method: 'GET',
    path: '/v1/check',
    role: 'admin',
    summary:
      "Replay every unfinished session against this server's code, and name those that it would hold. Nothing runs.",
    response: z.object({ ok: z.boolean(), checked: z.int(), problems: z.array(Problem) }),
    handle: ({ tenant, request }) => tenant.check({ signal: request.signal }),
  }),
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
