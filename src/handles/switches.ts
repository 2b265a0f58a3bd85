import type { Switch, SwitchKind, SwitchOptions } from '../features/switches/api.js';
import { inputOf, type Transport } from './transport.js';

/** Turns tools, agents and tenants off and on. Every worker follows within a poll. Over HTTP that needs the admin role. */
export class SwitchesHandle {
  readonly #transport: Transport;

  /** @internal */
  constructor(transport: Transport) {
    this.#transport = transport;
  }

  /** Resolves to false if it was off already. */
  async off(kind: SwitchKind, name: string, options: SwitchOptions = {}): Promise<boolean> {
    return (await this.#transport.call('POST /v1/switches/off', {}, inputOf(options, { kind, name }))).changed;
  }

  /** Resolves to false if it was not off. */
  async on(kind: SwitchKind, name: string, options: SwitchOptions = {}): Promise<boolean> {
    return (await this.#transport.call('POST /v1/switches/on', {}, inputOf(options, { kind, name }))).changed;
  }

  /** All that is off here, including what is off for every tenant. */
  async list(): Promise<Switch[]> {
    return (await this.#transport.call('GET /v1/switches', {})).switches;
  }
}
