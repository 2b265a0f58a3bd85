import type { LanguageModelV3CallOptions, LanguageModelV3StreamPart } from '@ai-sdk/provider';
import { resultText } from '../agent/results.js';
import { asText } from '../kernel/json.js';
import type { LanguageModel, Message } from '../model/types.js';
import { asModelError, scriptBug } from './script-bug.js';

export interface ScriptedCall {
  tool: string;
  args?: unknown;
}

/** A final answer, one call, or a reply with text and several calls. */
export type ScriptedReply =
  | string
  | ScriptedCall
  | {
      text?: string;
      calls?: readonly ScriptedCall[];
      usage?: { inputTokens: number; cachedInputTokens?: number; outputTokens: number };
    };

/** What the model was asked. */
export interface ScriptedRequest {
  /** How many replies the transcript holds. */
  readonly step: number;
  readonly instructions: string | undefined;
  /** The text of the latest user message. */
  readonly input: string;
  /** The results of the latest reply's calls, as the model sees them. */
  readonly results: string[];
  readonly tools: string[];
  readonly messages: readonly Message[];
  readonly signal: AbortSignal | undefined;
}

type Script = (request: ScriptedRequest) => ScriptedReply | PromiseLike<ScriptedReply>;

export interface ScriptedModel extends LanguageModel {
  /** How often this object has been called. */
  readonly calls: number;
}

/**
 * A model for tests and demos. A list gives the session's replies in order, and a function decides from the request.
 * The place in a list is read from the transcript, so one model serves many sessions and is right after a crash.
 */
export function scriptedModel(script: Script | readonly (ScriptedReply | Script)[]): ScriptedModel {
  const model = {
    specificationVersion: 'v3',
    provider: 'scripted',
    modelId: 'model',
    supportedUrls: {},
    calls: 0,
    async doStream(
      options: LanguageModelV3CallOptions,
    ): Promise<{ stream: ReadableStream<LanguageModelV3StreamPart> }> {
      model.calls += 1;
      const request = describe(options);
      const line = typeof script === 'function' ? script : script[request.step];
      if (line === undefined)
        throw scriptBug(`The script has ${script.length} replies, but reply ${request.step + 1} was asked for.`);
      const parts = partsOf(typeof line === 'function' ? await replyOf(line, request) : line, request);
      const start = (controller: ReadableStreamDefaultController<LanguageModelV3StreamPart>): void => {
        for (const part of parts) controller.enqueue(part);
        controller.close();
      };
      return { stream: new ReadableStream({ start }) };
    },
  } satisfies ScriptedModel & { supportedUrls: object };
  return model;
}

async function replyOf(script: Script, request: ScriptedRequest): Promise<ScriptedReply> {
  let reply: ScriptedReply;
  try {
    reply = await script(request);
  } catch (error) {
    throw asModelError(error);
  }
  if (typeof reply === 'string' || (typeof reply === 'object' && reply !== null)) return reply;
  throw scriptBug(`Reply ${request.step + 1} is ${String(reply)}. Return text, { tool, args } or { text, calls }.`);
}

function describe(options: LanguageModelV3CallOptions): ScriptedRequest {
  const { prompt, tools = [] } = options;
  const [first] = prompt;
  const latest = prompt.findLast(({ role }) => role === 'tool' || role === 'assistant');
  let step = 0;
  for (const { role } of prompt) if (role === 'assistant') step += 1;
  return {
    step,
    instructions: first?.role === 'system' ? first.content : undefined,
    get input() {
      const parts = prompt.findLast((message) => message.role === 'user')?.content ?? [];
      return parts.map((part) => (part.type === 'text' ? part.text : '')).join('');
    },
    results:
      latest?.role === 'tool'
        ? latest.content.flatMap((part) => (part.type === 'tool-result' ? resultText(part) : []))
        : [],
    tools: tools.map(({ name }) => name),
    messages: prompt,
    get signal() {
      return options.abortSignal;
    },
  };
}

function partsOf(reply: ScriptedReply, { step, messages }: ScriptedRequest): LanguageModelV3StreamPart[] {
  const whole: Exclude<ScriptedReply, string | ScriptedCall> =
    typeof reply === 'string' ? { text: reply } : 'tool' in reply ? { calls: [reply] } : reply;
  const { text = '', calls = [], usage = { inputTokens: 10 * messages.length, outputTokens: 10 } } = whole;
  const cacheRead = usage.cachedInputTokens ?? 0;
  const parts: LanguageModelV3StreamPart[] = [];
  if (text)
    parts.push(
      { type: 'text-start', id: 'text' },
      { type: 'text-delta', id: 'text', delta: text },
      { type: 'text-end', id: 'text' },
    );
  for (const [index, { tool, args = {} }] of calls.entries()) {
    parts.push({ type: 'tool-call', toolCallId: `call_${step}_${index}`, toolName: tool, input: asText(args) });
  }
  parts.push({
    type: 'finish',
    finishReason: { unified: calls.length > 0 ? 'tool-calls' : 'stop', raw: undefined },
    usage: {
      inputTokens: { total: usage.inputTokens, noCache: usage.inputTokens - cacheRead, cacheRead, cacheWrite: 0 },
      outputTokens: { total: usage.outputTokens, text: usage.outputTokens, reasoning: 0 },
    },
  });
  return parts;
}
