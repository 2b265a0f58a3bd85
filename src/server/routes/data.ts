import { z } from 'zod';
import { readText } from '../body.js';
import { type Route, route, SESSION } from '../route.js';

// JSON Lines has no registered type, and clients try to parse any that has "json" in it as one value.
const JSON_LINES = 'text/plain';
const Duration = z.partialRecord(z.enum(['ms', 'seconds', 'minutes', 'hours', 'days']), z.number().nonnegative());
const Removal = z.object({ removed: z.array(z.string()) });

/** Reads the store at the reader's pace. A failure cuts the body off before its last line, which an import notices. */
function download(lines: AsyncGenerator<string>): Response {
  const body = new ReadableStream({
    async pull(controller) {
      const { done, value } = await lines.next();
      if (done) controller.close();
      else controller.enqueue(Buffer.from(value));
    },
    cancel: async () => void (await lines.return(undefined)),
  });
  return new Response(body, {
    headers: {
      'content-type': `${JSON_LINES}; charset=utf-8`,
      'content-disposition': 'attachment; filename="sessions.jsonl"',
      'x-content-type-options': 'nosniff',
    },
  });
}

export const dataRoutes: Route[] = [
  route({
    method: 'GET',
    path: `${SESSION}/export`,
    role: 'operator',
    summary: 'Export a session with its children and history, as JSON Lines.',
    produces: [JSON_LINES],
    handle: ({ tenant, session }) => download(tenant.export([session.id])),
  }),
  route({
    method: 'GET',
    path: '/v1/export',
    role: 'admin',
    summary: "Export all of the tenant's sessions, as JSON Lines.",
    produces: [JSON_LINES],
    handle: ({ tenant }) => download(tenant.export()),
  }),
  route({
    method: 'POST',
    path: '/v1/import',
    role: 'admin',
    summary: 'Import the body: an export, or with `agent` Chat Completions transcripts. All of it is stored, or none.',
    query: z.strictObject({ agent: z.string().optional(), id: z.string().optional() }),
    status: 201,
    response: z.object({ imported: z.array(z.string()) }),
    handle: async ({ tenant, request, server, query }) =>
      tenant.import(await readText(request, server.core.limits.messageBytes), query),
  }),
  route({
    method: 'DELETE',
    path: SESSION,
    role: 'admin',
    summary: 'Remove a session and its children. One that is unfinished gives 409, unless `force` is true.',
    query: z.strictObject({ force: z.enum(['true', 'false']).optional() }),
    response: Removal,
    handle: ({ tenant, session, query }) => tenant.remove(session.id, { force: query.force === 'true' }),
  }),
  route({
    method: 'POST',
    path: '/v1/prune',
    role: 'admin',
    summary: 'Remove the finished sessions that have not changed for some time.',
    body: z.strictObject({ olderThan: Duration, dryRun: z.boolean().optional() }),
    response: Removal,
    handle: ({ tenant, body }) => tenant.prune(body),
  }),
];
