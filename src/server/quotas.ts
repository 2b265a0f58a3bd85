import type { Sql } from '../store/database.js';
import { readTenantLimits, type TenantLimits } from '../store/tenant-limits.js';
import type { AppOptions } from './options.js';
import { HttpError } from './problem.js';

const FRESH_MS = 1000;
const DEFAULT_STREAMS = 10_000;

/** Each tenant's share of this server. The rate is a token bucket that holds one second's requests. */
export class Quotas {
  readonly #sql: Sql;
  readonly #defaults: AppOptions;
  readonly #limits = new Map<string, { limits: TenantLimits; readAt: number }>();
  readonly #buckets = new Map<string, { tokens: number; filledAt: number }>();

  constructor(sql: Sql, defaults: AppOptions) {
    this.#sql = sql;
    this.#defaults = defaults;
  }

  async maxStreams(tenant: string): Promise<number> {
    return (await this.#limitsOf(tenant)).maxStreams ?? this.#defaults.maxStreams ?? DEFAULT_STREAMS;
  }

  /** Counts one request, or refuses it. */
  async admit(tenant: string): Promise<void> {
    const rate = (await this.#limitsOf(tenant)).requestsPerSecond ?? this.#defaults.requestsPerSecond;
    if (rate === undefined) return;
    const now = performance.now();
    const size = Math.max(1, rate);
    const { tokens: left, filledAt } = this.#buckets.get(tenant) ?? { tokens: size, filledAt: now };
    const tokens = Math.min(size, left + ((now - filledAt) / 1000) * rate);
    if (tokens < 1) {
      const message = `The tenant "${tenant}" is over its limit of ${rate} requests a second.`;
      throw new HttpError(429, 'rate_limited', message, { 'retry-after': String(Math.ceil((1 - tokens) / rate)) });
    }
    this.#buckets.set(tenant, { tokens: tokens - 1, filledAt: now });
  }

  async #limitsOf(tenant: string): Promise<TenantLimits> {
    const known = this.#limits.get(tenant);
    if (known && performance.now() - known.readAt < FRESH_MS) return known.limits;
    const limits = await readTenantLimits(this.#sql, tenant);
    this.#limits.set(tenant, { limits, readAt: performance.now() });
    return limits;
  }
}
