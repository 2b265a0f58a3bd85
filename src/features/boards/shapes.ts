import { z } from 'zod';

export const Status = z.enum(['blocked', 'ready', 'running', 'review', 'done', 'failed', 'cancelled']);
export const Task = z.object({
  id: z.string(),
  title: z.string(),
  role: z.string(),
  input: z.unknown().optional(),
  status: Status,
  priority: z.number(),
  dependsOn: z.array(z.string()),
  context: z.array(z.object({ id: z.string(), title: z.string(), result: z.unknown() })),
  notes: z.array(z.string()),
  attempts: z.int(),
  assignee: z.string().nullable(),
  lease: z.object({ token: z.string(), until: z.int(), finished: z.boolean().optional() }).nullable(),
  result: z.unknown(),
  error: z.string().nullable(),
  by: z.string().nullable(),
  createdAt: z.int(),
  updatedAt: z.int(),
});
export const NewTask = z.strictObject({
  id: z.string().optional(),
  title: z.string(),
  role: z.string().optional(),
  input: z.unknown().optional(),
  priority: z.number().optional(),
  dependsOn: z.array(z.string()).optional(),
});
export const HandOn = z.strictObject({ role: z.string(), note: z.string() });
