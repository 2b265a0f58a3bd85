import { z } from 'zod';
import { MISSED, OVERLAPS } from '../../team/schedule/commands.js';
import { byOf } from '../access.js';
import { type Route, route } from '../route.js';
import { By } from '../schemas.js';

const SCHEDULE = '/v1/schedules/:schedule';

const Schedule = z.object({
  name: z.string(),
  sessionId: z.string(),
  status: z.enum(['starting', 'active', 'paused', 'overdue']),
  cron: z.string().nullable(),
  timezone: z.string().nullable(),
  everyMs: z.int().nullable(),
  overlap: z.enum(OVERLAPS),
  missed: z.enum(MISSED),
  nextAt: z.int().nullable(),
  runs: z.array(z.object({ sessionId: z.string(), slot: z.int(), status: z.string() })),
  started: z.int(),
  skipped: z.int(),
  queued: z.int(),
  error: z.string().nullable(),
});

function command(name: 'pause' | 'resume' | 'run', summary: string): Route {
  return route({
    method: 'POST',
    path: `${SCHEDULE}/${name}`,
    role: 'operator',
    status: 202,
    summary,
    body: z.strictObject({
      id: z.string().optional().describe('A second request with the same id changes nothing.'),
      by: By,
    }),
    handle: ({ tenant, param, caller, body: { id, by } }) =>
      tenant.schedules[name](param('schedule'), { id, by: byOf(caller, by) }),
  });
}

export const scheduleRoutes: Route[] = [
  route({
    method: 'GET',
    path: '/v1/schedules',
    role: 'viewer',
    summary: 'List the schedules.',
    response: z.object({ schedules: z.array(Schedule) }),
    handle: async ({ tenant }) => ({ schedules: await tenant.schedules.list() }),
  }),
  route({
    method: 'GET',
    path: SCHEDULE,
    role: 'viewer',
    summary: 'Show a schedule and its latest runs.',
    response: Schedule,
    handle: ({ tenant, param }) => tenant.schedules.get(param('schedule')),
  }),
  route({
    method: 'POST',
    path: '/v1/schedules',
    role: 'operator',
    summary: "Start one of the server's schedules in the caller's tenant.",
    status: 202,
    body: z.strictObject({ name: z.string() }),
    handle: ({ tenant, body }) => tenant.schedules.start(body.name),
  }),
  command('pause', 'Start no more slots. Runs under way go on.'),
  command('resume', 'Go on from the next slot.'),
  command('run', 'Run once now, even if paused. The overlap policy applies.'),
];
