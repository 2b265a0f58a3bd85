import type {
  PromptCall,
  PromptComparison,
  PromptDiff,
  PromptFilter,
  PromptInfo,
  PromptShare,
  Prompts,
  PromptVersion,
  PromptVersionChoice,
} from '../prompts/api.js';
import { inputOf, type Transport } from './transport.js';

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
    return this.#transport.call('POST /v1/prompts', {}, inputOf(options, { name, template }));
  }

  label(
    name: string,
    label: string,
    to: number | readonly PromptShare[],
    { by }: { by?: string } = {},
  ): Promise<PromptInfo> {
    const shares = Array.isArray(to) ? to.map((share) => ({ version: share?.version, weight: share?.weight })) : to;
    return this.#transport.call('PUT /v1/prompts/:name/labels/:label', { name, label }, { to: shares, by });
  }

  rollback(name: string, label: string, { by }: { by?: string } = {}): Promise<PromptInfo> {
    return this.#transport.callOnce('POST /v1/prompts/:name/labels/:label/rollback', { name, label }, { by });
  }

  diff(name: string, from: PromptVersionChoice = 'latest', to: PromptVersionChoice = 'latest'): Promise<PromptDiff> {
    return this.#transport.call('GET /v1/prompts/:name/diff', { name }, { from: String(from), to: String(to) });
  }

  async compare(name: string, options: Parameters<Prompts['compare']>[1] = {}): Promise<PromptComparison> {
    return this.#transport.call('GET /v1/prompts/:name/compare', { name }, await this.#filterOf(name, options));
  }

  async calls(name: string, options: Parameters<Prompts['calls']>[1] = {}): Promise<PromptCall[]> {
    return (await this.#transport.call('GET /v1/prompts/:name/calls', { name }, await this.#filterOf(name, options)))
      .calls;
  }

  /** Programs written for 0.1.0 may give a label as the version, and null for a time. */
  async #filterOf<Filter extends PromptFilter>(name: string, filter: Filter): Promise<Filter> {
    const { version, since, until }: PromptFilter = filter ?? {};
    const number = typeof version === 'string' ? (await this.get(name, version)).version : version;
    return inputOf(filter, { version: number, since: since ?? undefined, until: until ?? undefined });
  }
}
