import { z } from 'zod';
import { PerdureError } from '../../kernel/errors.js';
import { ALL_ROLES, Keys, mintKey } from '../../store/keys.js';
import { readTenantLimits } from '../../store/tenant-limits.js';
import { Tokens } from '../../store/tokens.js';
import { acceptKeyName, acceptMetadata, acceptUser, acceptValue, invalid } from '../accept.js';
import { operation } from '../operation.js';
import { Bind, By, Metadata } from '../shapes.js';

const Key = z.object({
  id: z.string(),
  name: z.string(),
  tenant: z.string(),
  role: z.enum(ALL_ROLES),
  createdAt: z.int(),
  revokedAt: z.int().nullable(),
});

export const listKeys = operation({
  name: 'keys.list',
  http: 'GET /v1/keys',
  role: 'admin',
  summary: "List the tenant's keys.",
  output: z.object({ keys: z.array(Key) }),
  run: async ({ core, tenant }) => ({ keys: await new Keys(core.store.database).list(tenant) }),
});

export const createKey = operation({
  name: 'keys.create',
  http: 'POST /v1/keys',
  role: 'admin',
  summary: 'Make a key for the tenant. It is shown this once.',
  audit: 'key.created',
  input: z.strictObject({ role: z.enum(ALL_ROLES), name: z.string().optional(), by: By }),
  status: 201,
  output: Key.extend({ key: z.string() }),
  async run({ core, tenant, audit }, { role, name }) {
    acceptKeyName(role, name);
    const key = mintKey();
    return { key, ...(await new Keys(core.store.database).add(key, { tenant, role, name }, audit)) };
  },
});

export const createToken = operation({
  name: 'keys.token',
  http: 'POST /v1/tokens',
  role: 'operator',
  summary: 'Make a short-lived token with the role `user`, for a back end to give to a page.',
  repeatable: true,
  audit: 'token.created',
  input: z.strictObject({
    user: z.string(),
    seconds: z.number().positive().max(86_400).optional().describe('How long it lasts. Default 900.'),
    bind: Bind.optional().describe('For each session that it starts.'),
    metadata: Metadata.optional().describe('For each session that it starts.'),
    by: By,
  }),
  status: 201,
  output: z.object({ token: z.string(), expiresAt: z.int() }),
  async run({ core, tenant, remote, callerName, audit }, { user, seconds = 900, bind, metadata }) {
    if (remote && callerName === undefined)
      throw invalid(
        'From its first token on, a server needs keys, so this would lock you out. Make one first: perdure keys create --role admin',
      );
    if (metadata) acceptMetadata(core, metadata);
    if (bind) acceptValue(core, bind);
    return new Tokens(core.store.database).mint(
      { tenant, user: acceptUser(core, user), bind, metadata },
      seconds,
      audit,
    );
  },
});

export const revokeKey = operation({
  name: 'keys.revoke',
  http: 'DELETE /v1/keys/:key',
  role: 'admin',
  summary: 'Revoke a key by its id, and end its open streams.',
  repeatable: true,
  audit: 'key.revoked',
  // Not strict, since 0.1.0 took any query here.
  input: z.object({ by: By }),
  output: Key,
  async run({ core, tenant, params, audit }) {
    const revoked = await new Keys(core.store.database).revoke(params.key, tenant, audit);
    if (revoked) return revoked;
    // The id is not quoted, in case it is the key itself.
    throw new PerdureError('not_found', 'There is no key with that id. List the keys to see their ids.');
  },
});

export const limits = operation({
  name: 'limits',
  http: 'GET /v1/limits',
  role: 'viewer',
  summary: "Show the tenant's own limits. Null means that it has none. They are set at the store.",
  output: z.object({
    maxRunning: z.int().nullable(),
    requestsPerSecond: z.number().nullable(),
    maxStreams: z.int().nullable(),
  }),
  run: ({ core, tenant }) => readTenantLimits(core.store.database, tenant),
});
