import { z } from 'zod';
import { acceptId } from '../../runtime/accept.js';
import { type Route, route } from '../route.js';
import { PageQuery, Time } from '../schemas.js';

const Scope = z.strictObject({
  scope: z.string().describe("Any name. An agent keeps a user's memories in `user:NAME`."),
});

const NewMemory = z.strictObject({
  id: z.string().optional(),
  text: z.string(),
  time: Time.optional(),
  importance: z.number().optional(),
  topic: z.string().optional(),
  expiresAt: Time.optional(),
  halfLifeDays: z.number().optional(),
});

const Memory = z.object({
  ...NewMemory.shape,
  id: z.string(),
  time: z.int(),
  importance: z.number(),
  expiresAt: z.int().optional(),
});

export const memoryRoutes: Route[] = [
  route({
    method: 'GET',
    path: '/v1/memories/scopes',
    role: 'viewer',
    summary: 'List up to 1,000 scopes that hold memories, in order of name, from the one that follows `after`.',
    query: z.strictObject({ after: z.string().optional() }),
    response: z.object({ scopes: z.array(z.object({ name: z.string(), memories: z.int() })) }),
    handle: async ({ server: { core }, tenant, query: { after } }) => ({
      scopes: await core.memories.scopes(tenant.name, after && acceptId(core, 'scope', after)),
    }),
  }),
  route({
    method: 'GET',
    path: '/v1/memories',
    role: 'viewer',
    summary: "List a scope's memories, the last to arrive first.",
    query: PageQuery.extend(Scope.shape),
    response: z.object({ memories: z.array(Memory), next: z.string().nullable() }),
    async handle({ tenant, query: { scope, ...page } }) {
      const { items, next } = await tenant.memory(scope).list(page);
      return { memories: items, next };
    },
  }),
  route({
    method: 'POST',
    path: '/v1/memories',
    role: 'operator',
    summary: 'Store up to 1,000 memories. Each replaces the one with its id.',
    body: Scope.extend({ memories: z.array(NewMemory) }),
    status: 201,
    response: z.object({ ids: z.array(z.string()) }),
    handle: ({ tenant, body }) => tenant.memory(body.scope).rememberAll(body.memories),
  }),
  route({
    method: 'POST',
    path: '/v1/memories/recall',
    // A search may make a paid call to the embedding model.
    role: 'operator',
    summary: 'Search a scope. The query is plain text.',
    body: Scope.extend({ query: z.string(), limit: z.int().optional(), tokens: z.int().optional() }),
    response: z.object({ memories: z.array(z.object({ id: z.string(), text: z.string(), score: z.number() })) }),
    handle: async ({ tenant, body: { scope, query, ...options } }) => ({
      memories: await tenant.memory(scope).recall(query, options),
    }),
  }),
  route({
    method: 'POST',
    path: '/v1/memories/forget',
    role: 'operator',
    summary: 'Erase one memory.',
    body: Scope.extend({ id: z.string() }),
    response: z.object({ forgotten: z.boolean() }),
    handle: async ({ tenant, body }) => ({ forgotten: await tenant.memory(body.scope).forget(body.id) }),
  }),
  route({
    method: 'POST',
    path: '/v1/memories/refresh',
    role: 'admin',
    summary: "Erase a scope's expired memories, and embed those that the embedding model has not seen.",
    body: Scope,
    response: z.object({ expired: z.int(), embedded: z.int() }),
    handle: ({ tenant, body }) => tenant.memory(body.scope).refresh(),
  }),
  route({
    method: 'DELETE',
    path: '/v1/memories',
    role: 'admin',
    summary: 'Erase a whole scope.',
    query: Scope,
    response: z.object({ erased: z.int() }),
    handle: async ({ tenant, query }) => ({ erased: await tenant.memory(query.scope).forgetAll() }),
  }),
];
