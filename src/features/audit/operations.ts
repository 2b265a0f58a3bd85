import { z } from 'zod';
import { operation } from '../operation.js';
import { verifyAudit } from './verify.js';

const Head = z.object({ log: z.string(), seq: z.int(), hash: z.string() });

export const verify = operation({
  name: 'audit.verify',
  http: 'POST /v1/audit/verify',
  role: 'admin',
  summary: "Check the hash chains of the tenant's logs. `anchors` are the `heads` of an earlier answer.",
  repeatable: true,
  input: z.strictObject({ session: z.string().optional(), anchors: z.array(Head).optional() }),
  output: z.object({
    ok: z.boolean(),
    problems: z.array(z.object({ log: z.string(), seq: z.int(), problem: z.string() })),
    heads: z.array(Head),
  }),
  run: (context, { session, anchors = [] }) => verifyAudit(context, session, anchors),
});
