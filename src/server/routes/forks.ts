import { z } from 'zod';
import { forkSession } from '../../runtime/fork.js';
import { byOf } from '../access.js';
import { type Route, route, SESSION } from '../route.js';
import { By, State } from '../schemas.js';

const Checkpoint = z.object({ name: z.string(), seq: z.int() });

export const forkRoutes: Route[] = [
  route({
    method: 'POST',
    path: `${SESSION}/forks`,
    role: 'operator',
    summary: 'Fork at a sequence number or a checkpoint. The same id and body again gives 200, and another body 409.',
    body: z.strictObject({
      at: z.union([z.number(), z.string()]).optional(),
      id: z.string().optional(),
      input: z.unknown().optional(),
      effects: z.enum(['ask', 'recorded', 'live']).optional(),
      model: z.string().optional(),
      instructions: z.string().optional(),
      promptVersion: z.int().optional(),
      tools: z.array(z.string()).optional(),
      by: By,
    }),
    status: 201,
    response: State,
    async handle({ server, tenant, session, caller, body }) {
      const fork = await forkSession(server.core, await session.row(), { ...body, by: byOf(caller, body.by) });
      return Response.json(await tenant.session(fork.session.id).state(), { status: fork.created ? 201 : 200 });
    },
  }),
  route({
    method: 'POST',
    path: `${SESSION}/checkpoints`,
    role: 'operator',
    summary: 'Name a sequence number, by default the latest, to fork from later.',
    body: z.strictObject({ name: z.string(), at: z.number().optional() }),
    status: 201,
    response: Checkpoint,
    handle: ({ session, body: { name, at } }) => session.checkpoint(name, { at }),
  }),
  route({
    method: 'GET',
    path: `${SESSION}/checkpoints`,
    role: 'viewer',
    summary: "List a session's checkpoints.",
    response: z.object({ checkpoints: z.array(Checkpoint) }),
    handle: async ({ session }) => ({ checkpoints: await session.checkpoints() }),
  }),
];
