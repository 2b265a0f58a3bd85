import { z } from 'zod';
import { operation } from '../operation.js';
import { findChat } from '../sessions/find.js';
import { STATUSES, Usage } from '../shapes.js';
import { ChatReader } from './reader.js';
import { uiMessageOf } from './ui-messages.js';

const Message = z.object({
  id: z.string(),
  role: z.enum(['user', 'assistant']),
  metadata: z
    .object({
      status: z.enum(STATUSES),
      seq: z.int(),
      open: z.array(z.string()),
      repeats: z.array(z.string()),
      error: z.string().nullable(),
      usage: Usage.optional(),
    })
    .optional(),
  parts: z.array(z.looseObject({ type: z.string() })),
});

export const listMessages = operation({
  name: 'messages',
  http: 'GET /v1/sessions/:id/messages',
  role: 'viewer',
  users: true,
  summary: "Get the conversation as the AI SDK's UI messages. For a chat that was edited, it is the latest branch's.",
  output: z.object({ messages: z.array(Message) }),
  find: findChat,
  run: async (context) => ({ messages: (await new ChatReader(context, context.found).history()).map(uiMessageOf) }),
});
