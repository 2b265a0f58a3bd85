import { z } from 'zod';
import { State } from '../../features/shapes.js';
import { type Route, route, SESSION } from '../route.js';

export const settledRoute: Route = route({
  method: 'GET',
  path: `${SESSION}/settled`,
  role: 'viewer',
  users: true,
  summary: 'Wait until all input is handled or a person is needed, for up to `waitSeconds`.',
  query: z.strictObject({ waitSeconds: z.coerce.number().min(0.1).max(300).default(20) }),
  response: z.object({ settled: z.boolean(), state: State }),
  async handle({ session, tenant, server, caller, request, query }) {
    const { signal, release } = await server.streams.hold(caller, request);
    const timer = setTimeout(release, query.waitSeconds * 1000);
    try {
      return { settled: true, state: await session.settled({ signal }) };
    } catch (error) {
      if (!signal.aborted) throw error;
      return { settled: false, state: await tenant.session(session.id).state() };
    } finally {
      clearTimeout(timer);
      release();
    }
  },
});
