import { z } from 'zod';
import { type Route, route } from '../route.js';
import { PageQuery, State, Usage } from '../schemas.js';

const Interval = z.object({ low: z.number(), high: z.number() });
const Rate = z.number().nullable();

const Summary = z.object({
  id: z.string(),
  agent: z.string(),
  dataset: z.string().nullable(),
  status: z.enum(['running', 'completed', 'stopped']),
  stopReason: z.enum(['budget', 'interrupted']).nullable(),
  planned: z.object({ cases: z.int(), trials: z.int() }),
  createdAt: z.int(),
  cases: z.int(),
  trials: z.int(),
  passRate: z.number(),
  passHatK: z.record(z.string(), z.number()),
  completionRate: z.number(),
  toolCallAccuracy: Rate,
  scores: z.record(z.string(), z.number()),
  latencyMs: z.object({ mean: z.number(), p50: z.number(), p90: z.number(), p99: z.number() }).nullable(),
  usage: Usage,
  intervals: z.object({
    passRate: Interval,
    passHatK: z.record(z.string(), Interval),
    completionRate: Interval,
    toolCallAccuracy: Interval.nullable(),
    latencyMs: Interval.nullable(),
    tokens: Interval.nullable(),
    usd: Interval.nullable(),
  }),
});

const Trial = z.object({
  trial: z.int(),
  sessionId: z.string(),
  status: State.shape.status,
  output: z.unknown(),
  passed: z.boolean(),
  scores: z.record(z.string(), z.object({ value: z.number(), passed: z.boolean(), reason: z.string().optional() })),
  error: z.string().nullable(),
  toolCallAccuracy: Rate,
  latencyMs: z.number().nullable(),
  usage: Usage,
});

const Case = z.object({ id: z.string(), input: z.unknown() });

const Result = Case.extend({
  expected: z.unknown().optional(),
  tools: z.array(z.object({ tool: z.string(), args: z.unknown().optional() })).optional(),
  stubs: z.array(z.looseObject({ tool: z.string() })).optional(),
  metadata: z.record(z.string(), z.unknown()).optional(),
  passRate: Rate,
  trials: z.array(Trial),
});

const Change = z.enum(['regressed', 'improved', 'unchanged', 'added', 'removed']);

export const evalRoutes: Route[] = [
  route({
    method: 'GET',
    path: '/v1/evals',
    role: 'viewer',
    summary: 'List evaluation runs with their reports, newest first.',
    query: PageQuery,
    response: z.object({ runs: z.array(Summary), next: z.string().nullable() }),
    async handle({ tenant, query }) {
      const { items, next } = await tenant.evals.list(query);
      return { runs: items, next };
    },
  }),
  route({
    method: 'GET',
    path: '/v1/evals/:run',
    role: 'viewer',
    summary: 'Show an evaluation run, with its cases and their trials.',
    response: Summary.extend({ results: z.array(Result) }),
    handle: ({ tenant, param }) => tenant.evals.get(param('run')),
  }),
  route({
    method: 'GET',
    path: '/v1/evals/:run/compare',
    role: 'viewer',
    summary: 'Compare this run, as the baseline, with another, case by case.',
    find: ({ tenant, param }) => tenant.evals.get(param('run')),
    query: z.strictObject({ with: z.string() }),
    response: z.object({
      baseline: Summary,
      candidate: Summary,
      regressed: z.int(),
      improved: z.int(),
      passRateChange: z.number(),
      interval: Interval.nullable(),
      cases: z.array(Case.extend({ change: Change, baseline: Rate, candidate: Rate })),
    }),
    handle: ({ tenant, param, query }) => tenant.evals.compare(param('run'), query.with),
  }),
];
