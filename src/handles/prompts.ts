import type {
  PromptCall,
  PromptComparison,
  PromptDiff,
  PromptInfo,
  PromptShare,
  Prompts,
  PromptVersion,
  PromptVersionChoice,
} from '../prompts/api.js';
import type { Transport } from './transport.js';

export class PromptsHandle implements Prompts {
  readonly #transport: Transport;

  constructor(transport: Transport) {
    this.#transport = transport;
  }

  async list(): Promise<PromptInfo[]> {
    return (await this.#transport.call('GET /v1/prompts', {})).prompts;
  }

  info(name: string): Promise<PromptInfo> {
    return this.#transport.call('GET /v1/prompts/:name', { name });
  }

  get(name: string, version: PromptVersionChoice = 'latest'): Promise<PromptVersion> {
    return this.#transport.call('GET /v1/prompts/:name/versions/:version', { name, version: String(version) });
  }

  async versions(name: string): Promise<PromptVersion[]> {
    return (await this.#transport.call('GET /v1/prompts/:name/versions', { name })).versions;
  }

  save(name: string, template: string, options: Parameters<Prompts['save']>[2] = {}): Promise<PromptVersion> {
    return this.#transport.call('POST /v1/prompts', {}, { ...options, name, template });
  }

  label(
    name: string,
    label: string,
    to: number | readonly PromptShare[],
    { by }: { by?: string } = {},
  ): Promise<PromptInfo> {
    return this.#transport.call('PUT /v1/prompts/:name/labels/:label', { name, label }, { to, by });
  }

  rollback(name: string, label: string, { by }: { by?: string } = {}): Promise<PromptInfo> {
    return this.#transport.callOnce('POST /v1/prompts/:name/labels/:label/rollback', { name, label }, { by });
  }

  diff(name: string, from: PromptVersionChoice, to: PromptVersionChoice): Promise<PromptDiff> {
    return this.#transport.call('GET /v1/prompts/:name/diff', { name }, { from: String(from), to: String(to) });
  }

  compare(name: string, options: Parameters<Prompts['compare']>[1] = {}): Promise<PromptComparison> {
    return this.#transport.call('GET /v1/prompts/:name/compare', { name }, options);
  }

  async calls(name: string, options: Parameters<Prompts['calls']>[1] = {}): Promise<PromptCall[]> {
    return (await this.#transport.call('GET /v1/prompts/:name/calls', { name }, options)).calls;
  }
}
