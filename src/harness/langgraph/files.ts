import { AIMessage, BaseMessage, type ContentBlock, HumanMessage } from '@langchain/core/messages';
import { FILE_LEFT_OUT, isAddress, isRecord, type MessagePart } from '../adapter.js';

type FilePart = Extract<MessagePart, { type: 'file' }>;

const FILE_BLOCK = /^(image|image_url|file|document|audio|input_audio|video|media)$/;

/** An input's parts as a user's message, in LangChain's standard content blocks. */
export function humanMessageOf(parts: readonly MessagePart[]): HumanMessage {
  // OpenAI's client silently drops audio and linked files that are in standard blocks. In the older ones it sends or refuses them.
  const standard = parts.every((part) => part.type === 'text' || kindOf(part) === 'image' || isInlineFile(part));
  const content = parts.map((part) => {
    if (part.type === 'text') return { ...part };
    return standard ? standardBlock(part) : olderBlock(part);
  });
  return new HumanMessage(standard ? { content, response_metadata: { output_version: 'v1' } } : { content });
}

/**
 * A file that the provider refused would make every later call fail too, so those since the model's latest reply give
 * way to a note. Undefined if there are none.
 */
export function withoutUnsentFiles(messages: readonly unknown[]): unknown[] | undefined {
  const replied = messages.findLastIndex(isModelReply);
  const unsent = messages.slice(replied + 1);
  if (!unsent.some(hasFile)) return undefined;
  return [...messages.slice(0, replied + 1), ...unsent.map(withoutFiles)];
}

function withoutFiles(message: unknown): unknown {
  if (!hasFile(message)) return message;
  const content = message.content.map((block) => (isFile(block) ? { type: 'text', text: FILE_LEFT_OUT } : block));
  if (!BaseMessage.isInstance(message)) return { ...message, content };
  const Message = message.constructor as new (fields: object) => BaseMessage;
  const { id, response_metadata } = message;
  return new Message({ ...message.lc_kwargs, id, response_metadata, content, contentBlocks: undefined });
}

/** Middleware also writes AI messages, for instance to report a failed call. Those have nothing from a provider. */
function isModelReply(message: unknown): boolean {
  if (!AIMessage.isInstance(message)) return isRecord(message) && message.role === 'assistant';
  return message.usage_metadata !== undefined || Object.keys(message.response_metadata).length > 0;
}

function hasFile(message: unknown): message is { content: unknown[] } {
  return isRecord(message) && Array.isArray(message.content) && message.content.some(isFile);
}

function isFile(block: unknown): boolean {
  return isRecord(block) && FILE_BLOCK.test(String(block.type));
}

function standardBlock(part: FilePart): ContentBlock {
  const source = isAddress(part.data) ? { url: part.data } : { data: part.data };
  return { type: kindOf(part), ...source, ...typeOf(part, 'mimeType'), ...nameOf(part) };
}

function olderBlock(part: FilePart): ContentBlock {
  const source = isAddress(part.data)
    ? { source_type: 'url', url: part.data }
    : { source_type: 'base64', data: part.data };
  return { type: kindOf(part), ...source, ...typeOf(part, 'mime_type'), ...nameOf(part) };
}

function kindOf({ mediaType }: FilePart): string {
  return /^(image|audio)\//.exec(mediaType)?.[1] ?? 'file';
}

/** A linked image may have only `image/*`, which is no type that a provider knows. */
function typeOf({ mediaType }: FilePart, field: string): object {
  return mediaType.endsWith('/*') ? {} : { [field]: mediaType };
}

/** OpenAI needs a name for each file. */
function nameOf(part: FilePart): object {
  const filename = part.filename ?? (isInlineFile(part) ? `file.${part.mediaType.split('/')[1]}` : undefined);
  return filename === undefined ? {} : { metadata: { filename } };
}

function isInlineFile(part: FilePart): boolean {
  return kindOf(part) === 'file' && !isAddress(part.data);
}
