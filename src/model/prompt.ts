import type { LanguageModelV3FilePart } from '@ai-sdk/provider';
import { claimId } from './fold.js';
import type { LanguageModel, Message } from './types.js';

type Part = Exclude<Message['content'], string>[number];

/** Every provider takes an id of this form, with room left for a suffix. */
const MAX_ID_LENGTH = 56;

/**
 * Fits a stored transcript to one model. This runs before every call, so messages that need no change are passed on
 * as they are. None is ever modified.
 */
export function toPrompt(system: string, messages: readonly Message[], model: LanguageModel): object[] {
  const strict = /anthropic|bedrock|google|\.responses$/.test(model.provider);
  const fitted = strict ? withUniqueIds(messages.filter(saysSomething)) : messages;
  const signed = /^(compat|google)\./.test(model.provider);
  const prompt: object[] = fitted.map((message) => {
    if (message.role === 'user' && message.content.some(isFile))
      return { ...message, content: message.content.map((part) => (isFile(part) ? filePart(part, model) : part)) };
    if (signed && message.role === 'assistant' && message.content.some(hasChatSignature))
      return { ...message, content: message.content.map(withGoogleSignature) };
    return message;
  });
  if (system) prompt.unshift({ role: 'system', content: system });
  return prompt;
}

function isFile(part: Part): part is LanguageModelV3FilePart {
  return part.type === 'file';
}

/** V3 tells an address from base64 by its class, and V4 by a tag. */
function filePart(part: LanguageModelV3FilePart, model: LanguageModel): object {
  const data = readData(part.data);
  if (model.specificationVersion === 'v3') return { ...part, data };
  return { ...part, data: data instanceof URL ? { type: 'url', url: data } : { type: 'data', data } };
}

function readData(data: LanguageModelV3FilePart['data']): LanguageModelV3FilePart['data'] {
  if (typeof data !== 'string') return data;
  return /^https?:\/\//i.test(data) ? new URL(data) : data.replace(/^data:[^,]*;base64,/, '');
}

function hasChatSignature(part: Part): boolean {
  return part.providerOptions?.compat?.thoughtSignature !== undefined;
}

/** For Gemini behind Chat Completions, the provider package files a signature under one name and reads another. */
function withGoogleSignature(part: Part): Part {
  const thoughtSignature = part.providerOptions?.compat?.thoughtSignature;
  if (thoughtSignature === undefined) return part;
  return { ...part, providerOptions: { ...part.providerOptions, google: { thoughtSignature } } };
}

/** A reply may be blank, or all reasoning, but these providers refuse to be sent such a message. */
function saysSomething(message: Message): boolean {
  if (message.role !== 'assistant') return true;
  return message.content.some((part) => (part.type === 'text' ? /\S/.test(part.text) : part.type !== 'reasoning'));
}

/**
 * Renames calls whose ids repeat, or came from a provider with other rules, and their results with them.
 * A name depends only on earlier messages, so it stays the same from call to call and the prompt cache holds.
 */
function withUniqueIds(messages: readonly Message[]): Message[] {
  const used = new Set<string>();
  const renamed = new Map<string, string>();
  const rename = <P extends Part>(part: P): P => {
    if (part.type === 'tool-call') {
      const id = claimId(part.toolCallId.replace(/[^\w-]/g, '_').slice(0, MAX_ID_LENGTH) || 'call', used);
      if (id === part.toolCallId) renamed.delete(id);
      else renamed.set(part.toolCallId, id);
    }
    const toolCallId = 'toolCallId' in part ? renamed.get(part.toolCallId) : undefined;
    return toolCallId ? { ...part, toolCallId } : part;
  };
  return messages.map((message) => {
    if (message.role === 'assistant') return { ...message, content: message.content.map(rename) };
    if (message.role === 'tool' && renamed.size > 0) return { ...message, content: message.content.map(rename) };
    return message;
  });
}
