import { z } from 'zod';
import { GROUPINGS } from '../../prompts/groupings.js';
import { byOf } from '../access.js';
import { type GuardedCall, type Route, route } from '../route.js';
import { By, Time, Usage } from '../schemas.js';

const PROMPT = '/v1/prompts/:name';

const Shares = z.array(z.strictObject({ version: z.int(), weight: z.number() }));
const Info = z.object({
  name: z.string(),
  versions: z.int(),
  labels: z.record(z.string(), Shares),
  updatedAt: z.int(),
});
const Version = z.object({
  name: z.string(),
  version: z.int(),
  template: z.string(),
  variables: z.array(z.string()),
  note: z.string().nullable(),
  by: z.string().nullable(),
  time: z.int(),
});
const Line = z.object({ change: z.enum(['same', 'added', 'removed']), text: z.string() });
const Filter = z.strictObject({
  version: z.coerce.number().int().optional(),
  since: Time.optional(),
  until: Time.optional(),
});
const Group = z.object({
  group: z.string(),
  sessions: z.int(),
  turns: z.int(),
  ended: z.int(),
  success: z.object({ rate: z.number(), low: z.number(), high: z.number() }).nullable(),
  stepsPerTurn: z.number(),
  callsPerTurn: z.number(),
  tools: z.array(z.object({ tool: z.string(), calls: z.int(), errors: z.int() })),
  latencyMs: z.object({ p50: z.number(), p95: z.number() }).nullable(),
  usage: Usage,
  usdPerTurn: z.number(),
});
const Call = z.object({
  version: z.int(),
  sessionId: z.string(),
  seq: z.int(),
  time: z.int(),
  tool: z.string(),
  args: z.unknown(),
  outcome: z.string().nullable(),
});

const find = ({ tenant, param }: GuardedCall): Promise<unknown> => tenant.prompts.info(param('name'));
const reading = { method: 'GET', role: 'viewer', find } as const;

export const promptRoutes: Route[] = [
  route({
    method: 'GET',
    path: '/v1/prompts',
    role: 'viewer',
    summary: 'List prompts, with their labels.',
    response: z.object({ prompts: z.array(Info) }),
    handle: async ({ tenant }) => ({ prompts: await tenant.prompts.list() }),
  }),
  route({
    ...reading,
    path: PROMPT,
    summary: "Get a prompt's labels and its number of versions.",
    response: Info,
    handle: ({ tenant, param }) => tenant.prompts.info(param('name')),
  }),
  route({
    ...reading,
    path: `${PROMPT}/versions`,
    summary: "List a prompt's versions, oldest first.",
    response: z.object({ versions: z.array(Version) }),
    handle: async ({ tenant, param }) => ({ versions: await tenant.prompts.versions(param('name')) }),
  }),
  route({
    ...reading,
    path: `${PROMPT}/versions/:version`,
    summary: 'Get a version, by its number or a label.',
    response: Version,
    handle: ({ tenant, param }) => tenant.prompts.get(param('name'), param('version')),
  }),
  route({
    method: 'POST',
    path: '/v1/prompts',
    role: 'admin',
    summary: 'Save a version, unless one has this very text, and point "latest" at it.',
    body: z.strictObject({
      name: z.string(),
      template: z.string(),
      label: z.string().optional(),
      note: z.string().optional(),
      by: By,
    }),
    response: Version,
    handle: ({ tenant, caller, body: { name, template, by, ...options } }) =>
      tenant.prompts.save(name, template, { ...options, by: byOf(caller, by) }),
  }),
  route({
    method: 'PUT',
    path: `${PROMPT}/labels/:label`,
    role: 'admin',
    summary: 'Point a label at a version, or split its sessions between several.',
    find,
    body: z.strictObject({ to: z.union([z.int(), Shares]), by: By }),
    response: Info,
    handle: ({ tenant, param, caller, body }) =>
      tenant.prompts.label(param('name'), param('label'), body.to, { by: byOf(caller, body.by) }),
  }),
  route({
    method: 'POST',
    path: `${PROMPT}/labels/:label/rollback`,
    role: 'admin',
    summary: "Undo a label's last move.",
    find,
    body: z.strictObject({ by: By }),
    response: Info,
    handle: ({ tenant, param, caller, body }) =>
      tenant.prompts.rollback(param('name'), param('label'), { by: byOf(caller, body.by) }),
  }),
  route({
    ...reading,
    path: `${PROMPT}/diff`,
    summary: 'Compare the text of two versions, each named by its number or a label.',
    query: z.strictObject({ from: z.string(), to: z.string() }),
    response: z.object({ from: z.int(), to: z.int(), lines: z.array(Line) }),
    handle: ({ tenant, param, query }) => tenant.prompts.diff(param('name'), query.from, query.to),
  }),
  route({
    ...reading,
    path: `${PROMPT}/compare`,
    summary: 'Compare versions or periods by success, steps, tool use, latency and cost.',
    query: Filter.extend({ per: z.enum(GROUPINGS).optional() }),
    response: z.object({ groups: z.array(Group), truncated: z.boolean() }),
    handle: ({ tenant, param, query }) => tenant.prompts.compare(param('name'), query),
  }),
  route({
    ...reading,
    path: `${PROMPT}/calls`,
    summary: 'List the tool calls that a prompt led to.',
    query: Filter.extend({ tool: z.string().optional(), limit: z.coerce.number().int().optional() }),
    response: z.object({ calls: z.array(Call) }),
    handle: async ({ tenant, param, query }) => ({ calls: await tenant.prompts.calls(param('name'), query) }),
  }),
];
