import { asText, isRecord, type Json, toJson } from '../kernel/json.js';
import { boundsOf } from '../model/bounds.js';
import type { ModelCall, RetryOptions } from '../model/call.js';
import { describeFailure } from '../model/failure.js';
import { findPricing, findWindow, fixedPricing, type Pricing } from '../model/price.js';
import { withoutKeys } from '../model/providers/keys.js';
import { familyTraits } from '../model/providers/table.js';
import type { Message, Model, ModelFailure, Price, Reply, ReplyPart } from '../model/types.js';
import { describeThrown } from './thrown.js';

/** How a harness's model calls are priced, bounded and retried. */
export interface ModelRules {
  /** For models that the price list lacks, by `provider/model` or the model's name alone. */
  prices?: Readonly<Record<string, Price>>;
  /** The longest reply of a model that sets no limit itself. Under a budget the default is up to 32,000 for well-known models, and 4096 for others. */
  maxOutputTokens?: number;
  /** On top of any retries of the framework's own client. Default 3 attempts. */
  retry?: RetryOptions;
}

export interface TokenCounts {
  /** Includes cached tokens. */
  inputTokens?: number;
  /** Includes thinking. */
  outputTokens?: number;
  cacheReadTokens?: number;
  cacheWriteTokens?: number;
}

export interface ModelAttempt {
  signal: AbortSignal;
  /** Send this limit to the provider: the budget holds no more. */
  maxOutputTokens: number | undefined;
  /** Logs text as it streams. */
  onText(text: string): void;
}

export interface ForeignReply {
  /** The framework's own reply, as JSON. The call resolves to a copy of it, live and in replay. */
  reply: unknown;
  /** For people who read the log. */
  text?: string;
  calls?: readonly { id?: string; tool: string; args: unknown }[];
  /** Without it, the call is charged an estimate. */
  usage?: TokenCounts;
}

export type Verdict = Partial<Pick<ModelFailure, 'kind' | 'final'>>;

export interface ForeignModelCall {
  key: string;
  /** `provider/model`, by which the price is found. */
  model: string;
  price?: Price;
  /** All that is sent: instructions, messages and tools. Its size bounds the cost. It is not stored. */
  input: unknown;
  /** The limit that the framework has set, if any. */
  maxOutputTokens?: number;
  /** The setting, if any, that adds work which `input` does not show. A budget then refuses the call. */
  unbounded?: string;
  /** The framework's name for the agent that makes the call. */
  agent?: string;
  /** @internal What the adapter knows of an error that `run` threw, beyond what its status and its words say. */
  verdictOn?(error: unknown): Verdict;
  /** Makes one attempt. An error's `status` tells whether another is worth making. */
  run(attempt: ModelAttempt): PromiseLike<ForeignReply>;
}

const SAFE_OUTPUT_TOKENS = 4096;
const LONGEST_MESSAGE = 2000;
const UNCHANGEABLE =
  "A hook cannot change the request or reply of another framework's model call. It can throw to stop one.";

export function gatedCall(call: ForeignModelCall, rules: ModelRules): ModelCall {
  const text = asText(call.input);
  const messages = [standIn(text)];
  const hourLong = /"ttl": ?"1h"/.test(text);
  const [vendor = ''] = call.model.split('/');
  const name = call.model.slice(call.model.indexOf('/') + 1);
  const price = call.price ?? rules.prices?.[call.model] ?? rules.prices?.[name];
  const traits = familyTraits(name);
  // A limit that the framework's client or server refuses would fail the call, so only a known model gets more room.
  const outputTokens = Math.min(
    traits.outputTokens ?? SAFE_OUTPUT_TOKENS,
    traits.unstreamedTokens ?? Number.POSITIVE_INFINITY,
  );
  let pricing: Pricing | undefined;
  let given: string | undefined;
  const model: Model = {
    id: call.model,
    maxOutputTokens: call.maxOutputTokens ?? rules.maxOutputTokens,
    unbounded: call.unbounded,
    async prepare() {
      pricing ??= price ? fixedPricing(price, traits.cacheWriteFactor) : await findPricing(vendor, name);
    },
    highestCost: (input, output) => pricing?.highestCost(input, output, hourLong),
    bounds: async () => boundsOf({ ...traits, outputTokens }, await findWindow(vendor, name)),
    async stream(request, { abort: { signal }, onText }) {
      if (request.messages !== messages || request.instructions !== undefined)
        return { failure: { kind: 'rejected', message: UNCHANGEABLE, billable: false } };
      try {
        const reply = toReply(await call.run({ signal, onText, maxOutputTokens: request.maxOutputTokens }), pricing);
        given = JSON.stringify(reply.content);
        return { reply };
      } catch (error) {
        const thrown = error instanceof Error ? describeThrown(error, loggable) : undefined;
        return { failure: { ...failureOf(call.model, error), ...call.verdictOn?.(error), thrown } };
      }
    },
  };
  // The framework reads its own reply, so a change to ours, such as a redaction, would be lost in silence.
  const afterModel = ({ reply }: { reply: Reply }): undefined => {
    if (JSON.stringify(reply.content) !== given) throw new Error(UNCHANGEABLE);
  };
  return {
    key: call.key,
    models: [model],
    request: { messages },
    retry: rules.retry,
    defaultAttempts: 3,
    hooks: [{ afterModel }],
    labels: { agent: call.agent },
  };
}

/** The framework's own reply, out of a logged one. */
export function foreignReply(content: readonly ReplyPart[]): Json {
  return toJson(content.find((part) => part.metadata?.foreign)?.metadata?.foreign?.reply) ?? null;
}

/** One message at least as costly as the framework's whole request. A file's cost does not follow from its size. */
function standIn(text: string): Message {
  const files = (pattern: RegExp, mediaType: string): { type: 'file'; data: string; mediaType: string }[] =>
    Array.from(text.matchAll(pattern), () => ({ type: 'file', data: '', mediaType }));
  const images = files(/"type":"(input_)?image(_url)?"|"mimeType":"image\//g, 'image/*');
  const others = files(/"type":"(input_)?(file|document|audio|video)"|"mimeType":"(?!image\/)/g, '*/*');
  return { role: 'user', content: [{ type: 'text', text }, ...images, ...others] };
}

function toReply({ reply, text, calls = [], usage = {} }: ForeignReply, pricing: Pricing | undefined): Reply {
  const content: ReplyPart[] = [
    ...(text ? [{ type: 'text' as const, text }] : []),
    ...calls.map(({ id, tool, args }, index) => ({ type: 'call' as const, id: id || `call${index}`, tool, args })),
  ];
  // It travels as providers' own opaque fields do, on a part that shows nothing.
  content.push({ type: 'reasoning', text: '', metadata: { foreign: { reply: toJson(reply) ?? null } } });
  const { inputTokens: input, outputTokens: output, cacheReadTokens = 0, cacheWriteTokens = 0 } = usage;
  // Clients turn usage that is missing on the wire into 0, which would pass for a free call.
  if (!input || output === undefined) return { content, finish: 'stop' };
  const cacheRead = Math.min(cacheReadTokens, input);
  const cacheWrite = Math.min(cacheWriteTokens, input - cacheRead);
  const usd = pricing?.cost({ input, output, cacheRead, cacheWrite, cacheWriteHour: 0 });
  return {
    content,
    finish: 'stop',
    usage: { inputTokens: input, cachedInputTokens: cacheRead || undefined, outputTokens: output, usd },
  };
}

function loggable(message: string): string {
  return withoutKeys(message, undefined).slice(0, LONGEST_MESSAGE);
}

/** The status of the provider's reply, which a framework may have left on the cause of an error of its own. */
export function statusOf(error: unknown): number | undefined {
  const statuses = [error, Object(error).cause].map((each) => (isRecord(each) ? each.status : undefined));
  return statuses.find((status) => typeof status === 'number');
}

function failureOf(model: string, error: unknown): ModelFailure {
  const statusCode = statusOf(error);
  if (!isRecord(error) || statusCode === undefined) return describeFailure(model, error, false);
  const responseHeaders = error.headers instanceof Headers ? Object.fromEntries(error.headers) : error.headers;
  const { message, code } = error;
  return describeFailure(model, { message, code, statusCode, responseHeaders }, false);
}
