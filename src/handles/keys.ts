import type { StartOptions } from '../features/sessions/api.js';
import type { ApiKey, Role } from '../store/keys.js';
import type { Transport } from './transport.js';

/** One tenant's API keys. Over HTTP they need the role admin, and a token needs operator. */
export class KeysHandle {
  readonly #transport: Transport;

  /** @internal */
  constructor(transport: Transport) {
    this.#transport = transport;
  }

  /** The only time that `key` is shown. From the first key on, every server on this store needs one. */
  create(options: { role: Role; name?: string; by?: string }): Promise<ApiKey & { key: string }> {
    return this.#transport.callOnce('POST /v1/keys', {}, options);
  }

  /**
   * A token with the role `user`, for a page. It lasts `seconds`: by default 900, and at most a day. The sessions that it
   * starts get `bind` and `metadata`. As with a key, every server on this store needs one or the other from then on.
   */
  token(
    options: { user: string; seconds?: number } & Pick<StartOptions, 'bind' | 'metadata' | 'by'>,
  ): Promise<{ token: string; expiresAt: number }> {
    return this.#transport.call('POST /v1/tokens', {}, options);
  }

  async list(): Promise<ApiKey[]> {
    return (await this.#transport.call('GET /v1/keys', {})).keys;
  }

  /** Revokes a key on every server, and ends its open streams. `by` is who is asking, for the audit. */
  revoke(id: string, options: { by?: string }): Promise<ApiKey>;
  // Kept apart, so that `ids.map(keys.revoke.bind(keys))` still compiles.
  revoke(id: string): Promise<ApiKey>;
  revoke(id: string, options?: { by?: string }): Promise<ApiKey> {
    return this.#transport.call('DELETE /v1/keys/:key', { key: id }, { by: options?.by });
  }
}
