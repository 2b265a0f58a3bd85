// What an AG-UI client posts, and what of it counts.
import { z } from 'zod';
import { inputOf as inputOfParts } from '../chat/ui-request.js';
import { parseInput } from '../problem.js';
import type { Message } from './messages.js';

const PageMessage = z.looseObject({
  id: z.string(),
  role: z.enum(['user', 'assistant', 'tool', 'reasoning', 'activity', 'system', 'developer']),
  content: z.unknown().optional(),
  toolCalls: z
    .array(z.object({ id: z.string(), function: z.object({ name: z.string(), arguments: z.string() }) }))
    .nullish(),
  toolCallId: z.string().nullish(),
  error: z.string().nullish(),
});

const ResumeEntry = z.looseObject({
  interruptId: z.string(),
  status: z.enum(['resolved', 'cancelled']),
  payload: z.unknown().optional(),
});

export const RunInput = z.looseObject({
  threadId: z.string().describe("The chat's id, which is its session's."),
  runId: z.string().min(1).max(256).describe('New for each run. A request that repeats one does not run again.'),
  messages: z.array(PageMessage).describe("Only a last message from the user, and results of the page's tools, count."),
  resume: z.array(ResumeEntry).nullish().describe('Answers to interrupts.'),
});
export type RunInput = z.infer<typeof RunInput>;

const Source = z.discriminatedUnion('type', [
  z.object({ type: z.literal('data'), value: z.string().min(1), mimeType: z.string().regex(/^[^,/]+\/[^,]+$/) }),
  z.object({ type: z.literal('url'), value: z.string(), mimeType: z.string().nullish() }),
]);

const Part = z.discriminatedUnion('type', [
  z.object({ type: z.literal('text'), text: z.string() }),
  z.object({ type: z.enum(['image', 'audio', 'video', 'document']), source: Source, metadata: z.unknown().optional() }),
]);

/** The page's copy of the conversation. Its system messages and activities are its own affair. */
export function heldIn({ messages }: RunInput): Message[] {
  return messages.flatMap(({ id, role, content, toolCalls }): Message[] => {
    if (role === 'system' || role === 'developer' || role === 'activity') return [];
    return [{ id, role, content, toolCalls: toolCalls?.map((call) => ({ ...call, type: 'function' })) }];
  });
}

/** A user's message as an agent's input. */
export function inputOf({ id, content }: Message): unknown {
  if (typeof content === 'string') return content;
  const Content = z.object({ content: z.array(Part, 'expected text or a list of parts') });
  const parts = parseInput('last message', Content, { content }).content.map((part) => {
    if (part.type === 'text') return part;
    const { type, value, mimeType } = part.source;
    const { filename } = Object(part.metadata);
    return {
      type: 'file',
      url: type === 'data' ? `data:${mimeType};base64,${value}` : value,
      mediaType: mimeType ?? (part.type === 'image' && !value.startsWith('data:') ? 'image/*' : ''),
      filename: typeof filename === 'string' ? filename : undefined,
    };
  });
  return inputOfParts({ id, role: 'user', parts });
}
