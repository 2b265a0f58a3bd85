import type { EmbeddingModelV3 } from '@ai-sdk/provider';
import { PerdureError } from '../kernel/errors.js';
import type { LanguageModel, ModelOptions } from './types.js';

interface Address {
  baseURL: string;
  apiKey: string | undefined;
}

interface Provider {
  /** The first variable that is set holds the key. */
  keyVariables: readonly string[];
  keyRequired: boolean;
  urlVariable: string;
  defaultUrl?: string;
  /** Completes an address that is written the way the vendor's own tools take it. */
  completeUrl?(url: string): string;
  load(modelId: string, address: Address): Promise<LanguageModel>;
}

const providers = {
  openai: {
    keyVariables: ['OPENAI_API_KEY'],
    keyRequired: true,
    urlVariable: 'OPENAI_BASE_URL',
    defaultUrl: 'https://api.openai.com/v1',
    load: async (id, address) => (await import('@ai-sdk/openai')).createOpenAI(address).responses(id),
  },
  anthropic: {
    keyVariables: ['ANTHROPIC_API_KEY'],
    keyRequired: true,
    urlVariable: 'ANTHROPIC_BASE_URL',
    defaultUrl: 'https://api.anthropic.com',
    completeUrl: (url) => withVersion(url, 'v1'),
    load: async (id, address) => (await import('@ai-sdk/anthropic')).createAnthropic(address)(id),
  },
  google: {
    keyVariables: ['GEMINI_API_KEY', 'GOOGLE_GENERATIVE_AI_API_KEY', 'GOOGLE_API_KEY'],
    keyRequired: true,
    urlVariable: 'GOOGLE_GEMINI_BASE_URL',
    defaultUrl: 'https://generativelanguage.googleapis.com',
    completeUrl: (url) => withVersion(url, 'v1beta'),
    load: async (id, address) => (await import('@ai-sdk/google')).createGoogleGenerativeAI(address)(id),
  },
  ollama: {
    keyVariables: ['OLLAMA_API_KEY'],
    keyRequired: false,
    urlVariable: 'OLLAMA_HOST',
    defaultUrl: '127.0.0.1',
    completeUrl: (url) => withVersion(ollamaUrl(url), 'v1'),
    load: (id, address) => loadChatModel('ollama', id, address),
  },
  compat: {
    keyVariables: ['OPENAI_API_KEY'],
    keyRequired: false,
    urlVariable: 'OPENAI_BASE_URL',
    load: (id, address) => loadChatModel('compat', id, address),
  },
} satisfies Record<string, Provider>;

export type ProviderName = keyof typeof providers;

export const providerNames = Object.keys(providers);

export function isProviderName(name: string): name is ProviderName {
  return Object.hasOwn(providers, name);
}

/** A model with what is known of how it is reached. Of a user's own model object, nothing is. */
export interface Connection {
  model: LanguageModel;
  url?: string;
  key?: string;
  /** Where the key and the address come from, for messages that say what to fix. */
  keySource?: string;
  urlSource?: string;
}

type Overrides = Pick<ModelOptions, 'apiKey' | 'baseUrl'>;

/** Reads the key and the address, and loads the provider's package. Makes no request. */
export async function connect(name: ProviderName, modelId: string, overrides: Overrides): Promise<Connection> {
  const provider: Provider = providers[name];
  const id = `${name}/${modelId}`;
  const { key, keySource } = readKey(id, provider, overrides);
  const { url, urlSource } = readUrl(id, provider, overrides);
  return { model: await provider.load(modelId, { baseURL: url, apiKey: key }), key, keySource, url, urlSource };
}

/** As `connect`, for an embedding model. */
export async function connectEmbedding(
  name: Exclude<ProviderName, 'anthropic'>,
  modelId: string,
): Promise<EmbeddingModelV3> {
  const id = `${name}/${modelId}`;
  const address = { apiKey: readKey(id, providers[name], {}).key, baseURL: readUrl(id, providers[name], {}).url };
  if (name === 'google')
    return (await import('@ai-sdk/google')).createGoogleGenerativeAI(address).embeddingModel(modelId);
  return (await import('@ai-sdk/openai-compatible'))
    .createOpenAICompatible({ name, ...address })
    .embeddingModel(modelId);
}

function readKey(
  id: string,
  provider: Provider,
  { apiKey, baseUrl }: Overrides,
): Pick<Connection, 'key' | 'keySource'> {
  // OPENAI_API_KEY belongs to the server at OPENAI_BASE_URL. Another one that a spec names must not be sent it.
  const foreign = provider === providers.compat && baseUrl && baseUrl !== process.env[provider.urlVariable];
  if (foreign && !apiKey) return { keySource: 'the apiKey option' };
  const variable = provider.keyVariables.find((name) => process.env[name]?.trim()) ?? provider.keyVariables[0] ?? '';
  const keySource = apiKey ? 'the apiKey option' : variable;
  const key = (apiKey || process.env[variable])?.trim() || undefined;
  if (!key && provider.keyRequired) {
    throw new PerdureError('missing_key', `Model "${id}" needs a key. Set ${variable} in the environment or in .env.`);
  }
  // fetch would refuse such a header with an error that quotes it.
  if (key && /[^\x20-\x7e]/.test(key)) {
    throw new PerdureError(
      'invalid_config',
      `The key in ${keySource} holds a character that no key has. Copy it again.`,
    );
  }
  return { key, keySource };
}

function readUrl(id: string, provider: Provider, { baseUrl }: Overrides): { url: string; urlSource: string } {
  const urlSource = baseUrl ? 'the baseUrl option' : provider.urlVariable;
  const written = (baseUrl || process.env[provider.urlVariable]?.trim() || provider.defaultUrl)?.replace(/\/+$/, '');
  const example = 'such as http://127.0.0.1:8080/v1';
  if (!written) {
    throw new PerdureError('invalid_config', `Model "${id}" needs its server's address. Set ${urlSource}, ${example}.`);
  }
  const url = provider.completeUrl?.(written) ?? written;
  if (!/^https?:\/\//i.test(url) || !URL.canParse(url)) {
    throw new PerdureError('invalid_config', `Model "${id}" needs an http or https URL in ${urlSource}, ${example}.`);
  }
  const { username, password } = new URL(url);
  if (username || password) {
    throw new PerdureError('invalid_config', `Remove the user and password from ${urlSource}, and pass a key instead.`);
  }
  return { url, urlSource };
}

function withVersion(url: string, version: string): string {
  return /[^/]\/v\d\w*$/.test(url) ? url : `${url}/${version}`;
}

/** Ollama takes `host`, `host:port` and `:port` as well as a URL. */
function ollamaUrl(host: string): string {
  if (host.includes('://')) return host;
  return `http://${host.startsWith(':') ? '127.0.0.1' : ''}${host}${/:\d+(\/|$)/.test(host) ? '' : ':11434'}`;
}

async function loadChatModel(name: string, modelId: string, address: Address): Promise<LanguageModel> {
  const { createOpenAICompatible } = await import('@ai-sdk/openai-compatible');
  return createOpenAICompatible({ name, ...address, includeUsage: true, supportsStructuredOutputs: true })(modelId);
}
