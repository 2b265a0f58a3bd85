import type { ApiKey, Role } from '../store/keys.js';
import { type Http, segment } from './http.js';

/** The keys of the caller's tenant. It needs the admin role. */
export class RemoteKeys {
  readonly #http: Http;

  /** @internal */
  constructor(http: Http) {
    this.#http = http;
  }

  /** The only time that `key` is shown. */
  create(options: { role: Role; name?: string }): Promise<ApiKey & { key: string }> {
    return this.#http.json('POST', '/v1/keys', { body: options });
  }

  async list(): Promise<ApiKey[]> {
    return (await this.#http.json<{ keys: ApiKey[] }>('GET', '/v1/keys')).keys;
  }

  async revoke(id: string): Promise<ApiKey> {
    return this.#http.json('DELETE', `/v1/keys/${segment(id)}`, { idempotent: true });
  }
}
