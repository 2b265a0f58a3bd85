import { z } from 'zod';
import { AuditFilter } from '../../features/audit/shapes.js';
import type { AuditEntry } from '../../trace/audit.js';
import { auditCsv } from '../../trace/audit-csv.js';
import { download, JSON_LINES } from '../download.js';
import { type Route, route } from '../route.js';

const CSV = 'text/csv';

async function* jsonLines(entries: AsyncIterable<AuditEntry>): AsyncGenerator<string> {
  for await (const entry of entries) yield `${JSON.stringify(entry)}\n`;
}

export const auditRoutes: Route[] = [
  route({
    method: 'GET',
    path: '/v1/audit',
    role: 'admin',
    summary: 'Stream who did what, when, and who allowed it, oldest first.',
    query: AuditFilter.extend({ format: z.enum(['jsonl', 'csv']).optional() }),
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
];
