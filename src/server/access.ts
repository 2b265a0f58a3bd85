import { DEFAULT_TENANT } from '../api/tenant.js';
import { acceptUser } from '../features/accept.js';
import type { EndUser } from '../features/operation.js';
import { PerdureError } from '../kernel/errors.js';
import type { Core } from '../runtime/core.js';
import { hashKey, hasRole, Keys, type Role, type StaffRole } from '../store/keys.js';
import { endOfToken, Tokens } from '../store/tokens.js';
import { incomingOf } from './incoming.js';
import { type TokenVerifier, tokenVerifier } from './jwt.js';
import { whyNotLocal } from './local.js';
import type { AppOptions, Identity } from './options.js';

export interface Caller extends Pick<Identity, 'bind' | 'metadata'> {
  tenant: string;
  role: Role;
  /** Undefined on a server without keys, which cannot tell who is asking. */
  name?: string;
  keyHash?: string;
  expiresAt?: number;
}

export function requireRole({ role }: Caller, needed: StaffRole): void {
  if (hasRole(role, needed)) return;
  throw new PerdureError('forbidden', `This needs the role ${needed}, and the caller's is ${role}.`);
}

/** Decides who a request is from. Keys are read from the store each time, so a change to them holds at once, on every server. */
export class Access {
  readonly #keys: Keys;
  readonly #tokens: Tokens;
  readonly #options: AppOptions;
  readonly #verifyToken: TokenVerifier | undefined;
  #required: boolean;

  constructor(core: Core, options: AppOptions) {
    this.#keys = new Keys(core.store.database);
    this.#tokens = new Tokens(core.store.database);
    this.#options = options;
    this.#verifyToken = options.jwt && tokenVerifier(options.jwt);
    this.#required = Boolean(options.jwt ?? options.authenticate);
  }

  /** Once true, it stays true. */
  async required(): Promise<boolean> {
    if (!this.#required && (await this.#keys.everMade())) this.#required = true;
    return this.#required;
  }

  /** Without keys, refuses all but programs on this machine and the server's own pages. */
  async checkSource(request: Request, peer: string | undefined): Promise<void> {
    const why = this.#required ? undefined : whyNotLocal(request, peer, this.#options.cors ?? []);
    if (why === undefined || (await this.required())) return;
    throw new PerdureError(
      'forbidden',
      `The request was refused because ${why}, and this server has no keys. Make one with: perdure keys create --role admin`,
    );
  }

  async identify(request: Request): Promise<Caller> {
    const { authenticate, tenant = DEFAULT_TENANT } = this.#options;
    if (authenticate) {
      // A function written for 0.1.0, such as `(request, key = KEY) => …`, must keep its default.
      const incoming = authenticate.length === 1 ? undefined : incomingOf(request);
      const identity = (await authenticate(request, incoming)) ?? refuse('The request is not signed in.');
      if (identity.role === 'user') refuseOtherSites(request, this.#options.cors ?? []);
      return identity;
    }
    if (!(await this.required())) return { tenant, role: 'admin' };
    const [, secret] = /^Bearer +(\S+)$/i.exec(request.headers.get('authorization') ?? '') ?? [];
    if (secret === undefined) return refuse('This server needs a key. Send it as "Authorization: Bearer KEY".');
    const expiresAt = endOfToken(secret);
    if (expiresAt !== undefined) return this.#bearerOf(secret, expiresAt);
    if (this.#verifyToken && secret.split('.').length === 3) return this.#verifyToken(secret);
    const keyHash = hashKey(secret);
    const key = await this.#keys.find(keyHash);
    if (!key) return refuse('The key is not known to this server.');
    if (key.revokedAt !== null) return refuse(`The key ${key.id} has been revoked.`);
    return { tenant: key.tenant, role: key.role, name: key.name, keyHash };
  }

  async #bearerOf(token: string, expiresAt: number): Promise<Caller> {
    if (expiresAt <= Date.now()) return refuse('The token has expired. Get a new one from the back end.');
    const { user, ...rest } = (await this.#tokens.find(token)) ?? refuse('The token is not known to this server.');
    return { ...rest, role: 'user', name: user, expiresAt };
  }

  /** Those of the callers who would now be refused, found with one query. */
  async lapsed(callers: readonly Caller[]): Promise<Set<Caller>> {
    const hashes = [...new Set(callers.flatMap(({ keyHash }) => keyHash ?? []))];
    const live = hashes.length > 0 ? await this.#keys.live(hashes) : new Set();
    const required = await this.required();
    const now = Date.now();
    const hasLapsed = ({ name, keyHash, expiresAt = Number.POSITIVE_INFINITY }: Caller): boolean =>
      keyHash === undefined ? expiresAt <= now || (name === undefined && required) : !live.has(keyHash);
    return new Set(callers.filter(hasLapsed));
  }
}

/** Undefined for staff, who see the whole tenant. */
export function endUserOf(core: Core, { role, name, bind, metadata }: Caller): EndUser | undefined {
  return role === 'user' ? { name: acceptUser(core, name), bind, metadata } : undefined;
}

/** A browser sends a user's cookies with a form that any site posts, so such a request is not the user's wish. */
function refuseOtherSites({ method, headers }: Request, origins: readonly string[]): void {
  const foreign = /^(cross|same)-site$/.test(headers.get('sec-fetch-site') ?? '');
  const origin = headers.get('origin') ?? '';
  if (method === 'GET' || !foreign || headers.has('authorization') || origins.includes(origin)) return;
  throw new PerdureError(
    'forbidden',
    `The request comes from the page of another site, "${origin}". To allow it, list that origin in "cors".`,
  );
}

function refuse(message: string): never {
  throw new PerdureError('unauthorized', message);
}
