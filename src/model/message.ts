import type { Message, ReplyPart } from './types.js';

type AssistantPart = Extract<Message, { role: 'assistant' }>['content'][number];

/** A reply as the transcript holds it: every part in order, with the provider's metadata ready to be sent back. */
export function assistantMessage(content: readonly ReplyPart[]): Message {
  return { role: 'assistant', content: content.map(assistantPart) };
}

function assistantPart(part: ReplyPart): AssistantPart {
  const converted: AssistantPart =
    part.type === 'call'
      ? { type: 'tool-call', toolCallId: part.id, toolName: part.tool, input: part.args }
      : { type: part.type, text: part.text };
  if (part.metadata) converted.providerOptions = part.metadata;
  return converted;
}
