import { createParser } from 'eventsource-parser';
import type { HttpAttempt } from './attempt.js';

const MISSED_HEARTBEATS = 3;

/** The data of each server-sent event. It reads only when asked for more, so a slow loop holds the server back instead of filling memory. */
export async function* framesOf(response: Response, attempt: HttpAttempt): AsyncGenerator<string> {
  const stallMs = MISSED_HEARTBEATS * (Number(response.headers.get('perdure-heartbeat-ms')) || 15_000);
  const reader = response.body?.getReader();
  const decoder = new TextDecoder();
  const arrived: string[] = [];
  const parser = createParser({ onEvent: ({ data }) => arrived.push(data) });
  while (reader) {
    const { done, value } = await attempt.within(stallMs, reader.read());
    if (done) return;
    parser.feed(decoder.decode(value, { stream: true }));
    yield* arrived.splice(0);
  }
}
