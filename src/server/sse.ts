import type { GuardedCall } from './route.js';

export interface Frame {
  id?: number | string;
  /** Sent as JSON, which is always one line. */
  data: unknown;
}

const encoder = new TextEncoder();

/**
 * Answers with server-sent events. A frame is asked for only when the socket has taken the last, so a slow reader
 * holds no more than its source does. If the source fails the stream ends, and the reader's next request says why.
 */
export async function eventStream(
  { server, caller, request }: GuardedCall,
  source: (signal: AbortSignal) => AsyncIterable<Frame>,
  { retry = true } = {},
): Promise<Response> {
  const { heartbeatMs } = server.streams;
  const headers = {
    'content-type': 'text/event-stream',
    // Proxies must neither keep the stream nor gather it up.
    'cache-control': 'no-store, no-transform',
    'x-accel-buffering': 'no',
    'perdure-heartbeat-ms': String(heartbeatMs),
  };
  if (request.method === 'HEAD') return new Response(null, { headers });

  const { signal, release } = await server.streams.hold(caller, request);
  const frames = source(signal)[Symbol.asyncIterator]();
  let cancelled = false;
  const body = new ReadableStream<Uint8Array>(
    {
      start(controller) {
        const beat = (): void => {
          if (controller.desiredSize === 0) controller.enqueue(encoder.encode(':\n\n'));
        };
        const heartbeat = setInterval(beat, heartbeatMs).unref();
        const end = (): void => {
          clearInterval(heartbeat);
          if (!cancelled) controller.close();
          frames.return?.().catch(() => {});
        };
        if (retry) controller.enqueue(encoder.encode('retry: 1000\n\n'));
        if (signal.aborted) end();
        else signal.addEventListener('abort', end);
      },
      async pull(controller) {
        const next = await frames.next().catch(() => undefined);
        if (!next || next.done) release();
        else if (!signal.aborted) controller.enqueue(encoder.encode(frameText(next.value)));
      },
      cancel() {
        cancelled = true;
        release();
      },
    },
    { highWaterMark: 0 },
  );
  return new Response(body, { headers });
}

// There is no `event:` line, so that a browser's `onmessage` hears every type.
function frameText({ id, data }: Frame): string {
  return `${id === undefined ? '' : `id: ${id}\n`}data: ${JSON.stringify(data)}\n\n`;
}
