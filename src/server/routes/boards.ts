import { z } from 'zod';
import { findStanding } from '../../runtime/standing.js';
import type { Board } from '../../team/board/api.js';
import { byOf } from '../access.js';
import { type GuardedCall, type Route, route } from '../route.js';
import { By, PageQuery } from '../schemas.js';

const BOARD = '/v1/boards/:board';
const TASK = `${BOARD}/tasks/:task`;

const Status = z.enum(['blocked', 'ready', 'running', 'review', 'done', 'failed', 'cancelled']);
const Task = z.object({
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
const leaseSeconds = z.number().optional().describe('Default 60.');

const find = ({ server, tenant, param }: GuardedCall): Promise<unknown> =>
  findStanding(server.core, tenant.name, 'board', param('board'));
const read = { method: 'GET', role: 'viewer', find } as const;
const change = { method: 'POST', role: 'operator', find } as const;

function boardOf({ tenant, param }: GuardedCall): Board {
  return tenant.board(param('board'));
}

export const boardRoutes: Route[] = [
  route({
    method: 'POST',
    role: 'operator',
    path: '/v1/boards',
    summary: "Open one of the server's boards in the caller's tenant.",
    status: 202,
    body: z.strictObject({ name: z.string() }),
    handle: ({ tenant, body }) => tenant.board(body.name).open(),
  }),
  route({
    method: 'GET',
    role: 'viewer',
    path: '/v1/boards',
    summary: 'List the names of the standing boards.',
    response: z.object({ boards: z.array(z.string()) }),
    handle: async ({ tenant }) => ({ boards: await tenant.boards() }),
  }),
  route({
    ...read,
    path: BOARD,
    summary: "Show a board's counts and unfinished tasks.",
    response: z.object({
      name: z.string(),
      sessionId: z.string(),
      roles: z.array(z.string()),
      counts: z.record(Status, z.int()),
      tasks: z.array(Task),
    }),
    handle: (call) => boardOf(call).state(),
  }),
  route({
    ...read,
    path: `${BOARD}/finished`,
    summary: 'List finished tasks, newest first.',
    query: PageQuery,
    response: z.object({ tasks: z.array(Task), next: z.string().nullable() }),
    async handle(call) {
      const { items, next } = await boardOf(call).finished(call.query);
      return { tasks: items, next };
    },
  }),
  route({
    ...read,
    path: TASK,
    summary: 'Show one task, finished or not.',
    response: Task,
    handle: (call) => boardOf(call).task(call.param('task')),
  }),
  route({
    ...change,
    path: `${BOARD}/tasks`,
    summary: 'Add all of these tasks or none. The same task under the same id is added once.',
    status: 201,
    body: z.strictObject({ tasks: z.array(NewTask), by: By }),
    response: z.object({ tasks: z.array(Task) }),
    handle: async (call) => ({
      tasks: await boardOf(call).add(call.body.tasks, { by: byOf(call.caller, call.body.by) }),
    }),
  }),
  route({
    ...change,
    path: `${TASK}/cancel`,
    summary: 'Cancel a task, and those that depend on it.',
    body: z.strictObject({ by: By }),
    response: Task,
    handle: (call) => boardOf(call).cancel(call.param('task'), { by: byOf(call.caller, call.body.by) }),
  }),
  route({
    ...change,
    path: `${TASK}/hand-on`,
    summary: 'Give a task that no one is working on to another role.',
    body: HandOn.extend({ by: By }),
    response: Task,
    handle: (call) => boardOf(call).handOn(call.param('task'), { ...call.body, by: byOf(call.caller, call.body.by) }),
  }),
  route({
    ...change,
    path: `${BOARD}/claims`,
    summary: 'Take the first ready task of an outside role, under a lease. `task` is null if there is none.',
    body: z.strictObject({ role: z.string(), worker: z.string(), leaseSeconds }),
    response: z.object({ task: Task.nullable() }),
    handle: async (call) => ({ task: await boardOf(call).claim(call.body) }),
  }),
  route({
    ...change,
    path: `${TASK}/renew`,
    summary: 'Extend a lease. One that has ended gives 409.',
    body: z.strictObject({ token: z.string(), leaseSeconds }),
    response: Task,
    handle: (call) => boardOf(call).renew(call.param('task'), call.body.token, call.body),
  }),
  route({
    ...change,
    path: `${TASK}/finish`,
    summary: "Report a claimed task's result or error, or hand it on. A lease that has run out gives 409.",
    body: z.strictObject({
      token: z.string(),
      result: z.unknown().optional(),
      error: z.string().optional(),
      handOn: HandOn.optional(),
    }),
    response: Task,
    handle: (call) => boardOf(call).finish(call.param('task'), call.body.token, call.body),
  }),
];
