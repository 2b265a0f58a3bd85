import { z } from 'zod';
import type { SessionRow } from '../../kernel/store.js';
import { MISSED, OVERLAPS } from '../../team/schedule/commands.js';
import { deliverMessage } from '../inbox/deliver.js';
import { type Context, operation, type TenantScope } from '../operation.js';
import { By, MessageId } from '../shapes.js';
import { findStanding, listStanding, openStanding } from '../standing.js';
import { scheduleState } from './state.js';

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

function findSchedule({ core, tenant }: TenantScope, { schedule }: { schedule: string }): Promise<SessionRow> {
  return findStanding(core, tenant, 'schedule', schedule);
}

/** A command is a message to the schedule's session. */
async function sendCommand(context: Context<'/:schedule'>, command: string, id: string | undefined): Promise<void> {
  const session = await findSchedule(context, context.params);
  await deliverMessage(context.core, session, { schedule: command }, { id, by: context.by });
}

const command = {
  role: 'operator',
  repeatable: true,
  status: 202,
  input: z.strictObject({ id: MessageId, by: By }),
} as const;

export const listSchedules = operation({
  name: 'schedules.list',
  http: 'GET /v1/schedules',
  role: 'viewer',
  summary: 'List the schedules.',
  output: z.object({ schedules: z.array(Schedule) }),
  async run({ core, tenant }) {
    const rows = await listStanding(core, tenant, 'schedule');
    return { schedules: await Promise.all(rows.map((row) => scheduleState(core, row))) };
  },
});

export const getSchedule = operation({
  name: 'schedules.get',
  http: 'GET /v1/schedules/:schedule',
  role: 'viewer',
  summary: 'Show a schedule and its latest runs.',
  output: Schedule,
  find: findSchedule,
  run: ({ core, found }) => scheduleState(core, found),
});

export const startSchedule = operation({
  name: 'schedules.start',
  http: 'POST /v1/schedules',
  role: 'operator',
  summary: "Start one of the server's schedules in the caller's tenant.",
  repeatable: true,
  input: z.strictObject({ name: z.string() }),
  status: 202,
  run: ({ core, tenant }, { name }) => openStanding(core, tenant, 'schedule', name),
});

export const pauseSchedule = operation({
  ...command,
  name: 'schedules.pause',
  http: 'POST /v1/schedules/:schedule/pause',
  summary: 'Start no more slots. Runs under way go on.',
  run: (context, { id }) => sendCommand(context, 'pause', id),
});

export const resumeSchedule = operation({
  ...command,
  name: 'schedules.resume',
  http: 'POST /v1/schedules/:schedule/resume',
  summary: 'Go on from the next slot.',
  run: (context, { id }) => sendCommand(context, 'resume', id),
});

export const runSchedule = operation({
  ...command,
  name: 'schedules.run',
  http: 'POST /v1/schedules/:schedule/run',
  summary: 'Run once now, even if paused. The overlap policy applies.',
  run: (context, { id }) => sendCommand(context, 'run', id),
});
