import { z } from 'zod';
import { type Route, route, SESSION } from '../route.js';
import { State, Usage } from '../schemas.js';

const Tree = z.object({
  id: z.string(),
  agent: z.string(),
  status: State.shape.status,
  seq: z.int(),
  usage: Usage,
  forkedAt: z.int().nullable(),
  checkpoints: z.array(z.object({ name: z.string(), seq: z.int() })),
  children: z.array(z.unknown()).describe('Trees of this same shape.'),
  forks: z.array(z.unknown()).describe('Trees of this same shape.'),
});

const Branch = z.object({
  id: z.string(),
  status: State.shape.status,
  output: z.unknown(),
  moves: z.array(z.looseObject({ seq: z.int(), kind: z.enum(['input', 'reply', 'call', 'decision', 'child', 'end']) })),
  usage: Usage,
  runningMs: z.number(),
});

export const familyRoutes: Route[] = [
  route({
    method: 'GET',
    path: `${SESSION}/tree`,
    role: 'viewer',
    summary: "Get a session's family: its oldest ancestor, with all forks and children.",
    response: Tree,
    handle: ({ tenant, session }) => tenant.tree(session.id),
  }),
  route({
    method: 'GET',
    path: `${SESSION}/diff`,
    role: 'viewer',
    summary: 'Find where a session and another part, and what each has done since.',
    query: z.strictObject({ with: z.string() }),
    response: z.object({ sharedSeq: z.int(), branches: z.array(Branch) }),
    handle: ({ tenant, session, query }) => tenant.diff(session.id, query.with),
  }),
];
