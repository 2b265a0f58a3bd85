import { isEvent } from '../../conversation/known-event.js';
import {
  ChildCompleted,
  ChildStarted,
  type Event,
  RequestAnswered,
  SessionForked,
  TurnEnded,
  TurnStarted,
  WaitCompleted,
  WaitStarted,
} from '../../kernel/events.js';
import type { Fold } from '../../kernel/harness.js';
import { asText, isRecord, type Json } from '../../kernel/json.js';
import type { MailBody } from '../../kernel/store.js';
import { endingOf } from '../assignment.js';
import type { Task, TaskStatus } from './api.js';
import {
  BoardFiled,
  BoardMailed,
  BoardOpened,
  BoardReplied,
  type FinalStatus,
  type OpenTask,
  TaskAdded,
  TaskChanged,
  TaskEnded,
} from './events.js';

/** It holds no finished task, so its size follows the work in hand and not the board's age. */
export interface Ledger {
  /** It stays open when it has no tasks. */
  standing: boolean;
  roles: string[];
  tasks: OpenTask[];
  counts: Record<FinalStatus, number>;
  /** Tasks that have ended, until the index has them. */
  unfiled: { id: string; seq: number }[];
  outbox: { key: string; to: string; body: MailBody }[];
  jobs: number;
  /** How many waits for a command have ended. */
  waits: number;
  /** The command that is yet to be answered. */
  command?: Json;
  waitUntil: number;
  /** Every command that came by this time has been seen, so leases that end by then have run out. */
  heardUntil: number;
  /** How this turn's work has gone. */
  goal: { id?: string; result?: Json; failure?: string; refusal?: string };
}

export const OPENING = { board: 'open' };
export const GOAL = 'goal';

export function isFinal(status: TaskStatus): status is FinalStatus {
  return status === 'done' || status === 'failed' || status === 'cancelled';
}

export function publicTask({ job: _job, handedOn: _handedOn, ...task }: OpenTask): Task {
  return task;
}

/** What an input asks a board to do: a list of tasks, or one goal for its first role. */
export function goalCommand(input: Json, turn: number): Json {
  const listed = isRecord(input) && Array.isArray(input.tasks) ? input.tasks : undefined;
  return { id: GOAL, type: 'add', tasks: listed ?? [{ id: `${GOAL}-${turn}`, title: asText(input) }] };
}

export const ledgerFold: Fold<Ledger> = {
  version: 1,
  initial: () => ({
    standing: false,
    roles: [],
    tasks: [],
    counts: { done: 0, failed: 0, cancelled: 0 },
    unfiled: [],
    outbox: [],
    jobs: 0,
    waits: 0,
    waitUntil: 0,
    heardUntil: 0,
    goal: {},
  }),
  apply(ledger, event) {
    if (event.type.startsWith('task.')) applyToTasks(ledger, event);
    else if (event.type.startsWith('board.')) applyToBoard(ledger, event);
    else if (typeof event.data.key === 'string') applyKeyed(ledger, event.data.key, event);
    else applyLifecycle(ledger, event);
  },
};

function applyToTasks(ledger: Ledger, event: Event): void {
  if (TaskAdded.is(event)) ledger.tasks.push({ ...event.data.task, job: null, handedOn: 0 });
  else if (TaskChanged.is(event)) {
    const { id, changes } = event.data;
    const task = ledger.tasks.find((each) => each.id === id);
    if (changes.job && changes.job.key !== task?.job?.key) ledger.jobs += 1;
    if (task) Object.assign(task, changes, { updatedAt: event.time });
  } else if (TaskEnded.is(event)) {
    const { id, title, status, result, error } = event.data.task;
    ledger.tasks = ledger.tasks.filter((task) => task.id !== id);
    ledger.counts[status] += 1;
    ledger.unfiled.push({ id, seq: event.seq });
    // Whoever split a goal up may well be the last to finish, but its word is not the outcome.
    const splitter = id === ledger.goal.id && ledger.goal.result !== undefined;
    if (status === 'done' && !ledger.standing && !splitter) ledger.goal.result = result;
    if (status === 'failed') ledger.goal.failure ??= `Task "${id}" failed: ${error}`;
    for (const task of ledger.tasks) {
      if (task.status !== 'blocked' || !task.dependsOn.includes(id)) continue;
      if (status === 'done') task.context = [...task.context, { id, title, result }];
      Object.assign(task, standingOf(task, status === 'done' ? undefined : event.data.task));
    }
  }
}

/** Where a task stands with its dependencies. `lost` is one that ended without a result. */
export function standingOf(
  task: Pick<Task, 'context' | 'dependsOn'>,
  lost: Task | undefined,
): Pick<Task, 'status' | 'error'> {
  if (lost) return { status: 'cancelled', error: `It depends on "${lost.id}", which ended as ${lost.status}.` };
  return { status: task.context.length < task.dependsOn.length ? 'blocked' : 'ready', error: null };
}

function applyToBoard(ledger: Ledger, event: Event): void {
  if (BoardOpened.is(event)) ledger.roles = event.data.roles;
  else if (BoardFiled.is(event)) ledger.unfiled = ledger.unfiled.slice(event.data.tasks);
  else if (BoardMailed.is(event)) ledger.outbox.push({ key: `mail-${event.seq}`, ...event.data });
  else if (BoardReplied.is(event)) {
    ledger.command = undefined;
    if (event.data.command === GOAL && 'error' in event.data) ledger.goal.refusal = event.data.error.message;
  }
}

function applyKeyed(ledger: Ledger, key: string, event: Event): void {
  if (WaitStarted.is(event)) ledger.waitUntil = event.data.until ?? 0;
  else if (WaitCompleted.is(event)) {
    ledger.waits += 1;
    ledger.command = event.data.value;
    if (event.data.timedOut) ledger.heardUntil = ledger.waitUntil;
  } else if (isEvent(event, 'send.completed')) ledger.outbox = ledger.outbox.filter((mail) => mail.key !== key);
  const task = ledger.tasks.find(({ job }) => job?.key === key);
  if (!task?.job) return;
  if (ChildStarted.is(event)) task.assignee = event.data.sessionId;
  else if (ChildCompleted.is(event)) task.job = { ...task.job, ending: endingOf(event.data) };
  else if (RequestAnswered.is(event)) task.job = { ...task.job, answer: event.data };
}

function applyLifecycle(ledger: Ledger, event: Event): void {
  if (TurnStarted.is(event)) {
    const { input, turn } = event.data;
    const opens = isRecord(input) && input.board === OPENING.board;
    ledger.standing ||= opens;
    ledger.goal = { id: `${GOAL}-${turn}` };
    if (!opens) ledger.command = goalCommand(input, turn);
  } else if (TurnEnded.is(event)) {
    // The kernel has closed every child and request. Work that was cut is never started again unasked.
    const { status } = event.data;
    ledger.command = undefined;
    for (const task of ledger.tasks) {
      if (!isFinal(task.status) && (task.job || status === 'cancelled' || !ledger.standing))
        Object.assign(task, { status: 'cancelled', job: null, error: `The board's turn ended as ${status}.` });
    }
  } else if (SessionForked.is(event)) ledger.outbox = [];
}
