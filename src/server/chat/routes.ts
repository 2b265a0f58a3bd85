import { invalid } from '../../features/accept.js';
import { Chat, type Sent } from '../../features/chat/chat.js';
import { awaited } from '../../features/chat/pieces.js';
import type { ChatReader } from '../../features/chat/reader.js';
import { PerdureError } from '../../kernel/errors.js';
import { parseInput } from '../problem.js';
import { type GuardedCall, queryOf, type Route, route } from '../route.js';
import { eventStream, type Frame } from '../sse.js';
import { CUT, follows, readChatBody } from './page.js';
import { answersIn, ChatBody, inputOf, messageIn, type PageMessage, waitingReplyIn } from './ui-request.js';
import { type Chunk, UiStream } from './ui-stream.js';

const produces = ['text/event-stream'];
/** The message still waits behind another turn, or a cancel has dropped it. */
const NO_REPLY: Chunk = { type: 'finish', finishReason: 'other' };
const MORE: Chunk = { type: 'error', errorText: 'Another reply follows this one. Resume the stream to get it.' };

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
    summary:
      'Get the reply that is under way, from its first word. It gives 204 if there is none. `?from=ID` begins at an earlier reply.',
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
  const edit = body.messageId === message.id;
  // The SDK names the last message when it posts by itself, even if that is only queued behind the reply that has answers.
  const waiting = edit ? waitingReplyIn(body) : undefined;
  const answered = waiting && (await answerBehind(call, chat, waiting));
  return answered ?? reply(call, await chat.send(message.id, inputOf(message), { edit }));
}

function reply(call: GuardedCall, { reader, mailId }: Sent): Promise<Response> {
  return stream(call, async function* (signal) {
    const ui = yield* follow(reader, mailId, signal, follows(call));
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
      `The chat has no reply "${message.id}". It may have been edited elsewhere, so load its history again.`,
    );
  const ui = new UiStream(known);
  ui.skip();
  await reader.catchUp();
  await chat.answer(answersIn(message, known));
  return stream(call, (signal) => goOn(reader, ui, signal, follows(call)));
}

/** Here the page replaces its copy of the reply, so it is sent the whole. Undefined if it has no answer that is awaited. */
async function answerBehind(call: GuardedCall, chat: Chat, message: PageMessage): Promise<Response | undefined> {
  const reader = await chat.reader()?.catchUp();
  const known = reader?.view.replies.find(({ id, ending }) => id === message.id && !ending);
  const answers = known ? answersIn(message, known) : [];
  if (!reader || !known || answers.length === 0) return undefined;
  await chat.answer(answers);
  return stream(call, async function* (signal) {
    // Until a worker has read the answers, the reply would ask for them again.
    for await (const _ of reader.changes(signal, false))
      if (!answers.some((each) => awaited(known).includes(each.call))) break;
    yield* goOn(reader, new UiStream(known), signal, follows(call));
  });
}

/** Only a resumed stream can hold more than one reply, so a page that follows is told to resume for any that come next. */
async function* goOn(reader: ChatReader, ui: UiStream, signal: AbortSignal, following: boolean): AsyncGenerator<Chunk> {
  const { reply } = ui;
  yield* follow(reader, reply.mailId, signal, following, ui);
  yield* ui.finish(true);
  if (following && reply.ending && (await reader.history()).at(-1) !== reply) yield MORE;
}

async function resume(call: GuardedCall): Promise<Response> {
  const chat = await Chat.open(call.tenant.scope, call.param('agent'), call.param('chat'), call.caller.name);
  const reader = chat.reader();
  const due = reader ? await repliesDue(reader, follows(call), queryOf(call.request).from) : [];
  if (!reader || due.length === 0) return new Response(null, { status: 204 });
  const old = new Set(reader.view.replies.filter(({ ending }) => ending).map(({ mailId }) => mailId));
  // A resumed stream may hold several replies, one after another.
  return stream(call, async function* (signal) {
    for (const mailId of due) {
      const ui = yield* follow(reader, mailId, signal, follows(call));
      yield* ui?.finish(!old.has(mailId)) ?? [NO_REPLY];
      if (!ui?.reply.ending) return;
    }
  });
}

/** The mail ids of the messages whose replies a page that resumes may lack: those from the reply `from`, or the latest. */
async function repliesDue(reader: ChatReader, following: boolean, from?: string): Promise<string[]> {
  const resting = await reader.isAtRest();
  const queued = (await reader.history()).slice(reader.view.messages.length);
  const { replies } = reader.view;
  const latest = replies.slice(replies.findIndex(({ id }) => id === from));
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
