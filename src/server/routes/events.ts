import { z } from 'zod';
import type { Session } from '../../runtime/api.js';
import { parseInput } from '../problem.js';
import { type Route, route, SESSION } from '../route.js';
import { eventStream, type Frame } from '../sse.js';

// A page ends early past this size, since one event can be megabytes.
const PAGE_CHARS = 4_000_000;

const Seq = z.coerce.number().int().min(0);

export const eventRoutes: Route[] = [
  route({
    method: 'GET',
    path: `${SESSION}/events`,
    role: 'viewer',
    summary: 'Read the log: a page, or with `Accept: text/event-stream` a stream that honours `Last-Event-ID`.',
    query: z.strictObject({ after: Seq.default(0), limit: z.coerce.number().int().min(1).max(1000).default(1000) }),
    response: z.object({
      events: z.array(z.object({ seq: z.int(), type: z.string(), time: z.int(), data: z.looseObject({}) })),
      next: z.int().nullable().describe('The `after` of the next page, if there is one.'),
    }),
    produces: ['text/event-stream'],
    handle(call) {
      const { session, query, request } = call;
      if (!request.headers.get('accept')?.includes('text/event-stream')) return page(session, query.after, query.limit);
      // A browser reconnects to the URL that it began with, so the header is the later word.
      const after = parseInput('Last-Event-ID', Seq, request.headers.get('last-event-id') || query.after);
      return eventStream(call, (signal) => frames(session, after, signal));
    },
  }),
];

async function* frames(session: Session, after: number, signal: AbortSignal): AsyncGenerator<Frame> {
  for await (const event of session.events({ after, follow: true, signal })) yield { id: event.seq, data: event };
}

async function page(session: Session, after: number, limit: number): Promise<Response> {
  const events: string[] = [];
  let chars = 0;
  let next: number | null = null;
  for await (const event of session.events({ after })) {
    if (events.length === limit || chars > PAGE_CHARS) {
      next = event.seq - 1;
      break;
    }
    const text = JSON.stringify(event);
    events.push(text);
    chars += text.length;
  }
  return new Response(`{"events":[${events.join(',')}],"next":${next}}`, {
    headers: { 'content-type': 'application/json' },
  });
}
