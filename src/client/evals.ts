import type { Page, PageOptions } from '../runtime/api.js';
import type { EvalComparison, EvalRun, EvalRunSummary, Evals } from '../runtime/evals/api.js';
import { type Http, segment } from './http.js';

/** The stored evaluation runs of the caller's tenant. */
export class RemoteEvals implements Evals {
  readonly #http: Http;

  constructor(http: Http) {
    this.#http = http;
  }

  async list(query: PageOptions = {}): Promise<Page<EvalRunSummary>> {
    const page = await this.#http.json<{ runs: EvalRunSummary[]; next: string | null }>('GET', '/v1/evals', { query });
    return { items: page.runs, next: page.next };
  }

  async get(id: string): Promise<EvalRun> {
    return this.#http.json('GET', `/v1/evals/${segment(id)}`);
  }

  async compare(baselineId: string, candidateId: string): Promise<EvalComparison> {
    return this.#http.json('GET', `/v1/evals/${segment(baselineId)}/compare`, { query: { with: candidateId } });
  }
}
