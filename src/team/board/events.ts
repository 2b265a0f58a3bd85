import type { ErrorCode } from '../../kernel/errors.js';
import { type Answer, type Ending, eventTypesOf } from '../../kernel/events.js';
import type { MailBody } from '../../kernel/store.js';
import type { HandOn, Task, TaskStatus } from './api.js';

/** A child session or a request that the board has opened for a task. */
export type Job = {
  key: string;
  /** The role that does it, or `person`. */
  role: string;
  handOn?: HandOn;
  cancelledBy?: string;
  ending?: Ending;
  answer?: Answer;
};

export type OpenTask = Task & { job: Job | null; handedOn: number };
export type FinalStatus = Extract<TaskStatus, 'done' | 'failed' | 'cancelled'>;
export type Reply = { ids: string[] } | { error: { code: ErrorCode; message: string } };

export interface BoardEvents {
  'board.opened': { roles: string[] };
  'board.replied': { command: string } & Reply;
  'board.mailed': { to: string; body: MailBody };
  'board.filed': { tasks: number };
  'task.added': { task: Task };
  'task.changed': { id: string; changes: Partial<OpenTask> };
  'task.ended': { task: Task & { status: FinalStatus } };
}

const boardEvent = eventTypesOf<BoardEvents>();
export const BoardOpened = boardEvent('board.opened');
export const BoardReplied = boardEvent('board.replied');
export const BoardMailed = boardEvent('board.mailed');
export const BoardFiled = boardEvent('board.filed');
export const TaskAdded = boardEvent('task.added');
export const TaskChanged = boardEvent('task.changed');
export const TaskEnded = boardEvent('task.ended');
