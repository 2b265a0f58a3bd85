import { z } from 'zod';
import { operation } from '../operation.js';
import { findSession } from '../sessions/find.js';
import { By, Usage } from '../shapes.js';
import { allBudgets, findBudget, Per, setCaps } from './caps.js';
import { costOf } from './cost.js';
import { spendOf } from './spend.js';

const Budget = z.object({
  name: z.string(),
  usd: z.number().nullable(),
  spentUsd: z.number(),
  reservedUsd: z.number(),
  tokens: z.int().nullable(),
  spentTokens: z.int(),
  reservedTokens: z.int(),
  units: z.int().nullish().describe('This and the next two are given for a budget that counts units.'),
  spentUnits: z.int().optional(),
  reservedUnits: z.int().optional(),
  per: Per,
  resetsAt: z.int().nullable(),
});

export const listBudgets = operation({
  name: 'budgets.list',
  http: 'GET /v1/budgets',
  role: 'viewer',
  summary: "List the tenant's budgets.",
  output: z.object({ budgets: z.array(Budget) }),
  run: async (context) => ({ budgets: await allBudgets(context) }),
});

export const getBudget = operation({
  name: 'budgets.get',
  http: 'GET /v1/budgets/:budget',
  role: 'viewer',
  summary: 'Show what a budget allows, and what it has spent.',
  output: Budget,
  run: (context) => findBudget(context, context.params.budget),
});

export const setBudget = operation({
  name: 'budgets.set',
  http: 'POST /v1/budgets',
  role: 'admin',
  summary: 'Make a budget or change it, and resume the sessions that wait on it. Null removes a cap.',
  repeatable: true,
  audit: 'budget.set',
  input: z.strictObject({
    name: z.string(),
    usd: z.number().nullish(),
    tokens: z.number().nullish(),
    units: z.number().nullish(),
    per: Per.optional(),
    by: By,
  }),
  output: Budget,
  run: (context, { name, usd, tokens, units, per }) => setCaps(context, name, { usd, tokens, units, per }),
});

export const cost = operation({
  name: 'cost',
  http: 'GET /v1/sessions/:id/cost',
  role: 'viewer',
  users: 'costs',
  summary: 'Show what a session and its children have spent, by role, model and agent.',
  output: z.object({
    total: Usage,
    estimatedUsd: z.number(),
    byRole: z.array(Usage.extend({ role: z.string().nullable() })),
    byModel: z.array(Usage.extend({ model: z.string() })),
    byAgent: z.array(Usage.extend({ agent: z.string() })),
  }),
  find: findSession,
  run: ({ core, found }) => costOf(core, found),
});

export const spend = operation({
  name: 'spend',
  http: 'GET /v1/spend',
  role: 'viewer',
  summary: 'Show what the tenant has spent on models in each of the latest hours or days, by agent and model.',
  input: z.strictObject({ per: z.enum(['hour', 'day']).optional(), periods: z.int().min(1).max(366).optional() }),
  output: z.object({
    starts: z.array(z.int()),
    lines: z.array(Usage.extend({ start: z.int(), agent: z.string(), model: z.string() })),
    complete: z.boolean(),
  }),
  run: ({ core, tenant }, options) => spendOf(core, tenant, options),
});
