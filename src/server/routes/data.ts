import { z } from 'zod';
import { byOf } from '../access.js';
import { readText } from '../body.js';
import { download, JSON_LINES } from '../download.js';
import { type Route, route, SESSION } from '../route.js';
import { By } from '../schemas.js';

const Duration = z.partialRecord(z.enum(['ms', 'seconds', 'minutes', 'hours', 'days']), z.number().nonnegative());
const Removal = z.object({ removed: z.array(z.string()), freedBytes: z.int().optional() });

export const dataRoutes: Route[] = [
  route({
    method: 'GET',
    path: `${SESSION}/export`,
    role: 'operator',
    summary: 'Export a session with its children and history, as JSON Lines.',
    produces: [JSON_LINES],
    handle: ({ tenant, session }) => download(tenant.export([session.id]), 'sessions.jsonl'),
  }),
  route({
    method: 'GET',
    path: '/v1/export',
    role: 'admin',
    summary: "Export all of the tenant's sessions, as JSON Lines.",
    produces: [JSON_LINES],
    handle: ({ tenant }) => download(tenant.export(), 'sessions.jsonl'),
  }),
  route({
    method: 'POST',
    path: '/v1/import',
    role: 'admin',
    summary: 'Import the body: an export, or with `agent` Chat Completions transcripts. All of it is stored, or none.',
    query: z.strictObject({ agent: z.string().optional(), id: z.string().optional(), by: By }),
    status: 201,
    response: z.object({ imported: z.array(z.string()) }),
    handle: async ({ tenant, caller, request, server, query }) =>
      tenant.import(await readText(request, server.core.limits.messageBytes), { ...query, by: byOf(caller, query.by) }),
  }),
  route({
    method: 'DELETE',
    path: SESSION,
    role: 'admin',
    summary: 'Remove a session and its children. One that is unfinished gives 409, unless `force` is true.',
    query: z.strictObject({ force: z.enum(['true', 'false']).optional(), by: By }),
    response: Removal,
    handle: ({ tenant, caller, session, query }) =>
      tenant.remove(session.id, { force: query.force === 'true', by: byOf(caller, query.by) }),
  }),
  route({
    method: 'POST',
    path: '/v1/prune',
    role: 'admin',
    summary: 'Remove the finished sessions that have not changed for some time.',
    body: z.strictObject({ olderThan: Duration, dryRun: z.boolean().optional(), by: By }),
    response: Removal,
    handle: ({ tenant, caller, body }) => tenant.prune({ ...body, by: byOf(caller, body.by) }),
  }),
];
