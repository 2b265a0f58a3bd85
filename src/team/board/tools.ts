import { digest } from '../../kernel/ids.js';
import { isRecord, toJson } from '../../kernel/json.js';
import { checkName } from '../../kernel/options.js';
import type { Outcome } from '../../kernel/step.js';
import type { Turn } from '../../kernel/turn.js';
import { type Tool, waitingTool } from '../../tool/tool.js';
import { standingId } from '../standing.js';
import type { HandOn } from './api.js';
import { ADD_ARGUMENTS, type BoardAction, HAND_ON_ARGUMENTS, type TaskDraft, TOPIC } from './command-shapes.js';

const NOT_ON_A_BOARD: Outcome = {
  error: {
    code: 'not_found',
    message: 'This session is not working on a task of a board, so this tool cannot be used.',
  },
};

/**
 * `add_tasks` and `hand_on`, for the board whose task the agent is working on. With a name, only `add_tasks`, for that
 * standing board, from any session.
 */
export function boardTools(name?: string): Tool[] {
  if (name !== undefined) checkName('board', name);
  const description =
    'Put tasks on the board, each for a role. They start once the tasks that they depend on are done.';
  const add = waitingTool<{ tasks: TaskDraft[] }>(
    { name: 'add_tasks', description, input: ADD_ARGUMENTS },
    async ({ tasks }, turn, key) => {
      if (name !== undefined) return ask(turn, key, standingId('board', name), { type: 'add', tasks });
      const post = postOf(turn);
      return post ? ask(turn, key, post.session, { type: 'add', tasks, scope: post.task }) : NOT_ON_A_BOARD;
    },
  );
  const handOn = waitingTool<HandOn>(
    {
      name: 'hand_on',
      description: 'Give your task to another role, and stop.',
      input: HAND_ON_ARGUMENTS,
      returnDirect: true,
    },
    async (args, turn, key) => {
      const post = postOf(turn);
      return post
        ? ask(turn, key, post.session, { type: 'handOn', task: post.task, job: post.job, ...args })
        : NOT_ON_A_BOARD;
    },
  );
  // They change the board, so a fork must ask before it uses them.
  return (name === undefined ? [add, handOn] : [add]).map((tool) => ({ ...tool, effect: 'idempotent' }));
}

function postOf({ session }: Turn): { session: string; task: string; job: string } | undefined {
  const { board } = session.settings.inherited;
  return isRecord(board)
    ? { session: String(board.session), task: String(board.task), job: String(board.job) }
    : undefined;
}

/** The send is delivered once however often the call is resumed, which makes the tool idempotent. */
async function ask(turn: Turn, key: string, board: string, action: BoardAction): Promise<Outcome> {
  const { uid, id: sessionId } = turn.session;
  const id = digest(uid, turn.number, key);
  const value = toJson({ ...action, id, by: sessionId, replyTo: sessionId }) ?? null;
  await turn.send(`${key}:send`, board, { kind: 'signal', topic: TOPIC, value });
  const received = await turn.receive(`${key}:reply`, `${TOPIC}:${id}`);
  const reply = 'value' in received && isRecord(received.value) ? received.value : {};
  if (!isRecord(reply.error)) return { result: { tasks: reply.ids ?? [] } };
  return { error: { code: String(reply.error.code), message: String(reply.error.message) } };
}
