// What joins the AI SDK's `useChat` to a server. The types are the SDK's in shape, so that it need not be installed.
import { HttpAttempt } from './attempt.js';
import type { Client } from './client.js';
import { framesOf } from './frames.js';
import { type Http, segment } from './http.js';

interface ChatEndpoint {
  api: string;
  fetch(path: string | URL | Request, init?: RequestInit): Promise<Response>;
  prepareSendMessagesRequest(request: {
    id: string;
    messages: readonly { id: string; role: string }[];
    trigger: string;
    messageId: string | undefined;
  }): { body: object };
}

/** A page that resumes at each error must not do so in a tight loop. */
const LEAST_RESUME_GAP_MS = 500;
const BROKEN = {
  type: 'error',
  errorText: 'The connection to the server broke off. Resume the stream to get the rest.',
};

/**
 * The options of a `DefaultChatTransport` for one agent. Requests carry the client's key, are tried again while the server is
 * away, and send no history. A refusal is a `PerdureError`. After any other error, call `resumeStream()`.
 */
export function chatEndpoint(client: Client, agent: string): ChatEndpoint {
  let nextResumeAt = 0;
  return {
    api: `/v1/chat/${segment(agent)}`,
    async fetch(path, init = {}) {
      if (init.method === 'GET') {
        const waitMs = nextResumeAt - Date.now();
        nextResumeAt = Date.now() + Math.max(0, waitMs) + LEAST_RESUME_GAP_MS;
        if (waitMs > 0) await new Promise((resolve) => setTimeout(resolve, waitMs));
      }
      return open(client.http, String(path), init);
    },
    prepareSendMessagesRequest({ id, messages, trigger, messageId }) {
      const answered = messages.find((each) => each.id === messageId && each.role === 'assistant');
      return { body: { id, message: answered ?? messages.at(-1), trigger, messageId } };
    },
  };
}

/**
 * For `useChat`'s `sendAutomaticallyWhen`: true once the page has answered an approval, a question or a client tool that
 * the server waits for. Unlike the AI SDK's own tests, it is not held up by a call beside it that waits for staff.
 */
export function hasAnswers({
  messages,
}: {
  messages: readonly { metadata?: unknown; parts: readonly object[] }[];
}): boolean {
  const { metadata, parts = [] } = messages.at(-1) ?? {};
  const { open = [] }: { open?: string[] } = Object(metadata);
  return parts.some((part) => {
    const { toolCallId, state } = Object(part);
    return open.includes(toolCallId) && /^(approval-responded|output-)/.test(state);
  });
}

/** A message has an id, so it is safe to post again. A resume never gives up, since the reply goes on without the page. */
async function open(http: Http, path: string, init: RequestInit): Promise<Response> {
  const signal = init.signal ?? undefined;
  const headers = { ...Object.fromEntries(new Headers(init.headers)), 'perdure-follow': 'true' };
  const backoff = http.backoff();
  if (init.method === 'GET') backoff.connected();
  for (;;) {
    const attempt = new HttpAttempt(signal);
    try {
      const opening = http.send(path, { ...init, headers, signal: attempt.signal }, 'text/event-stream');
      const response = await attempt.within(http.timeoutMs, opening);
      if (response.status !== 204) return new Response(streamOf(whole(response, attempt, signal), attempt), response);
      attempt.end();
      return response;
    } catch (error) {
      attempt.end();
      await backoff.after(error, signal);
    }
  }
}

/**
 * The stream's frames, ending with an error chunk if it breaks off. After a failure of the network itself, or with a call's
 * arguments half written, release 3 of `@ai-sdk/react` would add a resumed reply to the words that it has.
 */
async function* whole(
  response: Response,
  attempt: HttpAttempt,
  signal: AbortSignal | undefined,
): AsyncGenerator<string> {
  const drafted = new Map<string, string>();
  try {
    for await (const frame of framesOf(response, attempt)) {
      if (frame === '[DONE]') return yield frame;
      const { type, toolCallId, toolName } = JSON.parse(frame);
      if (type === 'tool-input-start') drafted.set(toolCallId, toolName);
      else if (type !== 'tool-input-delta') drafted.delete(toolCallId);
      if (type === 'error' || type === 'reset-step') yield* closings(drafted);
      yield frame;
      if (type === 'error') return;
    }
  } catch {
    signal?.throwIfAborted();
  } finally {
    attempt.end();
  }
  yield* closings(drafted);
  yield JSON.stringify(BROKEN);
}

function* closings(drafted: Map<string, string>): Generator<string> {
  for (const [toolCallId, toolName] of drafted)
    yield JSON.stringify({ type: 'tool-input-available', toolCallId, toolName, input: {}, providerExecuted: true });
  drafted.clear();
}

function streamOf(frames: AsyncGenerator<string>, attempt: HttpAttempt): ReadableStream<Uint8Array> {
  const encoder = new TextEncoder();
  return new ReadableStream({
    async pull(controller) {
      const { done, value } = await frames.next();
      if (done) controller.close();
      else controller.enqueue(encoder.encode(`data: ${value}\n\n`));
    },
    cancel: attempt.end,
  });
}
