import type { Access, Caller } from './access.js';
import { HttpError } from './problem.js';
import type { Quotas } from './quotas.js';

/** The longest that a stream outlives its key. */
const RECHECK_MS = 100;

/** A place among the responses that stay open. */
export interface Hold {
  /** Aborts when the response must end: the reader left, its key lapsed, or the server is stopping. */
  signal: AbortSignal;
  release(): void;
}

/** The responses that stay open. It limits them for each tenant, and ends those whose callers may no longer read. */
export class Streams {
  readonly heartbeatMs: number;
  readonly #access: Access;
  readonly #quotas: Quotas;
  readonly #holds = new Map<Hold, Caller>();
  readonly #counts = new Map<string, number>();
  #recheck: NodeJS.Timeout | undefined;
  #draining = false;

  constructor(access: Access, quotas: Quotas, heartbeatMs: number) {
    this.#access = access;
    this.#quotas = quotas;
    this.heartbeatMs = heartbeatMs;
  }

  get open(): number {
    return this.#holds.size;
  }

  get draining(): boolean {
    return this.#draining;
  }

  async hold(caller: Caller, request: Request): Promise<Hold> {
    const { tenant } = caller;
    const most = await this.#quotas.maxStreams(tenant);
    if (this.#draining) throw new HttpError(503, 'closed', 'This server is stopping. Connect again.');
    if ((this.#counts.get(tenant) ?? 0) >= most) {
      const message = `The tenant "${tenant}" has reached its limit of ${most} open streams. Close one first.`;
      throw new HttpError(429, 'rate_limited', message, { 'retry-after': '1' });
    }
    const controller = new AbortController();
    const release = (): void => {
      if (!this.#holds.delete(hold)) return;
      this.#count(tenant, -1);
      request.signal.removeEventListener('abort', release);
      controller.abort();
    };
    const hold = { signal: controller.signal, release };
    this.#holds.set(hold, caller);
    this.#count(tenant, 1);
    request.signal.addEventListener('abort', release);
    if (request.signal.aborted) release();
    this.#scheduleRecheck();
    return hold;
  }

  /** Ends every stream and opens no more. Readers carry on from another server. */
  drain(): void {
    this.#draining = true;
    for (const hold of this.#holds.keys()) hold.release();
  }

  #count(tenant: string, change: number): void {
    this.#counts.set(tenant, (this.#counts.get(tenant) ?? 0) + change);
  }

  #scheduleRecheck(): void {
    if (this.#holds.size === 0) return;
    this.#recheck ??= setTimeout(async () => {
      // While the store is away the streams have nothing to read either, so the check can wait.
      const lapsed = await this.#access.lapsed([...this.#holds.values()]).catch(() => undefined);
      if (lapsed?.size) for (const [hold, caller] of this.#holds) if (lapsed.has(caller)) hold.release();
      this.#recheck = undefined;
      this.#scheduleRecheck();
    }, RECHECK_MS).unref();
  }
}
