import { z } from 'zod';
import type { Event } from '../../kernel/events.js';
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
    users: 'traces',
    summary: 'Read the log: a page, or with `Accept: text/event-stream` a stream that honours `Last-Event-ID`.',
    query: z.strictObject({
      after: Seq.default(0),
      createdAt: Seq.optional().describe(
        "The session's `createdAt`. If its id has been reused since, the answer is 409.",
      ),
      limit: z.coerce.number().int().min(1).max(1000).default(1000),
    }),
    response: z.object({
      events: z.array(z.object({ seq: z.int(), type: z.string(), time: z.int(), data: z.looseObject({}) })),
      next: z.int().nullable().describe('The `after` of the next page, if there is one.'),
      createdAt: z.int().describe('The `createdAt` of the session whose log this is.'),
    }),
    produces: ['text/event-stream'],
    async handle(call) {
      const { session, query, request } = call;
      const streams = request.headers.get('accept')?.includes('text/event-stream');
      // A browser reconnects to the URL that it began with, so the header is the later word.
      const after = parseInput('Last-Event-ID', Seq, (streams && request.headers.get('last-event-id')) || query.after);
      const row = await session.rowToRead(after, query.createdAt);
      if (!streams) return page(session.eventsOf(row, { after }), query.limit, row.createdAt);
      const response = await eventStream(call, (signal) =>
        frames(session.eventsOf(row, { after, follow: true, signal })),
      );
      response.headers.set('perdure-created-at', String(row.createdAt));
      return response;
    },
  }),
];

async function* frames(log: AsyncIterable<Event>): AsyncGenerator<Frame> {
  for await (const event of log) yield { id: event.seq, data: event };
}

async function page(log: AsyncIterable<Event>, limit: number, createdAt: number): Promise<Response> {
  const events: string[] = [];
  let chars = 0;
  let next: number | null = null;
  for await (const event of log) {
    if (events.length === limit || chars > PAGE_CHARS) {
      next = event.seq - 1;
      break;
    }
    const text = JSON.stringify(event);
    events.push(text);
    chars += text.length;
  }
  return new Response(`{"events":[${events.join(',')}],"next":${next},"createdAt":${createdAt}}`, {
    headers: { 'content-type': 'application/json' },
  });
}
