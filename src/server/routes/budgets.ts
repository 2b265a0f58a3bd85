import { z } from 'zod';
import { byOf } from '../access.js';
import { type Route, route, SESSION } from '../route.js';
import { By, Usage } from '../schemas.js';

const Per = z.enum(['day', 'month']).nullable();

const Budget = z.object({
  name: z.string(),
  usd: z.number().nullable(),
  spentUsd: z.number(),
  reservedUsd: z.number(),
  tokens: z.int().nullable(),
  spentTokens: z.int(),
  reservedTokens: z.int(),
  per: Per,
  resetsAt: z.int().nullable(),
});

export const budgetRoutes: Route[] = [
  route({
    method: 'GET',
    path: '/v1/budgets',
    role: 'viewer',
    summary: "List the tenant's budgets.",
    response: z.object({ budgets: z.array(Budget) }),
    handle: async ({ tenant }) => ({ budgets: await tenant.budgets.list() }),
  }),
  route({
    method: 'GET',
    path: '/v1/budgets/:budget',
    role: 'viewer',
    summary: 'Show what a budget allows, and what it has spent.',
    response: Budget,
    handle: ({ tenant, param }) => tenant.budgets.get(param('budget')),
  }),
  route({
    method: 'POST',
    path: '/v1/budgets',
    role: 'admin',
    summary: 'Make a budget or change it, and resume the sessions that wait on it. Null removes a cap.',
    body: z.strictObject({
      name: z.string(),
      usd: z.number().nullish(),
      tokens: z.number().nullish(),
      per: Per.optional(),
      by: By,
    }),
    response: Budget,
    handle: ({ tenant, caller, body: { name, by, ...caps } }) =>
      tenant.budgets.set(name, caps, { by: byOf(caller, by) }),
  }),
  route({
    method: 'GET',
    path: `${SESSION}/cost`,
    role: 'viewer',
    summary: 'Show what a session and its children have spent, by role, model and agent.',
    response: z.object({
      total: Usage,
      estimatedUsd: z.number(),
      byRole: z.array(Usage.extend({ role: z.string().nullable() })),
      byModel: z.array(Usage.extend({ model: z.string() })),
      byAgent: z.array(Usage.extend({ agent: z.string() })),
    }),
    handle: ({ tenant, session }) => tenant.cost(session.id),
  }),
];
