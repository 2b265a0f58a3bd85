import { z } from 'zod';
import { State, Usage } from '../shapes.js';

const Interval = z.object({ low: z.number(), high: z.number() });
const Rate = z.number().nullable();

export const Summary = z.object({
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

export const Result = Case.extend({
  expected: z.unknown().optional(),
  tools: z.array(z.object({ tool: z.string(), args: z.unknown().optional() })).optional(),
  stubs: z.array(z.looseObject({ tool: z.string() })).optional(),
  metadata: z.record(z.string(), z.unknown()).optional(),
  passRate: Rate,
  trials: z.array(Trial),
});

const Change = z.enum(['regressed', 'improved', 'unchanged', 'added', 'removed']);

export const Comparison = z.object({
  baseline: Summary,
  candidate: Summary,
  regressed: z.int(),
  improved: z.int(),
  passRateChange: z.number(),
  interval: Interval.nullable(),
  cases: z.array(Case.extend({ change: Change, baseline: Rate, candidate: Rate })),
});
