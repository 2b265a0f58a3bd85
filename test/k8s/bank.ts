// The outside world of agents/billing.ts. A charge takes effect at once, but its reply is held, which keeps the call open.
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { until } from './command.js';

export async function startBank(host: string) {
  const calls: { kind: string; session: string; key: string; pod: string; reply(): void }[] = [];
  const of = (kind: string, session: string) => calls.filter((call) => call.kind === kind && call.session === session);
  const server = createServer((request, response) => {
    const [, kind = '', session = '', pod = '', key = ''] = (request.url ?? '').split('/');
    const charged = kind === 'charge' || calls.some((call) => call.kind === 'charge' && call.key === key);
    const reply = () => void response.end(charged ? `receipt for ${session}` : '');
    calls.push({ kind, session, key, pod, reply });
    if (kind !== 'charge') reply();
  });
  await once(server.listen(0, host), 'listening');
  return {
    url: `http://${host}:${(server.address() as AddressInfo).port}`,
    charges: (session: string) => of('charge', session),
    lookups: (session: string) => of('lookup', session),
    charged: (session: string) => until(`${session} to be charged`, () => of('charge', session)[0]),
    close: () => server.close().closeAllConnections(),
  };
}
