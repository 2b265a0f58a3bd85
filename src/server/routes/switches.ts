import { z } from 'zod';
import { SWITCH_KINDS, Switches } from '../../runtime/switches.js';
import { byOf } from '../access.js';
import { type Route, route } from '../route.js';
import { By } from '../schemas.js';

const Subject = z.strictObject({ kind: z.enum(SWITCH_KINDS), name: z.string() });

const Switch = Subject.extend({
  tenant: z.string(),
  by: z.string().nullable(),
  reason: z.string().nullable(),
  time: z.int(),
});

function turnRoute(to: 'off' | 'on'): Route {
  return route({
    method: 'POST',
    path: `/v1/switches/${to}`,
    role: 'admin',
    summary: `Turn a tool, an agent or the caller's tenant ${to}, on every worker.`,
    body: Subject.extend({ reason: z.string().optional(), by: By }),
    response: z.object({ changed: z.boolean() }),
    async handle({ server, tenant, caller, body: { kind, name, reason, by } }) {
      const switches = new Switches(server.core, tenant.name, true);
      return { changed: await switches[to](kind, name, { reason, by: byOf(caller, by) }) };
    },
  });
}

export const switchRoutes: Route[] = [
  route({
    method: 'GET',
    path: '/v1/switches',
    role: 'viewer',
    summary: 'List what is off for the tenant.',
    response: z.object({ switches: z.array(Switch) }),
    handle: async ({ tenant }) => ({ switches: await tenant.switches.list() }),
  }),
  turnRoute('off'),
  turnRoute('on'),
];
