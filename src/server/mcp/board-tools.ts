import { z } from 'zod';
import { HandOn, NewTask } from '../../features/boards/shapes.js';
import type { Task } from '../../team/board/api.js';
import { type McpTool, mcpTool } from './tool.js';

const SHOWN_TASKS = 100;
const board = z.string();
const claimed = { board, taskId: z.string(), token: z.string().describe("The token of the claim's lease.") };
// An assistant cannot renew a lease while it is at work, so the usual minute would be too short.
const leaseSeconds = z.number().positive().default(1800);

/** A token lets its holder finish the task, so only the one who claimed it is shown it. */
function withoutToken({ lease, ...task }: Task): object {
  return { ...task, leaseUntil: lease?.until ?? null };
}

export const boardTools: McpTool[] = [
  mcpTool({
    name: 'list_boards',
    role: 'viewer',
    description: 'Lists the task boards.',
    input: z.strictObject({}),
    run: async (_input, { tenant }) => ({ boards: await tenant.boards() }),
  }),
  mcpTool({
    name: 'get_board',
    role: 'viewer',
    description: `Shows a board's roles, its counts and the first ${SHOWN_TASKS} unfinished tasks.`,
    input: z.strictObject({ board }),
    async run({ board }, { tenant }) {
      const { roles, counts, tasks } = await tenant.board(board).state();
      const shown = tasks.slice(0, SHOWN_TASKS).map(({ id, title, role, status }) => ({ id, title, role, status }));
      return { roles, counts, tasks: shown };
    },
  }),
  mcpTool({
    name: 'get_task',
    role: 'viewer',
    description: 'Shows one task in full, finished or not.',
    input: z.strictObject({ board, taskId: z.string() }),
    run: async ({ board, taskId }, { tenant }) => withoutToken(await tenant.board(board).task(taskId)),
  }),
  mcpTool({
    name: 'add_tasks',
    role: 'operator',
    description: 'Adds tasks to a board, all or none. The same task under the same id is added once.',
    input: z.strictObject({ board, tasks: z.array(NewTask) }),
    run: async ({ board, tasks }, { tenant, by }) => ({
      tasks: (await tenant.board(board).add(tasks, { by })).map(withoutToken),
    }),
  }),
  mcpTool({
    name: 'claim_task',
    role: 'operator',
    description:
      'Takes the first ready task of a role that outside workers fill, or gives null. Do it, then call finish_task before its lease ends.',
    input: z.strictObject({ board, role: z.string(), leaseSeconds }),
    run: async ({ board, ...claim }, { tenant, by }) => ({
      task: await tenant.board(board).claim({ ...claim, worker: by }),
    }),
  }),
  mcpTool({
    name: 'renew_task',
    role: 'operator',
    description: 'Extends the lease of a task that you have claimed.',
    input: z.strictObject({ ...claimed, leaseSeconds }),
    run: async ({ board, taskId, token, leaseSeconds }, { tenant }) =>
      withoutToken(await tenant.board(board).renew(taskId, token, { leaseSeconds })),
  }),
  mcpTool({
    name: 'finish_task',
    role: 'operator',
    description:
      'Reports on a task that you have claimed, with one of: its result, an error, or a role to hand it on to.',
    input: z.strictObject({
      ...claimed,
      result: z.unknown().optional(),
      error: z.string().optional(),
      handOn: HandOn.optional(),
    }),
    run: async ({ board, taskId, token, ...report }, { tenant }) =>
      withoutToken(await tenant.board(board).finish(taskId, token, report)),
  }),
];
