import type { Message, ModelRequest } from './types.js';

// What providers and text mode add around the messages, and around the tools if there are any.
const FRAME_TOKENS = 192;
const TOOL_FRAME_TOKENS = 640;
// The most that any provider is known to charge for one image, however small its file.
const IMAGE_TOKENS = 50_000;

const bounds = new WeakMap<Message, number>();

/**
 * A number of tokens that the request's input cannot pass, since no tokenizer makes more than one token of a byte.
 * Undefined if it holds a document, whose cost does not follow from its size.
 */
export function inputBound({
  instructions = '',
  messages,
  tools = [],
  outputSchema,
}: ModelRequest): number | undefined {
  const frame = FRAME_TOKENS + (tools.length > 0 || outputSchema ? TOOL_FRAME_TOKENS : 0);
  const fixed = Buffer.byteLength(instructions) + Buffer.byteLength(JSON.stringify([tools, outputSchema]));
  const total = messages.reduce((sum, message) => sum + boundOf(message), frame + fixed);
  return Number.isFinite(total) ? total : undefined;
}

function boundOf(message: Message): number {
  let bound = bounds.get(message);
  if (bound === undefined) {
    bound = 16;
    for (const part of typeof message.content === 'string' ? [message.content] : message.content) {
      if (typeof part === 'string' || part.type !== 'file') bound += Buffer.byteLength(JSON.stringify(part));
      else bound += part.mediaType.startsWith('image/') ? IMAGE_TOKENS : Number.POSITIVE_INFINITY;
    }
    bounds.set(message, bound);
  }
  return bound;
}
