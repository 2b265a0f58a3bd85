import { isPerdureError } from '../kernel/errors.js';
import type { GuardedCall } from './route.js';

export interface Frame {
  id?: number | string;
  /** Sent as JSON, which is always one line. */
  data: unknown;
  /** `data` is text of one line, which is sent as it is. */
  raw?: boolean;
}

interface StreamOptions {
  /** Begins by telling a browser when to reconnect. Default true. */
  retry?: boolean;
  /** The last frame if the stream ends before its source does, for a reader that would take any end for a whole reply. */
  ifCut?: Frame;
}

const encoder = new TextEncoder();

/**
 * Answers with server-sent events. A frame is asked for only when the socket has taken the last, so a slow reader
 * holds no more than its source does. If the source fails the stream ends, and the reader's next request says why.
 */
export async function eventStream(
  { server, caller, request }: GuardedCall,
  source: (signal: AbortSignal) => AsyncIterable<Frame>,
  { retry = true, ifCut }: StreamOptions = {},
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
  let whole = false;
  const body = new ReadableStream<Uint8Array>(
    {
      start(controller) {
        const beat = (): void => {
          if (controller.desiredSize === 0) controller.enqueue(encoder.encode(':\n\n'));
        };
        const heartbeat = setInterval(beat, heartbeatMs).unref();
        const end = (): void => {
          clearInterval(heartbeat);
          if (!cancelled && !whole && ifCut) controller.enqueue(encoder.encode(frameText(ifCut)));
          if (!cancelled) controller.close();
          frames.return?.().catch(() => {});
        };
        if (retry) controller.enqueue(encoder.encode('retry: 1000\n\n'));
        if (signal.aborted) end();
        else signal.addEventListener('abort', end);
      },
      async pull(controller) {
        const next = await frames.next().catch((error) => {
          // The reader's next request gets one of our own errors again. Any other is a fault that no one would hear of.
          if (!isPerdureError(error) && !signal.aborted) server.core.report(error);
        });
        whole = next?.done === true;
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
function frameText({ id, data, raw }: Frame): string {
  return `${id === undefined ? '' : `id: ${id}\n`}data: ${raw ? data : JSON.stringify(data)}\n\n`;
}
