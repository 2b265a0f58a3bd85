import { z } from 'zod';
import { AUDIT_KINDS, type AuditEntry } from '../../trace/audit.js';
import { auditCsv } from '../../trace/audit-csv.js';
import { download, JSON_LINES } from '../download.js';
import { type Route, route } from '../route.js';
import { Time } from '../schemas.js';

const CSV = 'text/csv';
const Head = z.object({ log: z.string(), seq: z.int(), hash: z.string() });

async function* jsonLines(entries: AsyncIterable<AuditEntry>): AsyncGenerator<string> {
  for await (const entry of entries) yield `${JSON.stringify(entry)}\n`;
}

export const auditRoutes: Route[] = [
  route({
    method: 'GET',
    path: '/v1/audit',
    role: 'admin',
    summary: 'Stream who did what, when, and who allowed it, oldest first.',
    query: z.strictObject({
      session: z.string().optional(),
      tool: z.string().optional(),
      actor: z.string().optional(),
      kind: z.enum(AUDIT_KINDS).optional(),
      since: Time.optional(),
      until: Time.optional(),
      format: z.enum(['jsonl', 'csv']).optional(),
    }),
    produces: [JSON_LINES, CSV],
    async handle({ tenant, query: { format, ...filter } }) {
      // Once the stream has begun, it is too late for a 404.
      if (filter.session !== undefined) await tenant.session(filter.session).state();
      const entries = tenant.audit.entries(filter);
      return format === 'csv'
        ? download(auditCsv(entries), 'audit.csv', CSV)
        : download(jsonLines(entries), 'audit.jsonl');
    },
  }),
  route({
    method: 'POST',
    path: '/v1/audit/verify',
    role: 'admin',
    summary: "Check the hash chains of the tenant's logs. `anchors` are the `heads` of an earlier answer.",
    body: z.strictObject({ session: z.string().optional(), anchors: z.array(Head).optional() }),
    response: z.object({
      ok: z.boolean(),
      problems: z.array(z.object({ log: z.string(), seq: z.int(), problem: z.string() })),
      heads: z.array(Head),
    }),
    handle: ({ tenant, body }) => tenant.audit.verify(body),
  }),
];
