import { BaseCallbackHandler } from '@langchain/core/callbacks/base';
import { BaseChatModel, type BaseChatModelCallOptions } from '@langchain/core/language_models/chat_models';
import { AIMessage, type BaseMessage } from '@langchain/core/messages';
import type { ChatGeneration, LLMResult } from '@langchain/core/outputs';
import { mergeConfigs } from '@langchain/core/runnables';
import { type ForeignModelCall, type ForeignReply, isRecord, type Json } from '../adapter.js';
import { originalError, withTraits } from './errors.js';
import { isRefusal, kindOf } from './model-failure.js';
import { messagesOf, whole } from './replies.js';
import type { Run } from './types.js';
import { dump, load } from './values.js';
import { warnIfChanged } from './warn.js';

const LIMIT = /^(ls_max_tokens|max_?(completion_?|output_?)?tokens|num_predict)$/i;
const HOSTED_TOOL =
  /"type":"(web_search|web_fetch|file_search|code_interpreter|code_execution|image_generation|mcp)|"googleSearch"/;
/** The price list's names, where LangChain's differ. */
const VENDORS = new Map([
  ['google_genai', 'google'],
  ['google_vertexai', 'google'],
  ['amazon_bedrock', 'amazon-bedrock'],
]);

export interface Caller {
  run: Run;
  node: string | undefined;
  /** It retries or falls back by itself, and so must hear of each failure. */
  handled: boolean;
  /** It has asked for a stream. */
  streams: boolean;
}

/** One prompt of a chat model, through the model gate. `generate` makes the call itself. */
export async function gateModel(
  { run, node, handled, streams }: Caller,
  model: BaseChatModel,
  messages: BaseMessage[],
  options: BaseChatModelCallOptions,
  generate: (model: BaseChatModel, options: BaseChatModelCallOptions) => Promise<LLMResult>,
): Promise<ChatGeneration[]> {
  const { turn } = run;
  const { ls_provider = 'unknown', ls_model_name = model.getName() } = model.getLsParams(options);
  const settings = model.invocationParams(options);
  const ownLimit = limitOf(model, options);
  const limitable = ownLimit !== undefined || limitOf(withLimit(model, 1000), options) === 1000;
  // A node may make several calls at once. Instructions would not tell them apart well, as they often hold the time.
  const identity = messages.findLast(({ type }) => type !== 'system')?.content;
  const id = `${VENDORS.get(ls_provider) ?? ls_provider.toLowerCase()}/${ls_model_name}`;
  const key = node === undefined ? turn.key('model') : turn.key(`${node}/model`, identity);
  if (node !== undefined) warnIfChanged(turn, key, 'A model was called again with another message');
  // The gate streams, and only without a stream does ChatOpenAI make tools strict beside a response format.
  const strict = !streams && allToolsStrict(settings) ? { strict: true } : {};
  const reply = await replyOf(run, {
    key,
    model: id,
    input: [settings, messages.map((message) => message.toDict().data)],
    maxOutputTokens: ownLimit,
    unbounded: limitable ? extraWork(settings) : 'maxTokens: undefined',
    // Once the caller's own signal has aborted, as it does when a node times out, no attempt can succeed.
    verdictOn: (error) => ({ ...kindOf(error), final: handled || options.signal?.aborted }),
    async run({ signal, maxOutputTokens, onText }) {
      const limited = ownLimit === undefined && maxOutputTokens ? withLimit(model, maxOutputTokens) : model;
      const listener = Object.assign(BaseCallbackHandler.fromMethods({ handleLLMNewToken: onText }), {
        lc_prefer_streaming: true,
        awaitHandlers: true,
      });
      const { callbacks } = mergeConfigs({ callbacks: options.callbacks }, { callbacks: [listener] });
      const signals = options.signal ? [signal, options.signal] : [signal];
      try {
        const result = await generate(limited, { ...strict, ...options, callbacks, signal: AbortSignal.any(signals) });
        return await toReply(messagesOf(result));
      } catch (error) {
        throw withTraits(error);
      }
    },
  });
  const replies = await load<BaseMessage[]>(reply);
  // The base class's structured output takes only a chunk.
  const needsChunk = streams || model.withStructuredOutput === BaseChatModel.prototype.withStructuredOutput;
  return (needsChunk ? replies : replies.map(whole)).map((message) => ({ text: message.text, message }));
}

/** Throws what the model itself threw, so that LangChain's handlers know it. */
async function replyOf({ turn, errors, onModelEnd }: Run, call: ForeignModelCall): Promise<Json> {
  try {
    const reply = await turn.model(call);
    onModelEnd?.({ refused: false });
    return reply;
  } catch (failure) {
    const original = await originalError(turn, failure, errors);
    const unbounded = isRecord(failure) && failure.code === 'unbounded';
    onModelEnd?.({ refused: original ? isRefusal(original) : unbounded });
    throw original ?? failure;
  }
}

async function toReply(messages: BaseMessage[]): Promise<ForeignReply> {
  const [first] = messages;
  const reply = await dump(messages);
  if (!AIMessage.isInstance(first)) return { reply };
  const usage = first.usage_metadata;
  return {
    reply,
    text: first.text,
    calls: first.tool_calls?.map(({ id, name, args }) => ({ id, tool: name, args })),
    usage: {
      inputTokens: usage?.input_tokens,
      outputTokens: usage && Math.max(usage.output_tokens, usage.total_tokens - usage.input_tokens),
      cacheReadTokens: usage?.input_token_details?.cache_read,
      cacheWriteTokens: usage?.input_token_details?.cache_creation,
    },
  };
}

function allToolsStrict(settings: unknown): boolean {
  const tools = isRecord(settings) && settings.response_format && Array.isArray(settings.tools) ? settings.tools : [];
  return tools.length > 0 && tools.every((tool) => tool?.function?.strict === true);
}

function extraWork(settings: unknown): string | undefined {
  if (!isRecord(settings)) return undefined;
  if (typeof settings.n === 'number' && settings.n > 1) return 'n';
  if (settings.previous_response_id) return 'previous_response_id';
  return HOSTED_TOOL.test(JSON.stringify(settings.tools ?? [])) ? 'a hosted tool' : undefined;
}

/** The limit on output that the model would send. */
function limitOf(model: BaseChatModel, options: BaseChatModelCallOptions): number | undefined {
  const fields = Object.entries({ ...model.invocationParams(options), ...model.getLsParams(options) });
  return fields.flatMap(([name, value]) =>
    LIMIT.test(name) && typeof value === 'number' && value > 0 ? value : [],
  )[0];
}

/** A view of the model, since other sessions share it. `ChatOpenAI` hands its calls to two inner models. */
function withLimit<Model extends object>(model: Model, tokens: number): Model {
  const inner = ['completions', 'responses'].flatMap((name) => {
    const delegate: unknown = Reflect.get(model, name);
    return isRecord(delegate) ? [[name, withLimit(delegate, tokens)]] : [];
  });
  const limits = { maxTokens: tokens, maxOutputTokens: tokens, numPredict: tokens };
  return Object.assign(Object.create(model), limits, Object.fromEntries(inner));
}
