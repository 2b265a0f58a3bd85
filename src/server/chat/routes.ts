import { invalid } from '../../features/accept.js';
import { Chat, type Sent } from '../../features/chat/chat.js';
import { awaited } from '../../features/chat/pieces.js';
import type { ChatReader } from '../../features/chat/reader.js';
import { PerdureError } from '../../kernel/errors.js';
import { parseInput } from '../problem.js';
import { type GuardedCall, type Route, route } from '../route.js';
import { eventStream, type Frame } from '../sse.js';
import { CUT, follows, readChatBody } from './page.js';
import { answersIn, ChatBody, inputOf, messageIn, type PageMessage } from './ui-request.js';
import { type Chunk, UiStream } from './ui-stream.js';

const produces = ['text/event-stream'];
/** The message still waits behind another turn, or a cancel has dropped it. */
const NO_REPLY: Chunk = { type: 'finish', finishReason: 'other' };

export const chatRoutes: Route[] = [
  {
    ...route({
      method: 'POST',
      path: '/v1/chat/:agent',
      role: 'operator',
      users: true,
      summary: "Send a message or answers from the AI SDK's `useChat`, and get the reply as a UI message stream.",
      produces,
      handle: post,
    }),
    body: ChatBody,
  },
  route({
    method: 'GET',
    path: '/v1/chat/:agent/:chat/stream',
    role: 'viewer',
    users: true,
    summary: 'Get the reply that is under way, from its first word. It gives 204 if there is none.',
    produces,
    handle: resume,
  }),
];

async function post(call: GuardedCall): Promise<Response> {
  const body = parseInput('body', ChatBody, await readChatBody(call));
  const regenerates = body.trigger === 'regenerate-message';
  const message = messageIn(regenerates ? { ...body, messageId: undefined } : body);
  const chat = await Chat.open(call.tenant.scope, call.param('agent'), body.id, call.caller.name);
  // A page also regenerates to try again a message that never arrived, which is then a new one.
  const again =
    regenerates && (await chat.regenerate(message?.role === 'user' ? message.id : (body.messageId ?? undefined)));
  if (again) return reply(call, again);
  if (!message) throw invalid('The body has no message. Send "messages", with the new one last.');
  if (message.role === 'assistant') return answer(call, chat, message);
  return reply(call, await chat.send(message.id, inputOf(message), { edit: body.messageId === message.id }));
}

function reply(call: GuardedCall, { reader, mailId }: Sent, begun?: UiStream): Promise<Response> {
  return stream(call, async function* (signal) {
    const ui = yield* follow(reader, mailId, signal, follows(call), begun);
    yield* ui?.finish(true) ?? [NO_REPLY];
  });
}

/** The page adds what it is sent to its copy of the reply, so it is sent only what that copy lacks. */
async function answer(call: GuardedCall, chat: Chat, message: PageMessage): Promise<Response> {
  const { seq } = Object(message.metadata);
  const reader = await chat.reader()?.catchUp(Number.isSafeInteger(seq) ? seq : undefined);
  const known = reader?.view.replies.find(({ id }) => id === message.id);
  if (!reader || !known)
    throw new PerdureError(
      'not_found',
      `The last message must be the user's, or a reply of this chat. It has no reply "${message.id}".`,
    );
  const ui = new UiStream(known);
  ui.skip();
  await reader.catchUp();
  await chat.answer(answersIn(message, known));
  return reply(call, { reader, mailId: known.mailId }, ui);
}

async function resume(call: GuardedCall): Promise<Response> {
  const chat = await Chat.open(call.tenant.scope, call.param('agent'), call.param('chat'), call.caller.name);
  const reader = chat.reader();
  const due = reader ? await repliesDue(reader, follows(call)) : [];
  if (!reader || due.length === 0) return new Response(null, { status: 204 });
  const old = reader.view.replies.findLast(({ ending }) => ending)?.mailId;
  // A resumed stream may hold several replies, one after another.
  return stream(call, async function* (signal) {
    for (const mailId of due) {
      const ui = yield* follow(reader, mailId, signal, follows(call));
      yield* ui?.finish(mailId !== old) ?? [NO_REPLY];
      if (!ui?.reply.ending) return;
    }
  });
}

/** The mail ids of the messages whose replies a page that resumes may lack. */
async function repliesDue(reader: ChatReader, following: boolean): Promise<string[]> {
  const resting = await reader.isAtRest();
  const queued = (await reader.history()).slice(reader.view.messages.length);
  const latest = reader.view.replies.slice(-1);
  // A page runs a tool when it is sent the call, so after a reload it must be sent that again.
  const owed = latest.flatMap(awaited).some(({ request }) => request?.client);
  return resting && !following && !owed ? [] : [...latest, ...queued].map(({ mailId }) => mailId);
}

/** Follows the reply to one message until it ends, or the session rests. Undefined if it has not begun by then. */
async function* follow(
  reader: ChatReader,
  mailId: string,
  signal: AbortSignal,
  patient: boolean,
  begun?: UiStream,
): AsyncGenerator<Chunk, UiStream | undefined> {
  let ui = begun;
  for await (const _ of reader.changes(signal, patient)) {
    const found = ui?.reply ?? reader.view.replies.findLast((each) => each.mailId === mailId);
    ui ??= found && new UiStream(found);
    yield* ui?.next() ?? [];
    if (found?.ending) break;
  }
  return ui;
}

async function stream(call: GuardedCall, chunks: (signal: AbortSignal) => AsyncIterable<Chunk>): Promise<Response> {
  async function* frames(signal: AbortSignal): AsyncGenerator<Frame> {
    for await (const data of chunks(signal)) yield { data };
    yield { data: '[DONE]', raw: true };
  }
  const response = await eventStream(call, frames, {
    retry: false,
    ifCut: { data: { type: 'error', errorText: CUT } },
  });
  response.headers.set('x-vercel-ai-ui-message-stream', 'v1');
  return response;
}
