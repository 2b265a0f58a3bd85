// What `useChat` posts, and what of it counts.
import { z } from 'zod';
import { invalid } from '../../features/accept.js';
import { approvalIdOf, type Call, type Reply } from '../../features/chat/pieces.js';
import type { Answer } from '../../kernel/events.js';
import { parseInput } from '../problem.js';

const Message = z.looseObject({
  id: z.string(),
  role: z.enum(['user', 'assistant']),
  metadata: z.unknown().optional(),
  parts: z.array(z.looseObject({ type: z.string() })),
});
export type PageMessage = z.infer<typeof Message>;

export const ChatBody = z.looseObject({
  id: z.string().describe("The chat's id, which is its session's."),
  messages: z.array(z.unknown()).optional().describe('Only the last is read, and the answers in a reply.'),
  message: z.unknown().optional().describe('In place of `messages`.'),
  trigger: z.enum(['submit-message', 'regenerate-message']).default('submit-message'),
  messageId: z.string().nullish(),
});

const UserPart = z.discriminatedUnion('type', [
  z.object({ type: z.literal('text'), text: z.string() }),
  z.object({
    type: z.literal('file'),
    url: z.string().regex(/^(data:|https?:\/\/)/, 'expected a data URL or an http(s) URL'),
    mediaType: z.string(),
    filename: z.string().optional(),
  }),
]);

const AnswerPart = z.discriminatedUnion('state', [
  z.object({
    state: z.literal('approval-responded'),
    approval: z.object({ id: z.string(), approved: z.boolean(), reason: z.string().optional() }),
  }),
  z.object({ state: z.literal('output-available'), output: z.unknown().optional() }),
  z.object({ state: z.literal('output-error'), errorText: z.string().optional() }),
]);

/** The one message of the body that is read. Undefined if it has none. */
export function messageIn({ messages = [], message, messageId }: z.infer<typeof ChatBody>): PageMessage | undefined {
  const answered = messages.findLast((each) => Object(each).id === messageId && Object(each).role === 'assistant');
  const given = answered ?? message ?? messages.at(-1);
  return given === undefined ? undefined : parseInput('last message', Message, given);
}

/** The page's copy of its latest reply, if that waited for the page when the page last heard of it. */
export function waitingReplyIn({ messages = [] }: z.infer<typeof ChatBody>): PageMessage | undefined {
  const { data } = Message.safeParse(messages.findLast((each) => Object(each).role === 'assistant'));
  return Object(data?.metadata).open?.length > 0 ? data : undefined;
}

/** Text alone is a string, as it would be from any other caller. */
export function inputOf({ parts: given }: PageMessage): unknown {
  const own = given.filter(({ type }) => !type.startsWith('data-'));
  const parts = parseInput('last message', z.array(UserPart).min(1, 'it has no text and no file'), own);
  if (parts.every((part) => part.type === 'text')) return parts.map(({ text }) => text).join('\n');
  return parts.map((part) =>
    part.type === 'text'
      ? part
      : { type: 'file', data: part.url, mediaType: part.mediaType || undefined, filename: part.filename },
  );
}

/** The answers in the page's copy of a reply. An output counts only for a call that waits for one, so none can be forged. */
export function answersIn({ parts }: PageMessage, reply: Reply): { call: Call; answer: Answer }[] {
  const calls = new Map(reply.pieces.filter((piece) => piece.kind === 'call').map((call) => [call.id, call]));
  return parts.flatMap((part): { call: Call; answer: Answer }[] => {
    const call = calls.get(String(part.toolCallId));
    const isOutput = part.state === 'output-available' || part.state === 'output-error';
    if (part.state !== 'approval-responded' && !(isOutput && call?.state === 'result')) return [];
    if (!call) throw invalid(`The reply has no call ${JSON.stringify(part.toolCallId)} to approve.`);
    const given = parseInput('last message', AnswerPart, part);
    if (given.state === 'output-available')
      return [{ call, answer: { decision: 'reply', value: given.output ?? null } }];
    if (given.state === 'output-error')
      return [
        { call, answer: { decision: 'reply', value: null, reason: given.errorText || 'It failed in the page.' } },
      ];
    const { id, approved, reason } = given.approval;
    if (call.state === 'approval' && id !== approvalIdOf(call))
      throw invalid(`The call of "${call.tool}" has no approval "${id}".`);
    const ended = call.state === 'done' || call.state === 'failed' || call.state === 'denied';
    return ended ? [] : [{ call, answer: { decision: approved ? 'approve' : 'deny', reason } }];
  });
}
