import type { Budget, Caps } from '../store/budgets.js';
import type { Transport } from './transport.js';

/** One tenant's budgets. The one named `@tenant` applies to all of its sessions. Over HTTP, setting one needs the admin role. */
export class BudgetsHandle {
  readonly #transport: Transport;

  /** @internal */
  constructor(transport: Transport) {
    this.#transport = transport;
  }

  /** Makes a budget or changes its caps, and resumes the sessions that were waiting on it. */
  set(name: string, caps: Caps, options: { by?: string } = {}): Promise<Budget> {
    return this.#transport.call('POST /v1/budgets', {}, { by: options?.by, ...caps, name });
  }

  get(name: string): Promise<Budget> {
    return this.#transport.call('GET /v1/budgets/:budget', { budget: name });
  }

  async list(): Promise<Budget[]> {
    return (await this.#transport.call('GET /v1/budgets', {})).budgets;
  }
}
