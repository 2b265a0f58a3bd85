import type { LogPosition } from '../handles/transport.js';
import type { Event } from '../kernel/events.js';
import { HttpAttempt } from './attempt.js';
import { framesOf } from './frames.js';
import type { Http } from './http.js';
import { checkSameLog } from './same-log.js';

/** The events of the session `id` at `path` after `from`, each once and in order, through any number of lost connections. */
export async function* follow(
  http: Http,
  { id, path }: { id: string; path: string },
  from: LogPosition,
  signal: AbortSignal | undefined,
): AsyncGenerator<{ event: Event; position: LogPosition }> {
  const backoff = http.backoff();
  let position = from;
  while (!signal?.aborted) {
    const attempt = new HttpAttempt(signal);
    let failure: unknown = new Error('the stream ended');
    try {
      const opening = http.send(`${path}?after=${position.seq}`, { signal: attempt.signal }, 'text/event-stream');
      const response = await attempt.within(http.timeoutMs, opening);
      const createdAt = Number(response.headers.get('perdure-created-at')) || undefined;
      checkSameLog(id, position, createdAt);
      backoff.connected();
      for await (const frame of framesOf(response, attempt)) {
        const event: Event = JSON.parse(frame);
        if (signal?.aborted) return;
        position = { seq: event.seq, createdAt };
        yield { event, position };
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
