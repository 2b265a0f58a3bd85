import { z } from 'zod';
import { SPAN_KINDS, SPAN_STATUSES } from '../../trace/span.js';
import { operation } from '../operation.js';
import { findSession } from '../sessions/find.js';
import { ProviderUse, State, StoredError, Usage } from '../shapes.js';

const Span = z.object({
  id: z.string(),
  kind: z.enum(SPAN_KINDS),
  name: z.string(),
  sessionId: z.string(),
  seq: z.int(),
  endSeq: z.int().nullable(),
  start: z.int(),
  end: z.int().nullable(),
  status: z.enum(SPAN_STATUSES),
  input: z.unknown().optional(),
  output: z.unknown().optional(),
  error: StoredError.optional(),
  ...ProviderUse.shape,
  warnings: z.array(z.string()).optional().describe("What the provider's package ignored or changed in the request."),
  repairs: z.array(z.string()).optional().describe('What was put right in the reply as the model wrote it.'),
  usage: Usage,
  details: z.record(z.string(), z.union([z.string(), z.number(), z.boolean()])),
  inherited: z.literal(true).optional(),
  children: z.array(z.unknown()).describe('Spans of this same shape.'),
});

export const trace = operation({
  name: 'trace',
  http: 'GET /v1/sessions/:id/trace',
  role: 'viewer',
  users: 'traces',
  summary: "Get a session's trace: a tree of its turns, model calls, tools, guardrails, waits and children.",
  input: z.strictObject({ valueChars: z.int().optional() }),
  output: z.object({
    traceId: z.string(),
    sessionId: z.string(),
    agent: z.string(),
    status: State.shape.status,
    usage: Usage,
    spans: z.array(Span),
  }),
  find: findSession,
  run: async ({ core, found }, options) => (await import('./trace.js')).traceOf(core, found, options),
});

export const modelRequest = operation({
  name: 'modelRequest',
  http: 'GET /v1/sessions/:id/model-request',
  role: 'viewer',
  users: 'traces',
  summary: 'Rebuild the request of the model call that an event belongs to.',
  input: z.strictObject({ seq: z.int() }),
  output: z.object({
    seq: z.int(),
    model: z.string(),
    request: z.unknown(),
    exact: z.boolean(),
    reason: z.string().nullable(),
    changedByHook: z.boolean(),
  }),
  find: findSession,
  run: async ({ core, found }, { seq }) => (await import('./exact-request.js')).exactRequest(core, found, seq),
});
