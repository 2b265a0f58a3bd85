import { once } from 'node:events';
import { createServer } from 'node:http';
import type { Runtime } from '../api/runtime.js';
import { within } from '../kernel/clock.js';
import { messageOf, PerdureError } from '../kernel/errors.js';
import { Access } from './access.js';
import { type App, assemble, createApp } from './app.js';
import { isLoopback } from './local.js';
import { nodeHandler } from './node.js';
import type { AppOptions } from './options.js';
import { probeRoutes } from './routes/probes.js';

export interface ServeOptions extends AppOptions {
  /** Default 7700. With 0 the system chooses. */
  port?: number;
  /** Default 127.0.0.1. Any but loopback needs keys. */
  host?: string;
}

export interface RunningServer {
  url: string;
  /** Fails `/readyz`, ends streams, closes the runtime with `graceSeconds` for calls under way, then stops listening. */
  close(options?: { graceSeconds?: number }): Promise<void>;
}

export const DEFAULT_PORT = 7700;
export const DEFAULT_HOST = '127.0.0.1';
// Longer than load balancers keep an idle connection, so that it is never this end that closes one in use.
const KEEP_ALIVE_MS = 75_000;
// Every reader comes back at once after a restart.
const BACKLOG = 4096;
const LAST_RESPONSES_MS = 1000;

/** Serves a runtime over HTTP. */
export async function serve(runtime: Runtime, options: ServeOptions = {}): Promise<RunningServer> {
  const { port = DEFAULT_PORT, host = DEFAULT_HOST, ...appOptions } = options;
  const app = createApp(runtime, appOptions);
  if (!isLoopback(host) && !(await new Access(runtime.core, appOptions).required())) {
    throw new PerdureError(
      'invalid_config',
      `Without keys the server listens on loopback only, not on "${host}". Make one with: perdure keys create --role admin`,
    );
  }
  const server = await listen(runtime, app, port, host);
  return { ...server, url: server.url + (options.basePath?.replace(/\/+$/, '') ?? '') };
}

/** @internal Probes and metrics alone, for a worker. They show nothing of any tenant, so any host will do. */
export function serveProbes(runtime: Runtime, options: ServeOptions): Promise<RunningServer> {
  const { port = DEFAULT_PORT, host = DEFAULT_HOST, log } = options;
  return listen(runtime, assemble(runtime, { log }, probeRoutes, { anySource: true }), port, host);
}

async function listen(runtime: Runtime, app: App, port: number, host: string): Promise<RunningServer> {
  const server = createServer({ keepAliveTimeout: KEEP_ALIVE_MS }, nodeHandler(app));
  try {
    await once(server.listen({ port, host, backlog: BACKLOG }), 'listening');
  } catch (cause) {
    const message = `Cannot listen on ${host} port ${port} (${messageOf(cause)}). Choose another port or host.`;
    throw new PerdureError('invalid_config', message, { cause });
  }
  const address = server.address();
  const shownHost = host.includes(':') ? `[${host}]` : host;
  return {
    url: `http://${shownHost}:${typeof address === 'object' ? address?.port : port}`,
    async close(options) {
      app.drain();
      // Requests are still answered meanwhile, since a load balancer takes a while to notice.
      await runtime.close(options);
      await within(runtime.core.clock, LAST_RESPONSES_MS, new Promise((resolve) => server.close(resolve)));
      server.closeAllConnections();
    },
  };
}
