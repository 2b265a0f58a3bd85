import type { Json } from '../../kernel/json.js';
import type { Assignment } from '../assignment.js';

/** `blocked` waits for its dependencies, and `ready` for an assignee. The last three are final. */
export type TaskStatus = 'blocked' | 'ready' | 'running' | 'review' | 'done' | 'failed' | 'cancelled';

export interface NewTask {
  /** Adding the same task again under the same id changes nothing. */
  id?: string;
  title: string;
  /** By default the board's first. */
  role?: string;
  input?: unknown;
  /** Higher goes first. Default 0. */
  priority?: number;
  dependsOn?: string[];
}

/** An outside worker's hold on a task. */
export type TaskLease = { token: string; until: number; finished?: boolean };

export type Task = Assignment & {
  role: string;
  status: TaskStatus;
  priority: number;
  dependsOn: string[];
  /** How often its present role has started on it. */
  attempts: number;
  /** The session or outside worker that has it, or had it last. */
  assignee: string | null;
  lease: TaskLease | null;
  result: Json;
  error: string | null;
  /** Who added it. */
  by: string | null;
  createdAt: number;
  updatedAt: number;
};

export interface BoardState {
  name: string;
  /** Where its log and its requests are. */
  sessionId: string;
  roles: string[];
  counts: Record<TaskStatus, number>;
  /** The unfinished tasks, oldest first. */
  tasks: Task[];
}

export interface HandOn {
  role: string;
  /** What the next assignee should know. */
  note: string;
}

export interface ClaimOptions {
  role: string;
  /** A name for the log. */
  worker: string;
  /** Default 60. */
  leaseSeconds?: number;
}

/** An `error` uses up an attempt. With `handOn`, the result goes to the next role as a note. */
export interface TaskReport {
  result?: unknown;
  error?: string;
  handOn?: HandOn;
}

/** A board in a store or on a server. Reading needs no worker; a change resolves once a worker has made it. */
export interface Board {
  readonly name: string;
  /** Needed only outside the default tenant, where a worker opens its boards by itself. */
  open(): Promise<void>;
  state(): Promise<BoardState>;
  task(id: string): Promise<Task>;
  /** Finished tasks, newest first. */
  finished(options?: { limit?: number; cursor?: string }): Promise<{ items: Task[]; next: string | null }>;
  /** Adds all of the tasks or none. They may depend on each other, and on any earlier task. */
  add(tasks: NewTask[], options?: { by?: string }): Promise<Task[]>;
  cancel(id: string, options?: { by?: string }): Promise<Task>;
  /** Gives a task that no one is working on to another role. */
  handOn(id: string, options: HandOn & { by?: string }): Promise<Task>;
  /** Takes the first ready task of an outside role, or resolves to null. */
  claim(options: ClaimOptions): Promise<(Task & { lease: TaskLease }) | null>;
  renew(id: string, token: string, options?: { leaseSeconds?: number }): Promise<Task>;
  /** Refused with `conflict` once the lease has run out. */
  finish(id: string, token: string, report: TaskReport): Promise<Task>;
}
