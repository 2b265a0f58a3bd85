import { z } from 'zod';
import { PerdureError } from '../../kernel/errors.js';
import { acceptName } from '../../runtime/accept.js';
import { Keys, mintKey, ROLES } from '../../store/keys.js';
import { type Route, route, type Server } from '../route.js';

const Key = z.object({
  id: z.string(),
  name: z.string(),
  tenant: z.string(),
  role: z.enum(ROLES),
  createdAt: z.int(),
  revokedAt: z.int().nullable(),
});

function keysOf({ core }: Server): Keys {
  return new Keys(core.store.database);
}

export const keyRoutes: Route[] = [
  route({
    method: 'GET',
    path: '/v1/me',
    role: 'viewer',
    summary: 'Say who the caller is. Without keys, `name` is null.',
    response: z.object({ tenant: z.string(), role: z.enum(ROLES), name: z.string().nullable() }),
    handle: ({ caller: { tenant, role, name = null } }) => ({ tenant, role, name }),
  }),
  route({
    method: 'GET',
    path: '/v1/keys',
    role: 'admin',
    summary: "List the tenant's keys.",
    response: z.object({ keys: z.array(Key) }),
    handle: async ({ server, tenant }) => ({ keys: await keysOf(server).list(tenant.name) }),
  }),
  route({
    method: 'POST',
    path: '/v1/keys',
    role: 'admin',
    summary: 'Make a key for the tenant. It is shown this once.',
    body: z.strictObject({ role: z.enum(ROLES), name: z.string().optional() }),
    status: 201,
    response: Key.extend({ key: z.string() }),
    async handle({ server, tenant, caller, body }) {
      const key = mintKey();
      const name = body.name === undefined ? undefined : acceptName('key', body.name);
      return {
        key,
        ...(await keysOf(server).add(key, { tenant: tenant.name, role: body.role, name, by: caller.name })),
      };
    },
  }),
  route({
    method: 'DELETE',
    path: '/v1/keys/:key',
    role: 'admin',
    summary: 'Revoke a key by its id, and end its open streams.',
    response: Key,
    async handle({ server, tenant, caller, param }) {
      const revoked = await keysOf(server).revoke(param('key'), tenant.name, caller.name);
      if (revoked) return revoked;
      throw new PerdureError('not_found', 'There is no key with that id. List the keys to see their ids.');
    },
  }),
];
