import type { Memory, NewMemory, Recalled, RecallOptions, StoredMemory } from '../memory/api.js';
import type { Page, PageOptions } from '../runtime/api.js';
import { type Http, randomId } from './http.js';

const PATH = '/v1/memories';

export class RemoteMemory implements Memory {
  readonly #http: Http;
  readonly #scope: string;

  constructor(http: Http, scope: string) {
    this.#http = http;
    this.#scope = scope;
  }

  async remember(memory: NewMemory): Promise<{ id: string }> {
    const [id = ''] = (await this.rememberAll([memory])).ids;
    return { id };
  }

  /** Ids are chosen here, so that a retry stores nothing twice. */
  rememberAll(memories: readonly NewMemory[]): Promise<{ ids: string[] }> {
    return this.#post('', { memories: memories.map((memory) => ({ ...memory, id: memory.id ?? `m-${randomId()}` })) });
  }

  async recall(query: string, { limit, tokens }: RecallOptions = {}): Promise<Recalled[]> {
    return (await this.#post<{ memories: Recalled[] }>('/recall', { query, limit, tokens })).memories;
  }

  async forget(id: string): Promise<boolean> {
    return (await this.#post<{ forgotten: boolean }>('/forget', { id })).forgotten;
  }

  async forgetAll(): Promise<number> {
    const options = { query: { scope: this.#scope }, idempotent: true };
    return (await this.#http.json<{ erased: number }>('DELETE', PATH, options)).erased;
  }

  async list(options: PageOptions = {}): Promise<Page<StoredMemory>> {
    const query = { ...options, scope: this.#scope };
    const page = await this.#http.json<{ memories: StoredMemory[]; next: string | null }>('GET', PATH, { query });
    return { items: page.memories, next: page.next };
  }

  refresh(): Promise<{ expired: number; embedded: number }> {
    return this.#post('/refresh', {});
  }

  #post<Result>(action: string, body: object): Promise<Result> {
    return this.#http.json('POST', PATH + action, { body: { scope: this.#scope, ...body }, idempotent: true });
  }
}
