import type { Budget, Caps } from '../store/budgets.js';
import { type Http, segment } from './http.js';

/** The budgets of the caller's tenant. Setting one needs the admin role. */
export class RemoteBudgets {
  readonly #http: Http;

  /** @internal */
  constructor(http: Http) {
    this.#http = http;
  }

  set(name: string, caps: Caps, options: { by?: string } = {}): Promise<Budget> {
    return this.#http.json('POST', '/v1/budgets', { body: { ...caps, ...options, name }, idempotent: true });
  }

  async get(name: string): Promise<Budget> {
    return this.#http.json('GET', `/v1/budgets/${segment(name)}`);
  }

  async list(): Promise<Budget[]> {
    return (await this.#http.json<{ budgets: Budget[] }>('GET', '/v1/budgets')).budgets;
  }
}
