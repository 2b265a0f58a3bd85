import { AsyncLocalStorage } from 'node:async_hooks';
import type { Runtime } from '../api/runtime.js';
import { PerdureError } from '../kernel/errors.js';
import { misconfigured } from '../kernel/options.js';
import { Access } from './access.js';
import { type App, createApp } from './app.js';
import { asSent, consoleRedirect } from './next-request.js';
import type { AppOptions } from './options.js';
import { problem } from './problem.js';

type Handler = (request: Request) => Promise<Response>;

/** The handlers of a Next.js catch-all route, and the runtime behind them. */
export interface NextRoute extends Record<'GET' | 'POST' | 'PUT' | 'PATCH' | 'DELETE' | 'OPTIONS', Handler> {
  /** The one runtime of this process, for server actions and the like. The first use starts it. */
  runtime(): Promise<Runtime>;
  /** Ends streams, and closes the runtime with `graceSeconds` for calls under way. It does not start again. */
  close(options?: { graceSeconds?: number }): Promise<void>;
}

interface Running {
  runtime: Runtime;
  app: App;
  access: Access;
}

/** What every copy of one route's module shares. Next.js loads a copy for each of its layers, and again at each edit. */
interface Mount {
  /** From the newest code. */
  start(): Promise<Running>;
  /** The call of `start` that requests wait for. */
  starting?: Promise<Running>;
  /** The last to have started, which works on until the next has. */
  running?: Running;
  closed?: boolean;
}

const MOUNTS: unique symbol = Symbol.for('perdure.next');
/** A replaced runtime keeps no one waiting, so its calls get as long as they need. */
const RELOAD_GRACE_SECONDS = 86_400;

/** Mounts the API in a Next.js route. `open` is called at the first use, and so never by `next build`. */
export function nextRoute(open: () => Promise<Runtime>, options: AppOptions & { basePath: string }): NextRoute {
  if (typeof open !== 'function' || typeof options?.basePath !== 'string') {
    const example = "nextRoute(() => createRuntime({ agents }), { basePath: '/agents' })";
    throw misconfigured('The Next.js route', `it takes a function and a base path. Write: ${example}`);
  }
  const basePath = options.basePath.replace(/\/+$/, '');
  const developing = process.env.NODE_ENV === 'development';
  // Otherwise every tool would see the cookies and the fetch cache of the request that happened to come first.
  const outsideRequests = AsyncLocalStorage.snapshot();
  const mount = mountAt(basePath, () => outsideRequests(startApp, open, options), developing);

  async function handle(given: Request): Promise<Response> {
    const { runtime, app, access } = await running(mount);
    if (!developing && !(await access.required())) return problem(needsSignIn(), runtime.core.secrets, '');
    return consoleRedirect(given, basePath) ?? app.fetch(asSent(given, basePath));
  }
  return {
    GET: handle,
    POST: handle,
    PUT: handle,
    PATCH: handle,
    DELETE: handle,
    OPTIONS: handle,
    runtime: async () => (await running(mount)).runtime,
    async close(closing) {
      mount.closed = true;
      await mount.starting?.catch(() => {});
      mount.running?.app.drain();
      await mount.running?.runtime.close(closing);
    },
  };
}

function mountAt(basePath: string, start: Mount['start'], replace: boolean): Mount {
  const shared: typeof globalThis & { [MOUNTS]?: Map<string, Mount> } = globalThis;
  shared[MOUNTS] ??= new Map();
  const mount = shared[MOUNTS].get(basePath) ?? { start };
  shared[MOUNTS].set(basePath, mount);
  return replace && !mount.closed ? Object.assign(mount, { start, starting: undefined }) : mount;
}

async function running(mount: Mount): Promise<Running> {
  if (process.env.NEXT_PHASE === 'phase-production-build') {
    const remedy = 'Call "await connection()", from next/server, before you use it in a page.';
    throw new PerdureError('invalid_config', `The runtime does not start during "next build". ${remedy}`);
  }
  if (mount.starting) return mount.starting;
  if (mount.closed) throw new PerdureError('closed', 'The Next.js route has been closed.');
  const starting: Promise<Running> = mount.start().then(
    (started) => {
      // The code may have changed again meanwhile.
      const isNewest = mount.starting === starting;
      if (isNewest) retire(mount.running, started);
      else retire(started, mount.running);
      if (!isNewest) return running(mount);
      mount.running = started;
      return started;
    },
    (error) => {
      // The next request tries again, since the store may only be away.
      if (mount.starting === starting) mount.starting = undefined;
      throw error;
    },
  );
  mount.starting = starting;
  return starting;
}

async function startApp(open: () => Promise<Runtime>, options: AppOptions): Promise<Running> {
  const runtime = await open();
  try {
    return { runtime, app: createApp(runtime, options), access: new Access(runtime.core, options) };
  } catch (error) {
    await runtime.close();
    throw error;
  }
}

function retire(old: Running | undefined, kept: Running | undefined): void {
  old?.app.drain();
  // An app may give the same runtime each time.
  if (old?.runtime === kept?.runtime) return;
  old?.runtime.close({ graceSeconds: RELOAD_GRACE_SECONDS }).catch((error) => old.runtime.core.report(error));
}

/** `next start` listens on every address, and tells a route only what a caller's own headers can forge. */
function needsSignIn(): PerdureError {
  return new PerdureError(
    'forbidden',
    'Outside "next dev", this route needs a sign-in. Pass "authenticate" or "jwt" to nextRoute, or make a key with: perdure keys create --role admin',
  );
}
