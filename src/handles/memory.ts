import type { Page, PageOptions } from '../features/sessions/api.js';
import type { Memory, NewMemory, Recalled, RecallOptions, StoredMemory } from '../memory/api.js';
import { inputOf, pageOf, type Transport, withFreshIds } from './transport.js';

export class MemoryHandle implements Memory {
  readonly #transport: Transport;
  readonly #scope: string;

  constructor(transport: Transport, scope: string) {
    this.#transport = transport;
    this.#scope = scope;
  }

  async remember(memory: NewMemory): Promise<{ id: string }> {
    const [id = ''] = (await this.rememberAll([memory])).ids;
    return { id };
  }

  rememberAll(given: readonly NewMemory[]): Promise<{ ids: string[] }> {
    const memories = withFreshIds(this.#transport, given, 'm-');
    return this.#transport.call('POST /v1/memories', {}, { scope: this.#scope, memories });
  }

  async recall(query: string, options: RecallOptions = {}): Promise<Recalled[]> {
    return (await this.#transport.call('POST /v1/memories/recall', {}, inputOf(options, { scope: this.#scope, query })))
      .memories;
  }

  async forget(id: string): Promise<boolean> {
    return (await this.#transport.call('POST /v1/memories/forget', {}, { scope: this.#scope, id })).forgotten;
  }

  async forgetAll(): Promise<number> {
    return (await this.#transport.call('DELETE /v1/memories', {}, { scope: this.#scope })).erased;
  }

  async list(options: PageOptions = {}): Promise<Page<StoredMemory>> {
    return pageOf(
      'memories',
      await this.#transport.call('GET /v1/memories', {}, inputOf(options, { scope: this.#scope })),
    );
  }

  refresh(): Promise<{ expired: number; embedded: number }> {
    return this.#transport.call('POST /v1/memories/refresh', {}, { scope: this.#scope });
  }
}
