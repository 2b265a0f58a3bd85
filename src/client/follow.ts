import type { Event } from '../kernel/events.js';
import { Attempt } from './attempt.js';
import type { Http } from './http.js';
import { SseParser } from './sse.js';

const MISSED_HEARTBEATS = 3;

/** The events at `path` after `after`, each once and in order, through any number of lost connections. */
export async function* follow(
  http: Http,
  path: string,
  after: number,
  signal: AbortSignal | undefined,
): AsyncGenerator<Event> {
  const backoff = http.backoff();
  let seq = after;
  while (!signal?.aborted) {
    const attempt = new Attempt(signal);
    let failure: unknown = new Error('the stream ended');
    try {
      const opening = http.send(`${path}?after=${seq}`, { signal: attempt.signal }, 'text/event-stream');
      const response = await attempt.within(http.timeoutMs, opening);
      backoff.connected();
      for await (const event of eventsOf(response, attempt)) {
        if (signal?.aborted) return;
        seq = event.seq;
        yield event;
      }
    } catch (error) {
      failure = error;
    } finally {
      attempt.end();
    }
    await backoff.after(failure, signal).catch((error) => {
      if (!signal?.aborted) throw error;
    });
  }
}

/** Reads only when asked for more, so a slow loop holds the server back instead of filling memory. */
async function* eventsOf(response: Response, attempt: Attempt): AsyncGenerator<Event> {
  const stallMs = MISSED_HEARTBEATS * (Number(response.headers.get('perdure-heartbeat-ms')) || 15_000);
  const reader = response.body?.getReader();
  const parser = new SseParser();
  while (reader) {
    const { done, value } = await attempt.within(stallMs, reader.read());
    if (done) return;
    for (const data of parser.push(value)) yield JSON.parse(data);
  }
}
