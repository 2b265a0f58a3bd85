import { z } from 'zod';
import { ALL_ROLES } from '../../store/keys.js';
import { type Route, route } from '../route.js';

/** No operation, since only a server has a caller to tell of. */
export const meRoute: Route = route({
  method: 'GET',
  path: '/v1/me',
  role: 'viewer',
  users: true,
  summary: 'Say who the caller is. Without keys, `name` is null.',
  response: z.object({ tenant: z.string(), role: z.enum(ALL_ROLES), name: z.string().nullable() }),
  handle: ({ caller: { tenant, role, name = null } }) => ({ tenant, role, name }),
});
