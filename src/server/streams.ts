import { pairKey } from '../store/database.js';
import type { Access, Caller } from './access.js';
import { HttpError } from './problem.js';
import { type Quotas, tooMany } from './quotas.js';

/** The longest that a stream outlives its key. */
const RECHECK_MS = 100;

/** A place among the responses that stay open. */
export interface Hold {
  /** Aborts when the response must end: the reader left, its key lapsed, or the server is stopping. */
  signal: AbortSignal;
  release(): void;
}

/** The responses that stay open. It limits them for each tenant and user, and ends those whose callers may no longer read. */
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
    const { tenant, role, name = '' } = caller;
    const most = await this.#quotas.maxStreams(tenant);
    if (this.#draining) throw new HttpError(503, 'closed', 'This server is stopping. Connect again.');
    const shares = [{ key: tenant, most, subject: `tenant "${tenant}"` }];
    if (role === 'user')
      shares.push({ key: pairKey(tenant, name), most: this.#quotas.maxStreamsOfUser, subject: `user "${name}"` });
    const full = shares.find((share) => (this.#counts.get(share.key) ?? 0) >= share.most);
    if (full)
      throw tooMany(`The ${full.subject} has reached its limit of ${full.most} open streams. Close one first.`, 1);
    const controller = new AbortController();
    const release = (): void => {
      if (!this.#holds.delete(hold)) return;
      for (const { key } of shares) this.#count(key, -1);
      request.signal.removeEventListener('abort', release);
      controller.abort();
    };
    const hold = { signal: controller.signal, release };
    this.#holds.set(hold, caller);
    for (const { key } of shares) this.#count(key, 1);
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

  #count(key: string, change: number): void {
    const count = (this.#counts.get(key) ?? 0) + change;
    if (count > 0) this.#counts.set(key, count);
    else this.#counts.delete(key);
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
