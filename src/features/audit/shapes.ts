import { z } from 'zod';
import { AUDIT_KINDS } from '../../trace/audit.js';
import { Time } from '../shapes.js';

export const AuditFilter = z.strictObject({
  session: z.string().optional(),
  tool: z.string().optional(),
  actor: z.string().optional(),
  kind: z.enum(AUDIT_KINDS).optional(),
  since: Time.optional(),
  until: Time.optional(),
});
