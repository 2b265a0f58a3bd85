import { z } from 'zod';
import { operation } from '../operation.js';
import { agentsFor, infoOf } from './agents.js';
import type { AgentInfo } from './api.js';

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

export const listAgents = operation({
  name: 'agents',
  http: 'GET /v1/agents',
  role: 'viewer',
  users: true,
  summary: 'List the agents and workflows that this server can start. The first is the default.',
  output: z.object({ agents: z.array(Agent) }),
  async run(context): Promise<{ agents: AgentInfo[] }> {
    await context.core.roster.refresh();
    return { agents: agentsFor(context).map(infoOf) };
  },
});

export const check = operation({
  name: 'check',
  http: 'GET /v1/check',
  role: 'admin',
  summary:
    "Replay every unfinished session against this server's code, and name those that it would hold. Nothing runs.",
  output: z.object({ ok: z.boolean(), checked: z.int(), problems: z.array(Problem) }),
  run: async ({ core, tenant, signal }) => (await import('./check.js')).checkSessions(core, tenant, { signal }),
});
