import { BOARD_TOPIC } from '../../agent/agent.js';
import { isRecord, type Json } from '../../kernel/json.js';
import { type Checked, compileSchema, type JsonSchema, type Schema } from '../../tool/schema.js';
import type { HandOn, NewTask } from './api.js';

export const TOPIC = BOARD_TOPIC;

export type TaskDraft = NewTask & { input?: Json };

export type BoardAction =
  // With a `scope`, the tasks' ids are put under it, so that an agent's names clash with no one else's.
  | { type: 'add'; tasks: TaskDraft[]; scope?: string }
  | { type: 'cancel'; task: string }
  | ({ type: 'handOn'; task: string; job?: string } & HandOn)
  | { type: 'claim'; role: string; worker: string; leaseSeconds?: number; expiresAt?: number }
  | { type: 'renew'; task: string; token: string; leaseSeconds?: number }
  | { type: 'finish'; task: string; token: string; result?: Json; error?: string; handOn?: HandOn };

/** A signal to a board. Its reply is an event in the board's log, and with `replyTo` a signal back as well. */
export type BoardCommand = BoardAction & { id: string; by?: string; replyTo?: string };

function object(required: object, optional: object = {}): JsonSchema {
  const properties = { ...required, ...optional };
  return { type: 'object', properties, required: Object.keys(required), additionalProperties: false };
}

const text = { type: 'string', minLength: 1 };
const id = { type: 'string', pattern: '^\\w[\\w.-]{0,199}$' };
const leaseSeconds = { type: 'number', exclusiveMinimum: 0, maximum: 86_400 };
const handOn = {
  role: { ...text, description: 'The role that is to take over.' },
  note: { ...text, description: 'What has been done, and what the next assignee should know.' },
};
const task = object(
  { title: { ...text, description: 'What to do, with all that is needed to do it.' } },
  {
    id: { ...id, description: 'A short name, by which other tasks can depend on it.' },
    role: text,
    input: {},
    priority: { type: 'number', description: 'Higher goes first.' },
    dependsOn: { type: 'array', items: id, description: 'The tasks whose results it needs.' },
  },
);
const tasks = { type: 'array', items: task, minItems: 1, maxItems: 1000 };

export const ADD_ARGUMENTS: JsonSchema = object({ tasks });
export const HAND_ON_ARGUMENTS: JsonSchema = object(handOn);

const SHAPES: Record<BoardAction['type'], [required: object, optional?: object]> = {
  add: [{ tasks }, { scope: id }],
  cancel: [{ task: id }],
  handOn: [{ task: id, ...handOn }, { job: text }],
  claim: [
    { role: text, worker: text },
    { leaseSeconds, expiresAt: { type: 'number' } },
  ],
  renew: [{ task: id, token: text }, { leaseSeconds }],
  finish: [
    { task: id, token: text },
    { result: {}, error: text, handOn: HAND_ON_ARGUMENTS },
  ],
};
let schemas: Map<unknown, Schema<BoardCommand>> | undefined;

export async function checkCommand(value: unknown): Promise<Checked<BoardCommand>> {
  schemas ??= new Map(
    Object.entries(SHAPES).map(([type, [required, optional]]) => [
      type,
      compileSchema('A board', object({ id: text, type: text, ...required }, { by: text, replyTo: text, ...optional })),
    ]),
  );
  const schema = schemas.get(isRecord(value) && value.type);
  return schema?.check(value) ?? { problem: `Its "type" must be one of ${Object.keys(SHAPES).join(', ')}.` };
}

export function isTaskId(value: unknown): value is string {
  return typeof value === 'string' && new RegExp(id.pattern).test(value);
}
