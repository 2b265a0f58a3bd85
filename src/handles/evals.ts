import type { EvalComparison, EvalRun, EvalRunSummary, Evals } from '../features/evals/api.js';
import type { Page, PageOptions } from '../features/sessions/api.js';
import { pageOf, type Transport } from './transport.js';

export class EvalsHandle implements Evals {
  readonly #transport: Transport;

  constructor(transport: Transport) {
    this.#transport = transport;
  }

  async list(options: PageOptions = {}): Promise<Page<EvalRunSummary>> {
    return pageOf('runs', await this.#transport.call('GET /v1/evals', {}, options));
  }

  get(id: string): Promise<EvalRun> {
    return this.#transport.call('GET /v1/evals/:run', { run: id });
  }

  compare(baselineId: string, candidateId: string): Promise<EvalComparison> {
    return this.#transport.call('GET /v1/evals/:run/compare', { run: baselineId }, { with: candidateId });
  }
}
