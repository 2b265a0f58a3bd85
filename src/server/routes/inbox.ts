import { z } from 'zod';
import { isPerdureError } from '../../kernel/errors.js';
import { byOf } from '../access.js';
import { HttpError } from '../problem.js';
import { type Route, route, SESSION } from '../route.js';
import { By, Given, OpenRequest, PageQuery, Time } from '../schemas.js';

const Id = z.string().optional().describe('A second request with the same id changes nothing.');
const accepted = { method: 'POST', role: 'operator', status: 202 } as const;

export const inboxRoutes: Route[] = [
  route({
    ...accepted,
    path: `${SESSION}/messages`,
    summary: 'Send a message. During a turn, `mode` says whether it queues, steers, interrupts or is refused.',
    body: z.strictObject({
      input: Given,
      id: Id,
      mode: z.enum(['queue', 'steer', 'interrupt', 'reject']).optional(),
      at: Time.optional(),
      by: By,
    }),
    handle: ({ session, caller, body: { input, by, ...options } }) =>
      session.send(input, { ...options, by: byOf(caller, by) }).catch(refuseIfFull),
  }),
  route({
    ...accepted,
    path: `${SESSION}/signals`,
    summary: 'Deliver an outside event to a workflow.',
    body: z.strictObject({ topic: z.string(), value: z.unknown().optional(), id: Id }),
    handle: ({ session, body: { topic, value, id } }) => session.signal(topic, value, { id }).catch(refuseIfFull),
  }),
  route({
    ...accepted,
    path: `${SESSION}/requests/:request`,
    summary: 'Answer a request. Only the first answer is used, and any other gives 409.',
    body: z.strictObject({
      decision: z.enum(['approve', 'deny', 'done', 'failed', 'retry', 'reply']),
      args: z.unknown().optional(),
      result: z.unknown().optional(),
      value: z.unknown().optional(),
      reason: z.string().optional(),
      by: By,
    }),
    handle: ({ session, caller, param, body }) =>
      session.answer(param('request'), { ...body, by: byOf(caller, body.by) }),
  }),
  route({
    ...accepted,
    path: `${SESSION}/cancel`,
    summary: 'End the turn under way, and drop queued messages.',
    body: z.strictObject({ id: Id, by: By }),
    handle: ({ session, caller, body: { id, by } }) => session.cancel({ id, by: byOf(caller, by) }),
  }),
  route({
    ...accepted,
    path: `${SESSION}/retry`,
    summary: 'Carry a failed turn on from where it failed. It gives 409 unless the last turn failed.',
    body: z.strictObject({ by: By }),
    handle: ({ session, caller, body: { by } }) => session.retry({ by: byOf(caller, by) }),
  }),
  route({
    method: 'GET',
    path: '/v1/requests',
    role: 'viewer',
    summary: 'List all that people have yet to answer, oldest first.',
    query: PageQuery,
    response: z.object({ requests: z.array(OpenRequest), next: z.string().nullable() }),
    async handle({ tenant, query }) {
      const { items, next } = await tenant.requests(query);
      return { requests: items, next };
    },
  }),
];

/** A full inbox is the one limit that the same request can pass later. */
function refuseIfFull(error: unknown): never {
  const full = isPerdureError(error, 'limit_exceeded') && error.cause === 'full';
  throw full ? new HttpError(429, error.code, error.message) : error;
}
