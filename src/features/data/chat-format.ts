import { z } from 'zod';
import { isRecord } from '../../kernel/json.js';
import { invalid } from '../accept.js';
import type { Located } from './import-source.js';

const part = z.discriminatedUnion('type', [
  z.object({ type: z.literal('text'), text: z.string() }),
  z.object({ type: z.literal('refusal'), refusal: z.string() }),
  z.object({ type: z.literal('image_url'), image_url: z.object({ url: z.string() }) }),
  z.object({ type: z.literal('input_audio'), input_audio: z.object({ data: z.string(), format: z.string() }) }),
  z.object({ type: z.literal('file'), file: z.object({ file_data: z.string(), filename: z.string().optional() }) }),
]);
const content = z.preprocess(
  (given) => (typeof given === 'string' ? [{ type: 'text', text: given }] : given),
  z.array(part, 'expected text or a list of parts'),
);
const called = z.object({ name: z.string().min(1), arguments: z.unknown().optional() });

// Strict about nothing that it does not know: such fields are kept as metadata.
const message = z.discriminatedUnion(
  'role',
  [
    z.looseObject({ role: z.enum(['system', 'developer', 'user']), content }),
    z.looseObject({
      role: z.literal('assistant'),
      content: content.nullish(),
      refusal: z.string().nullish(),
      tool_calls: z.array(z.object({ id: z.string().nullish(), function: called })).nullish(),
      function_call: called.nullish(),
    }),
    z.looseObject({
      role: z.enum(['tool', 'function']),
      content: content.nullable(),
      tool_call_id: z.string().nullish(),
      name: z.string().nullish(),
    }),
  ],
  'expected a message whose role is system, developer, user, assistant or tool',
);

/** A conversation in the form of the Chat Completions API. */
export const conversation = z.looseObject(
  { messages: z.array(message, 'expected a list of messages').min(1, 'expected at least one message') },
  'expected a list of messages, or an object with "messages"',
);

export type ChatMessage = z.infer<typeof message>;
export type ChatPart = z.infer<typeof part>;

export function parseWith<Value>(schema: z.ZodType<Value>, value: unknown): Value {
  const parsed = schema.safeParse(value);
  if (parsed.success) return parsed.data;
  const [issue] = parsed.error.issues;
  throw invalid(`${issue?.path.length ? `At ${z.core.toDotPath(issue.path)}: ` : ''}${issue?.message}.`);
}

/** Finds the conversations in a file: each value is one or a list of them, or else each is one message. */
export async function* conversationsIn(values: AsyncIterable<Located>): AsyncGenerator<Located> {
  let loose: { line: number; value: { messages: unknown[] } } | undefined;
  for await (const { line, value } of values) {
    if (isRecord(value) && 'role' in value && !('messages' in value)) {
      loose ??= { line, value: { messages: [] } };
      loose.value.messages.push(value);
      continue;
    }
    if (loose) yield loose;
    loose = undefined;
    const several = Array.isArray(value) && (Array.isArray(value[0]) || (isRecord(value[0]) && 'messages' in value[0]));
    for (const each of several ? value : [value])
      yield { line, value: Array.isArray(each) ? { messages: each } : each };
  }
  if (loose) yield loose;
}
