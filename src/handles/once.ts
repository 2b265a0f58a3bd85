import type { OnceKey, OnceListOptions } from '../features/once/api.js';
import type { Page } from '../features/sessions/api.js';
import { inputOf, pageOf, type Transport } from './transport.js';

/** The keys that a tenant's calls have taken with `once`. */
export class OnceHandle {
  readonly #transport: Transport;

  /** @internal */
  constructor(transport: Transport) {
    this.#transport = transport;
  }

  /** Newest first. */
  async list(options: OnceListOptions = {}): Promise<Page<OnceKey>> {
    return pageOf('keys', await this.#transport.call('GET /v1/once', {}, options));
  }

  get(key: string): Promise<OnceKey> {
    return this.#transport.call('GET /v1/once/key', {}, { key });
  }

  /** Lets the next call with this key run, and resolves to the key as it was. The audit records it. */
  release(key: string, options: { reason?: string; by?: string } = {}): Promise<OnceKey> {
    return this.#transport.callOnce('POST /v1/once/release', {}, inputOf(options, { key }));
  }
}
