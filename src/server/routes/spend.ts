import { z } from 'zod';
import { spendOf } from '../../runtime/spend.js';
import { type Route, route } from '../route.js';
import { Usage } from '../schemas.js';

export const spendRoutes: Route[] = [
  route({
    method: 'GET',
    path: '/v1/spend',
    role: 'viewer',
    summary: 'Show what the tenant has spent on models in each of the latest hours or days, by agent and model.',
    query: z.strictObject({
      per: z.enum(['hour', 'day']).optional(),
      periods: z.coerce.number().int().min(1).max(366).optional(),
    }),
    response: z.object({
      starts: z.array(z.int()),
      lines: z.array(Usage.extend({ start: z.int(), agent: z.string(), model: z.string() })),
      complete: z.boolean(),
    }),
    handle: ({ server, tenant, query }) => spendOf(server.core, tenant.name, query),
  }),
];
