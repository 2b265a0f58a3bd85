import { once } from 'node:events';
import { createServer, type IncomingMessage } from 'node:http';
import { json } from 'node:stream/consumers';
import { z } from 'zod';

const PLAN_CENTS = { starter: 2000, team: 5000, business: 12000 };
const SUBSCRIPTIONS = [{ account: 'acme', plan: 'starter', daysLeft: 12, daysInPeriod: 30 }];

const Charge = z.object({ account: z.string(), plan: z.string(), cents: z.number().int(), reference: z.string() });
type Receipt = z.infer<typeof Charge> & { receipt: string };

export interface Billing {
  url: string;
  ledger: Receipt[];
  close(): void;
}

/**
 * A billing service on loopback. It charges as often as it is asked, so one entry in its ledger means one request.
 * `onCharge` is called when the money has moved and the reply has not left.
 */
export async function startBilling(onCharge: () => Promise<void>): Promise<Billing> {
  const ledger: Receipt[] = [];

  async function route(request: IncomingMessage): Promise<unknown> {
    const [, resource, id = ''] = (request.url ?? '').split('/').map(decodeURIComponent);
    if (resource === 'subscriptions') {
      const subscription = SUBSCRIPTIONS.find(({ account }) => account === id.toLowerCase());
      return subscription && { ...subscription, planCents: PLAN_CENTS };
    }
    if (resource !== 'charges') return undefined;
    if (request.method === 'GET') return ledger.filter(({ reference }) => reference === id);
    const entry = { receipt: `R-${1001 + ledger.length}`, ...Charge.parse(await json(request)) };
    ledger.push(entry);
    await onCharge();
    return entry;
  }

  const server = createServer(async (request, response) => {
    const reply = (status: number, body: unknown): void =>
      void response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(body));
    await route(request).then(
      (body) => (body ? reply(200, body) : reply(404, { error: `There is nothing at ${request.url}.` })),
      (error) => reply(400, { error: String(error) }),
    );
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const { port } = z.object({ port: z.number() }).parse(server.address());
  return { url: `http://127.0.0.1:${port}`, ledger, close: () => server.close().closeAllConnections() };
}
