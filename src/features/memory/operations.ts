import { z } from 'zod';
import { acceptCount, acceptId } from '../accept.js';
import { operation } from '../operation.js';
import { paged } from '../paging.js';
import { PageQuery, Time } from '../shapes.js';
import { acceptMemories, acceptScope, LONGEST_CHARS, MOST_AT_ONCE } from './accept.js';

const InScope = z.strictObject({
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

export const listScopes = operation({
  name: 'memoryScopes',
  http: 'GET /v1/memories/scopes',
  role: 'viewer',
  summary: 'List up to 1,000 scopes that hold memories, in order of name, from the one that follows `after`.',
  input: z.strictObject({ after: z.string().optional() }),
  output: z.object({ scopes: z.array(z.object({ name: z.string(), memories: z.int() })) }),
  run: async ({ core, tenant }, { after }) => ({
    scopes: await core.memories.scopes(tenant, after && acceptId(core, 'scope', after)),
  }),
});

export const listMemories = operation({
  name: 'memory.list',
  http: 'GET /v1/memories',
  role: 'viewer',
  summary: "List a scope's memories, the last to arrive first.",
  input: PageQuery.extend(InScope.shape),
  output: z.object({ memories: z.array(Memory), next: z.string().nullable() }),
  async run(context, { scope: name, ...page }) {
    const scope = acceptScope(context, name);
    const { items, next } = await paged(
      page,
      (limit, after) => context.core.memories.list(scope, limit, after?.[0]),
      ([number]) => [number, 'memory'],
    );
    return { memories: items.map(([, memory]) => memory), next };
  },
});

export const remember = operation({
  name: 'memory.remember',
  http: 'POST /v1/memories',
  role: 'operator',
  summary: 'Store up to 1,000 memories. Each replaces the one with its id.',
  repeatable: true,
  input: InScope.extend({ memories: z.array(NewMemory) }),
  status: 201,
  output: z.object({ ids: z.array(z.string()) }),
  async run(context, input) {
    const scope = acceptScope(context, input.scope);
    const memories = acceptMemories(context.core, input.memories);
    if (memories.length > 0) await context.core.memories.remember(scope, memories);
    return { ids: memories.map(({ id }) => id) };
  },
});

export const recall = operation({
  name: 'memory.recall',
  http: 'POST /v1/memories/recall',
  // A search may make a paid call to the embedding model.
  role: 'operator',
  summary: 'Search a scope. The query is plain text.',
  repeatable: true,
  input: InScope.extend({ query: z.string(), limit: z.int().optional(), tokens: z.int().optional() }),
  output: z.object({ memories: z.array(z.object({ id: z.string(), text: z.string(), score: z.number() })) }),
  async run(context, { scope, query, limit = 10, tokens = Number.MAX_SAFE_INTEGER }) {
    const { memories, secrets } = context.core;
    const most = { limit: acceptCount('limit', limit, 1, MOST_AT_ONCE), tokens: acceptCount('tokens', tokens, 1) };
    const text = secrets.scrubText(query).slice(0, LONGEST_CHARS);
    return { memories: await memories.recall(acceptScope(context, scope), text, most) };
  },
});

export const forget = operation({
  name: 'memory.forget',
  http: 'POST /v1/memories/forget',
  role: 'operator',
  summary: 'Erase one memory.',
  repeatable: true,
  input: InScope.extend({ id: z.string() }),
  output: z.object({ forgotten: z.boolean() }),
  async run(context, { scope, id }) {
    const { core } = context;
    return { forgotten: (await core.memories.erase(acceptScope(context, scope), acceptId(core, 'memory id', id))) > 0 };
  },
});

export const refresh = operation({
  name: 'memory.refresh',
  http: 'POST /v1/memories/refresh',
  role: 'admin',
  summary: "Erase a scope's expired memories, and embed those that the embedding model has not seen.",
  repeatable: true,
  input: InScope,
  output: z.object({ expired: z.int(), embedded: z.int() }),
  async run(context, input) {
    const { memories } = context.core;
    const scope = acceptScope(context, input.scope);
    return { expired: await memories.expire(scope), embedded: await memories.embedMissing(scope) };
  },
});

export const forgetAll = operation({
  name: 'memory.forgetAll',
  http: 'DELETE /v1/memories',
  role: 'admin',
  summary: 'Erase a whole scope.',
  repeatable: true,
  input: InScope,
  output: z.object({ erased: z.int() }),
  run: async (context, { scope }) => ({ erased: await context.core.memories.erase(acceptScope(context, scope)) }),
});
