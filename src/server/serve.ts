import { createServer, type Server } from 'node:http';
import type { Runtime } from '../api/runtime.js';
import { within } from '../kernel/clock.js';
import { PerdureError } from '../kernel/errors.js';
import { Access } from './access.js';
import { type App, assemble, createApp } from './app.js';
import { bind } from './bind.js';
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

/** @internal How a server gets its connections. Under `serve --watch`, another process owns the port. */
export interface Entrance {
  /** Gives the port. */
  open(server: Server, port: number, host: string): Promise<number>;
  /** Resolves when the last connection has closed. */
  close(server: Server): Promise<unknown>;
}

const OWN_PORT: Entrance = { open: bind, close: (server) => new Promise((resolve) => server.close(resolve)) };

export const DEFAULT_PORT = 7700;
export const DEFAULT_HOST = '127.0.0.1';
// Longer than load balancers keep an idle connection, so that it is never this end that closes one in use.
const KEEP_ALIVE_MS = 75_000;
const LAST_RESPONSES_MS = 1000;

/** Serves a runtime over HTTP. */
export function serve(runtime: Runtime, options: ServeOptions = {}): Promise<RunningServer> {
  return serveThrough(OWN_PORT, runtime, options);
}

/** @internal */
export async function serveThrough(
  entrance: Entrance,
  runtime: Runtime,
  options: ServeOptions = {},
): Promise<RunningServer> {
  const { port = DEFAULT_PORT, host = DEFAULT_HOST, ...appOptions } = options;
  const app = createApp(runtime, appOptions);
  if (!isLoopback(host) && !(await new Access(runtime.core, appOptions).required())) {
    throw new PerdureError(
      'invalid_config',
      `Without keys the server listens on loopback only, not on "${host}". Make one with: perdure keys create --role admin`,
    );
  }
  const server = await listen(runtime, app, port, host, entrance);
  return { ...server, url: server.url + (options.basePath?.replace(/\/+$/, '') ?? '') };
}

/** @internal Probes and metrics alone, for a worker. They show nothing of any tenant, so any host will do. */
export function serveProbes(runtime: Runtime, options: ServeOptions): Promise<RunningServer> {
  const { port = DEFAULT_PORT, host = DEFAULT_HOST, log } = options;
  return listen(runtime, assemble(runtime, { log }, probeRoutes, { anySource: true }), port, host);
}

async function listen(
  runtime: Runtime,
  app: App,
  port: number,
  host: string,
  entrance = OWN_PORT,
): Promise<RunningServer> {
  const server = createServer({ keepAliveTimeout: KEEP_ALIVE_MS }, nodeHandler(app));
  const boundPort = await entrance.open(server, port, host);
  const shownHost = host.includes(':') ? `[${host}]` : host;
  return {
    url: `http://${shownHost}:${boundPort}`,
    async close(options) {
      app.drain();
      // Requests are still answered meanwhile, since a load balancer takes a while to notice.
      await runtime.close(options);
      await within(runtime.core.clock, LAST_RESPONSES_MS, entrance.close(server));
      server.closeAllConnections();
    },
  };
}
