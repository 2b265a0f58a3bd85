import { once } from 'node:events';
import type { Server } from 'node:net';
import { messageOf, PerdureError } from '../kernel/errors.js';

// Every reader comes back at once after a restart.
const BACKLOG = 4096;

/** Listens, and gives the port, which the system chooses if `port` is 0. */
export async function bind(server: Server, port: number, host: string): Promise<number> {
  try {
    await once(server.listen({ port, host, backlog: BACKLOG }), 'listening');
  } catch (cause) {
    const message = `Cannot listen on ${host} port ${port} (${messageOf(cause)}). Choose another port or host.`;
    throw new PerdureError('invalid_config', message, { cause });
  }
  const address = server.address();
  return typeof address === 'object' && address ? address.port : port;
}
