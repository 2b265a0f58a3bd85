import { pairKey, type Sql } from '../store/database.js';
import { readTenantLimits, type TenantLimits } from '../store/tenant-limits.js';
import { Buckets } from './buckets.js';
import type { AppOptions } from './options.js';
import { HttpError } from './problem.js';

const FRESH_MS = 1000;
const DEFAULT_STREAMS = 10_000;
const DEFAULT_USER_STREAMS = 20;

/** Each tenant's and each user's share of this server. A tenant may use one second's requests at once, and a user a minute's. */
export class Quotas {
  readonly #sql: Sql;
  readonly #defaults: AppOptions;
  readonly #limits = new Map<string, { limits: TenantLimits; readAt: number }>();
  readonly #buckets = new Buckets();

  constructor(sql: Sql, defaults: AppOptions) {
    this.#sql = sql;
    this.#defaults = defaults;
  }

  async maxStreams(tenant: string): Promise<number> {
    return (await this.#limitsOf(tenant)).maxStreams ?? this.#defaults.maxStreams ?? DEFAULT_STREAMS;
  }

  get maxStreamsOfUser(): number {
    return this.#defaults.users?.maxStreams ?? DEFAULT_USER_STREAMS;
  }

  /** Counts one request, or refuses it. A user's own limit comes first, so that one user cannot use up the tenant's. */
  async admit(tenant: string, user?: string): Promise<void> {
    if (user !== undefined) this.#admitUser(tenant, user);
    const rate = (await this.#limitsOf(tenant)).requestsPerSecond ?? this.#defaults.requestsPerSecond;
    const wait = rate === undefined ? 0 : this.#buckets.take(tenant, rate, rate);
    if (wait > 0) throw tooMany(`The tenant "${tenant}" is over its limit of ${rate} requests a second.`, wait);
  }

  #admitUser(tenant: string, user: string): void {
    const given = this.#defaults.users?.requestsPerMinute;
    const rate = typeof given === 'function' ? given({ tenant, user }) : given;
    if (rate === undefined || rate === Number.POSITIVE_INFINITY) return;
    const wait = rate > 0 ? this.#buckets.take(pairKey(tenant, user), rate / 60, rate) : 60;
    if (wait > 0) throw tooMany(`The user "${user}" is over its limit of ${rate} requests a minute.`, wait);
  }

  async #limitsOf(tenant: string): Promise<TenantLimits> {
    const known = this.#limits.get(tenant);
    if (known && performance.now() - known.readAt < FRESH_MS) return known.limits;
    const limits = await readTenantLimits(this.#sql, tenant);
    this.#limits.set(tenant, { limits, readAt: performance.now() });
    return limits;
  }
}

export function tooMany(message: string, waitSeconds: number): HttpError {
  return new HttpError(429, 'rate_limited', message, { 'retry-after': String(waitSeconds) });
}
