import { existsSync } from 'node:fs';
import type { Runtime } from '../api/runtime.js';
import type { Tenant } from '../api/tenant.js';
import type { Client } from '../client/client.js';
import { isPerdureError, messageOf, PerdureError } from '../kernel/errors.js';
import type { RuntimeOptions } from '../runtime/options.js';
import type { Globals } from './flags.js';
import { warn } from './output.js';

export interface OpenOptions extends RuntimeOptions {
  /** Makes the store if there is none. Otherwise that is an error, since the path is more likely wrong. */
  create?: boolean;
}

/** One tenant, on a store or on a server. Both have every operation. */
export type AnyTenant = Tenant | Client;

/** The store to use: the flag's, the environment's, the agent file's or the default. */
export async function storeOf(globals: Globals, configured?: string): Promise<string> {
  refuseUrl(globals);
  return globals.db ?? (process.env.PERDURE_DB || configured || (await import('../store/open.js')).DEFAULT_DB);
}

/** For a command that no server's API could serve. `reason` says why not. */
export function refuseUrl({ url }: Globals, reason = 'it opens the store itself'): void {
  if (url === undefined) return;
  const message = `This command works on a store, not on a server: ${reason}. Use --db instead of --url.`;
  throw new PerdureError('invalid_input', message);
}

/** A mistyped URL is left for the store to refuse, which does not show its password. */
export function isMissingStore(db: string): boolean {
  return !db.includes('://') && !existsSync(db);
}

export function requireStore(db: string): string {
  if (!isMissingStore(db)) return db;
  throw new PerdureError(
    'not_found',
    `There is no store at ${db}. Name yours with --db or PERDURE_DB, or start one with: perdure run FILE INPUT`,
  );
}

/** A mistyped schema would otherwise become a new, empty store. A database's default schema is made on any first use. */
async function requireSchema(db: string): Promise<void> {
  if (!/^postgres.*[?&]perdure_schema=/i.test(db)) return;
  const database = await (await import('../store/open.js')).openDatabaseToRead(db);
  if ((await database.schemaVersion().finally(() => database.close())) > 0) return;
  const message = `There is no store at ${database.location}. Check perdure_schema, or make the store with: perdure migrate`;
  throw new PerdureError('not_found', message);
}

/** Runs `use` with the chosen tenant of an open runtime, and then closes it. Without `agents` it runs nothing. */
export async function withRuntime<Result>(
  globals: Globals,
  { create = false, ...options }: OpenOptions,
  use: (tenant: Tenant, runtime: Runtime) => Promise<Result>,
): Promise<Result> {
  const db = await storeOf(globals, options.db);
  if (!create) await requireSchema(requireStore(db));
  const { createRuntime } = await import('../api/create-runtime.js');
  const runtime = await createRuntime({ onError: warnOfError, ...options, db });
  try {
    return await use(globals.tenant === undefined ? runtime : runtime.tenant(globals.tenant), runtime);
  } finally {
    await runtime.close();
  }
}

/** Runs `use` on the server that `--url` names, or else on the store, where it runs no sessions. */
export async function withTenant<Result>(
  globals: Globals,
  use: (tenant: AnyTenant) => Promise<Result>,
  { create }: Pick<OpenOptions, 'create'> = {},
): Promise<Result> {
  const client = await clientOf(globals);
  return client ? use(client) : withRuntime(globals, { worker: false, create }, use);
}

/** A client of the server that `--url` names, if it names one. */
export async function clientOf({
  url,
  key = process.env.PERDURE_KEY,
  db,
  tenant,
}: Globals): Promise<Client | undefined> {
  if (url === undefined) return undefined;
  if (db !== undefined) throw new PerdureError('invalid_input', 'Give either --url or --db, not both.');
  const { createClient } = await import('../client/client.js');
  const { proxiedFetch } = await import('../net/proxy.js');
  const client = createClient({ url, key, retrySeconds: 3, fetch: proxiedFetch });
  const actual = tenant === undefined ? undefined : (await client.me()).tenant;
  if (actual === tenant) return client;
  throw new PerdureError(
    'invalid_input',
    `On a server the key decides the tenant, which is "${actual}", not "${tenant}".`,
  );
}

function warnOfError(error: unknown, { sessionId }: { sessionId?: string }): void {
  warn(`${sessionId && !isPerdureError(error) ? `session ${sessionId}: ` : ''}${messageOf(error)}`);
}
