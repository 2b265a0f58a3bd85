import { Chat } from '../../features/chat/chat.js';
import { CUT, follows, readChatBody } from '../chat/page.js';
import { parseInput } from '../problem.js';
import { type GuardedCall, type Route, route } from '../route.js';
import { eventStream, type Frame } from '../sse.js';
import { act } from './act.js';
import { RunInput } from './request.js';
import { eventsOf } from './run.js';

export const agUiRoute: Route = {
  ...route({
    method: 'POST',
    path: '/v1/ag-ui/:agent',
    role: 'operator',
    users: true,
    summary: 'Run an agent over AG-UI: send a message or answers, or ask for the history, and get a stream of events.',
    produces: ['text/event-stream'],
    handle: post,
  }),
  body: RunInput,
};

async function post(call: GuardedCall): Promise<Response> {
  const { scope } = call.tenant;
  const body = parseInput('body', RunInput, await readChatBody(call));
  const chat = await Chat.open(scope, call.param('agent'), body.threadId, call.caller.name);
  const run = await act(scope, chat, body);
  async function* frames(signal: AbortSignal): AsyncGenerator<Frame> {
    const viewer = { isUser: scope.user !== undefined, patient: follows(call), signal };
    for await (const data of eventsOf(body, run, viewer)) yield { data };
  }
  return eventStream(call, frames, { retry: false, ifCut: { data: { type: 'RUN_ERROR', code: 'cut', message: CUT } } });
}
