import type {
  JSONObject,
  JSONSchema7,
  JSONValue,
  LanguageModelV3Message,
  SharedV3ProviderMetadata,
} from '@ai-sdk/provider';
import type { Abort } from '../kernel/abort.js';
import type { Json } from '../kernel/json.js';
import type { Dialect } from './schemas/rules.js';

/** Dollars per million tokens. Cached input costs the same as other input by default, but Claude's writes a quarter more. */
export interface Price {
  input: number;
  output: number;
  cacheRead?: number;
  cacheWrite?: number;
}

/** An AI SDK language model, of specification V3 or V4. Typed loosely so that any installed copy of the SDK fits. */
export interface LanguageModel {
  readonly specificationVersion: 'v3' | 'v4';
  readonly provider: string;
  readonly modelId: string;
  doStream(options: never): PromiseLike<{ stream: ReadableStream<unknown> }>;
}

/** A model with its settings. */
export interface ModelOptions {
  /** `provider/model`, or an AI SDK language model. */
  id: string | LanguageModel;
  price?: Price;
  /** The longest reply, thinking included. */
  maxOutputTokens?: number;
  /** `text` is for models without native tool calling: they write `Action:` and `Action Input:` lines. */
  toolMode?: 'native' | 'text';
  temperature?: number;
  /** Overrides the provider's address, which otherwise comes from the environment. */
  baseUrl?: string;
  /** Overrides the provider's key, which otherwise comes from the environment. */
  apiKey?: string;
  /** Passed to the AI SDK provider unchanged, such as `{ anthropic: { thinking: … } }`. */
  providerOptions?: SharedV3ProviderMetadata;
  /** How long the stream may stay silent before the attempt fails. Default 300. */
  idleSeconds?: number;
  /** With `false`, Anthropic and Bedrock are not asked to cache the prompt. */
  cache?: boolean;
  /** Shared by all workers on the store. A session that is over it waits, holding no worker. */
  rateLimit?: RateLimit;
}

export interface RateLimit {
  requestsPerMinute?: number;
  /** Input and output tokens, cached ones included. */
  tokensPerMinute?: number;
}

/** A tool that the provider runs itself. */
export interface ProviderTool {
  /** `web_search` or `code_execution`, for any provider that has one, or an id such as `anthropic.web_fetch_20250910`. */
  id: string;
  name: string;
  args: JSONObject;
}

export type ModelSpec = string | LanguageModel | ModelOptions;

/** One message of a transcript. It is plain JSON: a file's `data` is base64 text or an http(s) URL as a string. */
export type Message = LanguageModelV3Message;

/** What a model is told about a tool. */
export interface ToolDescription {
  name: string;
  description: string;
  inputSchema: JSONSchema7;
}

export type ToolChoice = 'auto' | 'none' | 'required' | { tool: string };

export interface ModelRequest {
  instructions?: string;
  messages: readonly Message[];
  tools?: readonly ToolDescription[];
  toolChoice?: ToolChoice;
  /** Asks for a final answer that is JSON of this shape. */
  outputSchema?: JSONSchema7;
  maxOutputTokens?: number;
}

/** `metadata` is the provider's own, such as a signature. It is stored and sent back unchanged. */
export type ReplyPart =
  | { type: 'text'; text: string; metadata?: SharedV3ProviderMetadata }
  | { type: 'reasoning'; text: string; metadata?: SharedV3ProviderMetadata }
  | CallPart
  | ProviderPart;

/**
 * The use of a provider's own tool, such as web search, or a source that the reply cites. The provider has run it, so it
 * never goes to the tool gate. Its `text` is empty, for code that takes every part but a call for prose.
 */
export type ProviderPart = { text: string; metadata?: SharedV3ProviderMetadata } & (
  | { type: 'provider-call'; id: string; tool: string; args: JSONValue }
  | { type: 'provider-result'; id: string; tool: string; result: JSONValue; isError?: boolean }
  | { type: 'source'; url?: string; title?: string }
);

export interface CallPart {
  type: 'call';
  /** For the wire only: never empty and unique within its reply, but providers reuse ids across replies. */
  id: string;
  tool: string;
  /** The parsed arguments, or `{}` if they could not be parsed. */
  args: unknown;
  /** Why the call must not run, in words for the model: its arguments were cut off, or are not JSON. */
  problem?: string;
  metadata?: SharedV3ProviderMetadata;
}

export interface ModelUsage {
  /** Includes cached tokens. */
  inputTokens: number;
  /** Those that were read from the provider's prompt cache. Absent if there were none. */
  cachedInputTokens?: number;
  outputTokens: number;
  /** Absent if the model has no known price. */
  usd?: number;
}

export interface Reply {
  content: ReplyPart[];
  finish: 'stop' | 'length' | 'refusal';
  /** Absent if the provider did not report it in full. */
  usage?: ModelUsage;
  /** In text mode, the final answer without its thoughts and labels. Otherwise the answer is the reply's text. */
  answer?: string;
  /** The reply is neither a call nor an answer. This is the feedback that asks the model to write it again. */
  problem?: string;
  /** The provider paused in its own tools' work. Sent the transcript with this reply at its end, it goes on. */
  paused?: boolean;
  /** What the provider's package said that it ignored or changed in the request. */
  warnings?: string[];
  /** What was put right in the reply as the model wrote it, each in a sentence for people who read the log. */
  repairs?: string[];
  /** @internal The provider refused the reasoning of earlier replies, so this one was written without it. */
  droppedReasoning?: boolean;
}

/**
 * Why an attempt failed, which decides the recovery.
 * `transient` is retried, `context` needs a shorter transcript, and the others go straight to a fallback model.
 */
export type ModelErrorKind = 'transient' | 'context' | 'refusal' | 'auth' | 'rejected';

export interface ModelFailure {
  kind: ModelErrorKind;
  /** Names the cause and the fix, and holds no key. */
  message: string;
  retryAfterMs?: number;
  /** False only if the provider surely did no paid work: it was never reached, or it answered with an error status. */
  billable: boolean;
  /** The provider is up, and only asks the caller to slow down. */
  rateLimited?: boolean;
  /** The input's usage, if the provider had reported it. */
  input?: ModelUsage;
  /** The most tokens that the provider can have written, if the stream shows it. */
  outputTokens?: number;
  /** All that the provider said, in which to look for what it refused. It may hold a key, so it is never logged. */
  clues?: string;
  /** The caller has a plan of its own for it, so there is no other attempt and no wait. */
  final?: boolean;
  /** Logged with the failure, for a framework that tells errors apart. */
  thrown?: Json;
}

/** The call whose arguments a streamed piece belongs to, by its place among the reply's calls. With none, it is reasoning. */
export type DraftOf = { call?: number; tool?: string };

export interface StreamOptions {
  abort: Abort;
  /** Receives the text that a person should see, as it arrives. */
  onText(text: string): void;
  /** Receives reasoning and calls' arguments, as they arrive. */
  onDraft?(text: string, of: DraftOf): void;
}

/** What a call asks of the provider, besides the request that hooks see. */
export interface Extras {
  providerTools?: readonly ProviderTool[];
  /** No later request will start with these messages, so they are not worth caching. */
  final?: boolean;
}

/** What bounds the size of a model's calls. */
export interface Bounds {
  /** The context window. */
  contextTokens: number | undefined;
  /** The part of it that input may take. */
  inputTokens: number | undefined;
  /** The room that a reply gets under a budget, if the model's options set no limit. */
  roomTokens: number;
  /** How much reasoning to allow for beyond the output limit, for a model whose limit does not cover it. */
  uncappedTokens: number;
  imageTokens: number;
  /** The form in which schemas are sent, which can be larger than their own. */
  schemas: Dialect | undefined;
}

/** A model that is ready to call. */
export interface Model {
  /** `provider/model`. */
  readonly id: string;
  readonly maxOutputTokens: number | undefined;
  /** The provider option, if any, that adds work which the request does not show, so that no cost can be bounded. */
  readonly unbounded?: string;
  /** Loads the provider and the price list, once. Rejects with a `PerdureError` if a key or address is missing. */
  prepare(): Promise<void>;
  /** After `prepare`: the most that this many tokens of `request` can cost, whatever is cached. Undefined without a price. */
  highestCost(inputTokens: number, outputTokens: number, request?: ModelRequest): number | undefined;
  /** After `prepare`. */
  bounds(): Promise<Bounds>;
  /** After `prepare`: its rate limit, with the key under which all who share that limit count their calls. */
  rateLimit?(): (RateLimit & { key: string }) | undefined;
  /** Makes one attempt. Never rejects, and sends again only a request that was refused, once it has been mended. */
  stream(
    request: ModelRequest,
    options: StreamOptions,
    extras?: Extras,
  ): Promise<{ reply: Reply } | { failure: ModelFailure }>;
}
