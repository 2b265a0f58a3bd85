// What a reply asks of the page, and the page's answers.
import { z } from 'zod';
import { invalid } from '../../features/accept.js';
import { approvalIdOf, awaited, type Call, type Reply } from '../../features/chat/pieces.js';
import type { Answer } from '../../kernel/events.js';
import { parseInput } from '../problem.js';
import type { RunInput } from './request.js';

export interface PageAnswer {
  call: Call;
  answer: Answer;
  /** The person gave no answer, and only dismissed the interrupt. */
  cancelled?: boolean;
}

// Strict, so that a misspelt "editedArgs" does not approve the unedited call.
const Approval = z.strictObject({
  approved: z.boolean(),
  reason: z.string().optional(),
  editedArgs: z.record(z.string(), z.unknown()).optional().describe('Replaces all the arguments.'),
});
const OPERATORS_APPROVAL = z.toJSONSchema(Approval);
const USERS_APPROVAL = z.toJSONSchema(Approval.omit({ editedArgs: true }));

const TextParts = z.array(z.object({ type: z.literal('text'), text: z.string() }));
const Result = z.object({ content: z.union([z.string(), TextParts], 'expected text') });

/** How a run ends when its reply waits. Approvals and questions come before the page's tools, which can be answered with them. */
export function waitingOutcomeOf(reply: Reply, isUser: boolean): object {
  const calls = awaited(reply);
  const interrupts = calls.filter(({ request }) => !request?.client).map((call) => interruptOf(call, isUser));
  if (interrupts.length > 0) return { type: 'interrupt', interrupts };
  return { type: 'success', ...(calls.length > 0 && { pendingToolCallIds: calls.map(({ id }) => id) }) };
}

/** The answers in a request that may still be of use. A result counts only for a call that waits for the page's. */
export function answersIn({ messages, resume }: RunInput, replies: readonly Reply[]): PageAnswer[] {
  const pieces = replies.flatMap((reply) => reply.pieces);
  const calls = new Map(pieces.filter((piece) => piece.kind === 'call').map((call) => [call.id, call]));
  const results = messages.flatMap(({ role, toolCallId, content, error }): PageAnswer[] => {
    const call = role === 'tool' ? calls.get(toolCallId ?? '') : undefined;
    if (call?.state !== 'result' || !call.request?.client) return [];
    const answer = error ? { value: null, reason: error } : { value: resultOf(content) };
    return [{ call, answer: { decision: 'reply', ...answer } }];
  });
  const resumed = (resume ?? []).flatMap(({ interruptId, status, payload }): PageAnswer[] => {
    const call = calls.get(interruptId.split(':')[0] ?? '');
    const cancelled = status === 'cancelled';
    // A client cannot go on until it has addressed every interrupt, even one that an edit in another tab did away with.
    if (!call && cancelled) return [];
    if (!call?.request) throw invalid(`The thread has no interrupt "${interruptId}".`);
    const ended = call.state === 'done' || call.state === 'failed' || call.state === 'denied';
    if (ended || interruptId !== approvalIdOf(call)) return [];
    return [{ call, cancelled, answer: cancelled ? dismissalOf(call) : answerOf(call, interruptId, payload) }];
  });
  const answers = [...results, ...resumed];
  if (new Set(answers.map(({ call }) => call)).size < answers.length)
    throw invalid('The request answers one call twice. Give each interrupt and each tool call one answer.');
  return answers;
}

function interruptOf(call: Call, isUser: boolean): object {
  const { id: toolCallId, state, input, request } = call;
  const expiresAt = request?.expiresAt === undefined ? undefined : new Date(request.expiresAt).toISOString();
  const interrupt = { id: approvalIdOf(call), toolCallId, message: request?.message, expiresAt };
  if (state === 'approval')
    return { ...interrupt, reason: 'tool_call', responseSchema: isUser ? USERS_APPROVAL : OPERATORS_APPROVAL };
  const choices = z.array(z.string()).min(1).safeParse(Object(input).choices).data;
  return {
    ...interrupt,
    reason: 'input_required',
    responseSchema: Object(input).schema ?? { type: 'string', enum: choices },
  };
}

function dismissalOf({ request }: Call): Answer {
  return request?.kind === 'question' ? { decision: 'reply', value: null } : { decision: 'deny' };
}

function answerOf({ request }: Call, id: string, payload: unknown): Answer {
  if (request?.kind === 'question') {
    if (payload === undefined) throw invalid(`The interrupt "${id}" is a question, so its answer needs a "payload".`);
    return { decision: 'reply', value: payload };
  }
  const { approved, reason, editedArgs } = parseInput(`payload for the interrupt "${id}"`, Approval, payload);
  return approved ? { decision: 'approve', reason, args: editedArgs } : { decision: 'deny', reason };
}

/** A tool message holds only text, so pages send any other result as JSON. */
function resultOf(given: unknown): unknown {
  const { content } = parseInput('tool message', Result, { content: given });
  const text = typeof content === 'string' ? content : content.map((part) => part.text).join('\n');
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}
