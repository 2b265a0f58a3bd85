import { z } from 'zod';
import { operation } from '../operation.js';
import { By, Flag, PageQuery } from '../shapes.js';
import { findKey, listKeys, releaseKey } from './keys.js';

const OnceKey = z.object({
  key: z.string(),
  state: z.enum(['running', 'in_doubt', 'done']),
  sessionId: z.string(),
  turn: z.int(),
  call: z.string(),
  tool: z.string(),
  args: z.unknown(),
  user: z.string().nullable(),
  spends: z.record(z.string(), z.int()),
  takenAt: z.int(),
  expiresAt: z.int().nullable(),
});

export const listOnceKeys = operation({
  name: 'once.list',
  http: 'GET /v1/once',
  role: 'viewer',
  summary: 'List the `once` keys, newest first, each with the call that took it.',
  input: PageQuery.extend({ open: Flag.optional().describe('Only the keys that are not done.') }),
  output: z.object({ keys: z.array(OnceKey), next: z.string().nullable() }),
  async run(context, options) {
    const { items, next } = await listKeys(context, options);
    return { keys: items, next };
  },
});

// A key may be any text, such as "..", so it is never a part of a path.
export const getOnceKey = operation({
  name: 'once.get',
  http: 'GET /v1/once/key',
  role: 'viewer',
  summary: 'Show the call that took a `once` key.',
  input: z.strictObject({ key: z.string() }),
  output: OnceKey,
  run: (context, { key }) => findKey(context, key),
});

export const releaseOnceKey = operation({
  name: 'once.release',
  http: 'POST /v1/once/release',
  role: 'operator',
  summary: 'Free a `once` key, so that the next call with it runs. It gives 409 while a turn has the call open.',
  audit: 'once.release',
  input: z.strictObject({ key: z.string(), reason: z.string().optional(), by: By }),
  output: OnceKey,
  run: (context, { key, reason }) => releaseKey(context, key, reason),
});
