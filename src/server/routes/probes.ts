import { z } from 'zod';
import { within } from '../../kernel/clock.js';
import { publicRoute, type Route, type Server } from '../route.js';

const STORE_ANSWER_MS = 2000;
const Health = z.object({ status: z.string() });

export const probeRoutes: Route[] = [
  publicRoute({
    method: 'GET',
    path: '/healthz',
    summary: 'Whether the process is alive. The store is not asked, since a restart would not mend it.',
    response: Health,
    handle: () => Response.json({ status: 'ok' }),
  }),
  publicRoute({
    method: 'GET',
    path: '/readyz',
    summary: 'Whether to send requests here: 503 while the process is stopping or the store is away or full.',
    response: Health,
    async handle({ server }) {
      const status = await readiness(server);
      return Response.json({ status }, { status: status === 'ok' ? 200 : 503 });
    },
  }),
  publicRoute({
    method: 'GET',
    path: '/metrics',
    summary: 'Prometheus metrics.',
    produces: ['text/plain'],
    handle: async ({ server: { metrics, streams } }) =>
      new Response(await metrics.render(streams.open), {
        headers: { 'content-type': 'text/plain; version=0.0.4; charset=utf-8' },
      }),
  }),
];

async function readiness({ core, streams }: Server): Promise<string> {
  if (streams.draining) return 'stopping';
  if (core.store.full) return 'store_full';
  let status = 'store_unavailable';
  const asking = core.catalog.now().then(() => {
    status = 'ok';
  });
  await within(core.clock, STORE_ANSWER_MS, asking).catch(() => {});
  return status;
}
