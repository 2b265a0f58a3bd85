import type { Switch, SwitchKind, SwitchOptions } from '../runtime/switches.js';
import type { Http } from './http.js';

/** The switches of the caller's tenant. Turning one needs the admin role. */
export class RemoteSwitches {
  readonly #http: Http;

  /** @internal */
  constructor(http: Http) {
    this.#http = http;
  }

  /** Resolves to false if it was off already. */
  off(kind: SwitchKind, name: string, options: SwitchOptions = {}): Promise<boolean> {
    return this.#turn('off', { ...options, kind, name });
  }

  /** Resolves to false if it was not off. */
  on(kind: SwitchKind, name: string, options: SwitchOptions = {}): Promise<boolean> {
    return this.#turn('on', { ...options, kind, name });
  }

  async list(): Promise<Switch[]> {
    return (await this.#http.json<{ switches: Switch[] }>('GET', '/v1/switches')).switches;
  }

  async #turn(to: string, body: object): Promise<boolean> {
    const path = `/v1/switches/${to}`;
    return (await this.#http.json<{ changed: boolean }>('POST', path, { body, idempotent: true })).changed;
  }
}
