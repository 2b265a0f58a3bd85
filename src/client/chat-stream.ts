// One request of a chat, as a stream that the AI SDK can always resume from.
import { HttpAttempt } from './attempt.js';
import { framesOf } from './frames.js';
import type { Http } from './http.js';

/** A chat's latest stream, and the reply that it had reached unless it came to its end. */
export type Heard = { attempt?: HttpAttempt; reply?: string };

const BROKEN = {
  type: 'error',
  errorText: 'The connection to the server broke off. Resume the stream to get the rest.',
};
const QUEUED = { type: 'error', errorText: 'The message is queued. Resume the stream to get its reply.' };

/**
 * A message has an id, so it is safe to post again. A resume never gives up, since the reply goes on without the page.
 * `isNew` is set if the request is a new message.
 */
export async function openStream(
  http: Http,
  path: string,
  init: RequestInit,
  heard: Heard,
  isNew: boolean,
): Promise<Response> {
  const signal = init.signal ?? undefined;
  const headers = { ...Object.fromEntries(new Headers(init.headers)), 'perdure-follow': 'true' };
  const backoff = http.backoff();
  if (init.method === 'GET') backoff.connected();
  for (;;) {
    const attempt = new HttpAttempt(signal);
    try {
      const opening = http.send(path, { ...init, headers, signal: attempt.signal }, 'text/event-stream');
      const response = await attempt.within(http.timeoutMs, opening);
      const earlier = heard.attempt;
      heard.attempt = attempt;
      // With two streams open, the SDK loses what the page answers. One resumed stream takes the place of both.
      if (isNew && earlier && !earlier.signal.aborted) {
        for (const each of [earlier, attempt]) each.end();
        return new Response(`data: ${JSON.stringify(QUEUED)}\n\n`, response);
      }
      if (response.status !== 204)
        return new Response(streamOf(whole(response, attempt, signal, heard), attempt), response);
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
  heard: Heard,
): AsyncGenerator<string> {
  const drafted = new Map<string, string>();
  try {
    for await (const frame of framesOf(response, attempt)) {
      if (frame === '[DONE]') {
        if (heard.attempt === attempt) heard.reply = undefined;
        return yield frame;
      }
      const { type, toolCallId, toolName, messageId } = JSON.parse(frame);
      if (type === 'start') heard.reply = messageId;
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
  if (heard.attempt === attempt) yield JSON.stringify(BROKEN);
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
