import { z } from 'zod';
import type { Json, MessagePart, PastTurn, PythonRecord, StoredError } from '../adapter.js';

/** Both sides ship together, so they differ only if another copy of the Python package is imported first. */
export const PROTOCOL = 3;

const json = z.custom<Json>().default(null);
const text = z.string();
const count = z.number().optional();
const failure = z.object({
  code: text,
  message: text,
  name: text.optional(),
  status: count,
  headers: z.record(text, text).optional(),
  foreign: z.custom<Json>().optional(),
});
const effect = z.enum(['read', 'idempotent', 'unsafe']).optional();
/** `confirms`: its framework may ask for the tool's approval by itself. */
const toolCall = { name: text, args: json, schema: json, confirms: z.boolean().optional() };

export const requestSchema = z.discriminatedUnion('verb', [
  z.object({
    verb: z.literal('step'),
    effect,
    was: z.union([text, z.array(text)]).optional(),
    output: z.record(text, z.unknown()).optional(),
    attempts: count,
  }),
  z.object({ verb: z.literal('patched'), id: text }),
  z.object({ verb: z.literal('send'), session: text, value: json, topic: text.optional(), afterMs: count }),
  z.object({ verb: z.literal('receive'), topic: text, timeoutMs: count }),
  z.object({ verb: z.literal('sleep'), ms: z.number() }),
  z.object({ verb: z.literal('ask'), message: text, args: json }),
  z.object({
    verb: z.literal('request'),
    kind: z.enum(['question', 'approval']),
    tool: text,
    message: text,
    args: json,
    schema: json,
  }),
  z.object({ verb: z.literal('child'), agent: text, input: json }),
  z.object({ verb: z.literal('admit'), ...toolCall }),
  z.object({ verb: z.literal('tool'), ...toolCall, effect, forModel: z.boolean().optional() }),
  z.object({
    verb: z.literal('model'),
    model: text,
    input: json,
    maxOutputTokens: count,
    unbounded: text.optional(),
    agent: text.optional(),
    handled: z.boolean().optional(),
  }),
]);

export const modelReply = z.object({
  reply: json,
  text: text.optional(),
  calls: z.array(z.object({ id: text.optional(), tool: text, args: json })).optional(),
  usage: z
    .object({ inputTokens: count, outputTokens: count, cacheReadTokens: count, cacheWriteTokens: count })
    .optional(),
});

export const fromChild = z.discriminatedUnion('type', [
  z.object({ type: z.literal('ready'), protocol: z.number(), plain: z.boolean().default(false) }),
  z.object({ type: z.literal('failed'), error: failure }),
  z.object({
    type: z.literal('call'),
    run: z.number(),
    id: z.number(),
    key: text,
    node: text.optional(),
    request: json,
  }),
  z.object({
    type: z.literal('enter'),
    run: z.number(),
    id: z.number(),
    node: text,
    name: text,
    repeatable: z.boolean(),
  }),
  z.object({ type: z.literal('leave'), run: z.number(), node: text, raised: z.boolean() }),
  z.object({ type: z.literal('record'), run: z.number(), value: json }),
  z.object({ type: z.literal('end'), run: z.number(), output: json, error: failure.optional() }),
  z.object({ type: z.literal('text'), attempt: z.number(), text }),
  z.object({ type: z.literal('outcome'), attempt: z.number(), result: json, error: failure.optional() }),
]);

export type Request = z.infer<typeof requestSchema>;
export type Failure = z.infer<typeof failure>;
export type FromChild = z.infer<typeof fromChild>;
export type RunMessage = Extract<FromChild, { run: number }>;

export interface TurnStart {
  sessionId: string;
  tenant: string;
  user: string | undefined;
  metadata: Readonly<Record<string, string>>;
  rootSessionId: string;
  number: number;
  input: Json;
  history: readonly PastTurn[];
  /** By turn, for each input that is a list of parts: those parts, or what is wrong with them. */
  parts: Record<number, MessagePart[] | string>;
  records: readonly PythonRecord[];
}

export interface Orders {
  args?: Json;
  idempotencyKey?: string;
  maxOutputTokens?: number;
  /** The tool's call has a key or draws units, so a result that took no effect must be raised as `no_effect`. */
  counted?: boolean;
}

export interface Result {
  result?: unknown;
  error?: StoredError;
  /** The exception behind `error`, if the call's own function raised one. */
  raised?: { message: string; foreign: Json };
}

export type ToChild =
  | { type: 'load'; settings: Json }
  | ({ type: 'run'; run: number } & TurnStart)
  | { type: 'stop'; run: number }
  | ({ type: 'perform'; id: number; attempt: number } & Orders)
  | { type: 'abort'; attempt: number }
  | ({ type: 'result'; id: number } & Result);

/** It keeps the status and headers, by which the model gate decides on a retry, and `foreign`, which the gates log. */
export function errorOf({ message, ...rest }: Failure): Error {
  return Object.assign(new Error(message), rest);
}
