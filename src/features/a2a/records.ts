import type { Sql } from '../../store/database.js';
import { Records } from '../../store/records.js';

/** Finds a task, which is one turn, in the log of its context, which is a session. What was said is only in the log. */
export interface TaskRecord {
  agent: string;
  contextId: string;
  /** Derived from the message that started it. */
  key: string;
  messageId: string;
  /** The log held nothing of it up to here. */
  after: number;
  createdAt: number;
  /** Noted by the first listing to see it end, so that later ones need not read its log. */
  ended?: { state: number; time: number };
}

/** Ties a message to the request that it answered, so that a repeat of it cannot answer the next one. */
export interface AnswerRecord {
  requestId: string;
  messageId: string;
}

export interface PushRecord {
  id: string;
  taskKey: string;
  url: string;
  token: string;
  authentication?: { scheme: string; credentials: string };
  /** It was made over A2A 0.3, and so is told in that version's words. */
  legacy: boolean;
}

/** How far the telling of one status has got. Without `retryAt` it was delivered, or given up. */
export interface DeliveryRecord {
  status: string;
  attempts: number;
  retryAt?: number;
}

/** Every key starts with the `uid` of the context, so that all of it goes when the session is removed. */
export class A2ARecords {
  /** `UID/TASK` */
  readonly tasks: Records<TaskRecord>;
  /** `UID/answer/TASK/MESSAGE` */
  readonly answers: Records<AnswerRecord>;
  /** `UID/push/TASK/CONFIG` */
  readonly pushes: Records<PushRecord>;
  /** `UID/delivery/TASK/CONFIG`. It is kept apart so that a sender's write cannot bring back a deleted config. */
  readonly deliveries: Records<DeliveryRecord>;

  constructor(sql: Sql) {
    this.tasks = new Records(sql, 'a2a-task');
    this.answers = new Records(sql, 'a2a');
    this.pushes = new Records(sql, 'a2a');
    this.deliveries = new Records(sql, 'a2a');
  }
}

export function deliveryKey(pushKey: string): string {
  return pushKey.replace('/push/', '/delivery/');
}

/** The id of a task's message in its session's inbox and log. */
export function mailIdOf(taskKey: string): string {
  return `m:a2a:${taskKey}`;
}
