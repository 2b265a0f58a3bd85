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
import { type Http, segment } from './http.js';

/** The prompts of the caller's tenant. Changing one needs the admin role. */
export class RemotePrompts implements Prompts {
  readonly #http: Http;

  constructor(http: Http) {
    this.#http = http;
  }

  async list(): Promise<PromptInfo[]> {
    return (await this.#http.json<{ prompts: PromptInfo[] }>('GET', '/v1/prompts')).prompts;
  }

  async info(name: string): Promise<PromptInfo> {
    return this.#http.json('GET', pathOf(name));
  }

  async get(name: string, version: PromptVersionChoice = 'latest'): Promise<PromptVersion> {
    return this.#http.json('GET', `${pathOf(name)}/versions/${segment(String(version))}`);
  }

  async versions(name: string): Promise<PromptVersion[]> {
    return (await this.#http.json<{ versions: PromptVersion[] }>('GET', `${pathOf(name)}/versions`)).versions;
  }

  async save(name: string, template: string, options: Parameters<Prompts['save']>[2] = {}): Promise<PromptVersion> {
    return this.#http.json('POST', '/v1/prompts', { body: { ...options, name, template }, idempotent: true });
  }

  async label(
    name: string,
    label: string,
    to: number | readonly PromptShare[],
    { by }: { by?: string } = {},
  ): Promise<PromptInfo> {
    return this.#http.json('PUT', `${pathOf(name)}/labels/${segment(label)}`, { body: { to, by }, idempotent: true });
  }

  async rollback(name: string, label: string, { by }: { by?: string } = {}): Promise<PromptInfo> {
    return this.#http.json('POST', `${pathOf(name)}/labels/${segment(label)}/rollback`, { body: { by } });
  }

  async diff(name: string, from: PromptVersionChoice, to: PromptVersionChoice): Promise<PromptDiff> {
    return this.#http.json('GET', `${pathOf(name)}/diff`, { query: { from, to } });
  }

  async compare(name: string, options: Parameters<Prompts['compare']>[1] = {}): Promise<PromptComparison> {
    return this.#http.json('GET', `${pathOf(name)}/compare`, { query: queryOf(options) });
  }

  async calls(name: string, options: Parameters<Prompts['calls']>[1] = {}): Promise<PromptCall[]> {
    const query = queryOf(options);
    return (await this.#http.json<{ calls: PromptCall[] }>('GET', `${pathOf(name)}/calls`, { query })).calls;
  }
}

function pathOf(name: string): string {
  return `/v1/prompts/${segment(name)}`;
}

function queryOf({ since, until, ...rest }: PromptFilter): object {
  return { ...rest, since: since?.valueOf(), until: until?.valueOf() };
}
