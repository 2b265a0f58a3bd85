import { z } from 'zod';
import { operation } from '../operation.js';
import { By, PageQuery } from '../shapes.js';
import { listStanding, openStanding } from '../standing.js';
import { StandingBoard } from './board.js';
import { HandOn, NewTask, Status, Task } from './shapes.js';

const leaseSeconds = z.number().optional().describe('Default 60.');
const reading = { role: 'viewer', find: StandingBoard.find } as const;
const command = { role: 'operator', find: StandingBoard.find } as const;

/** An outside worker goes by the name in its claim, so its commands say who asked only if it gives `by`. */
function signed<Fields extends { by?: string }>(fields: Fields, by: string | undefined): Fields {
  return fields.by === undefined ? fields : { ...fields, by };
}

export const openBoard = operation({
  name: 'board.open',
  http: 'POST /v1/boards',
  role: 'operator',
  summary: "Open one of the server's boards in the caller's tenant.",
  repeatable: true,
  input: z.strictObject({ name: z.string() }),
  status: 202,
  run: ({ core, tenant }, { name }) => openStanding(core, tenant, 'board', name),
});

export const listBoards = operation({
  name: 'boards',
  http: 'GET /v1/boards',
  role: 'viewer',
  summary: 'List the names of the standing boards.',
  output: z.object({ boards: z.array(z.string()) }),
  run: async ({ core, tenant }) => ({
    boards: (await listStanding(core, tenant, 'board')).map(({ harness }) => harness),
  }),
});

export const readBoard = operation({
  ...reading,
  name: 'board.state',
  http: 'GET /v1/boards/:board',
  summary: "Show a board's counts and unfinished tasks.",
  output: z.object({
    name: z.string(),
    sessionId: z.string(),
    roles: z.array(z.string()),
    counts: z.record(Status, z.int()),
    tasks: z.array(Task),
  }),
  run: ({ found }) => found.state(),
});

export const listFinished = operation({
  ...reading,
  name: 'board.finished',
  http: 'GET /v1/boards/:board/finished',
  summary: 'List finished tasks, newest first.',
  input: PageQuery,
  output: z.object({ tasks: z.array(Task), next: z.string().nullable() }),
  async run({ found }, page) {
    const { items, next } = await found.finished(page);
    return { tasks: items, next };
  },
});

export const readTask = operation({
  ...reading,
  name: 'board.task',
  http: 'GET /v1/boards/:board/tasks/:task',
  summary: 'Show one task, finished or not.',
  output: Task,
  run: ({ found, params }) => found.task(params.task),
});

export const addTasks = operation({
  ...command,
  name: 'board.add',
  http: 'POST /v1/boards/:board/tasks',
  summary: 'Add all of these tasks or none. The same task under the same id is added once.',
  repeatable: true,
  input: z.strictObject({ tasks: z.array(NewTask), by: By }),
  status: 201,
  output: z.object({ tasks: z.array(Task) }),
  run: async ({ found, by }, { tasks }) => ({ tasks: await found.add(tasks, { by }) }),
});

export const cancelTask = operation({
  ...command,
  name: 'board.cancel',
  http: 'POST /v1/boards/:board/tasks/:task/cancel',
  summary: 'Cancel a task, and those that depend on it.',
  repeatable: true,
  input: z.strictObject({ by: By }),
  output: Task,
  run: ({ found, params, by }) => found.cancel(params.task, { by }),
});

export const handTaskOn = operation({
  ...command,
  name: 'board.handOn',
  http: 'POST /v1/boards/:board/tasks/:task/hand-on',
  summary: 'Give a task that no one is working on to another role.',
  input: HandOn.extend({ by: By }),
  output: Task,
  run: ({ found, params, by }, handOn) => found.handOn(params.task, { ...handOn, by }),
});

export const claimTask = operation({
  ...command,
  name: 'board.claim',
  http: 'POST /v1/boards/:board/claims',
  summary: 'Take the first ready task of an outside role, under a lease. `task` is null if there is none.',
  input: z.strictObject({ role: z.string(), worker: z.string(), leaseSeconds, by: By }),
  output: z.object({ task: Task.nullable() }),
  run: async ({ found, by }, options) => ({ task: await found.claim(signed(options, by)) }),
});

export const renewLease = operation({
  ...command,
  name: 'board.renew',
  http: 'POST /v1/boards/:board/tasks/:task/renew',
  summary: 'Extend a lease. One that has ended gives 409.',
  repeatable: true,
  input: z.strictObject({ token: z.string(), leaseSeconds, by: By }),
  output: Task,
  run: ({ found, params, by }, { token, ...options }) => found.renew(params.task, token, signed(options, by)),
});

export const finishTask = operation({
  ...command,
  name: 'board.finish',
  http: 'POST /v1/boards/:board/tasks/:task/finish',
  summary: "Report a claimed task's result or error, or hand it on. A lease that has run out gives 409.",
  repeatable: true,
  input: z.strictObject({
    token: z.string(),
    result: z.unknown().optional(),
    error: z.string().optional(),
    handOn: HandOn.optional(),
    by: By,
  }),
  output: Task,
  run: ({ found, params, by }, { token, ...report }) => found.finish(params.task, token, signed(report, by)),
});
