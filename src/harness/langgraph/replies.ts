// Every model is streamed, for the log's sake. A caller that asked for a whole reply must not be able to tell.
import {
  AIMessage,
  AIMessageChunk,
  type BaseMessage,
  type InvalidToolCall,
  type ToolCall,
} from '@langchain/core/messages';
import type { LLMResult } from '@langchain/core/outputs';

/** The replies to one prompt. LangChain leaves the finish reason out of one that was streamed to a callback. */
export function messagesOf({ generations }: LLMResult): BaseMessage[] {
  return (generations[0] ?? []).flatMap((generation) => {
    if (!('message' in generation)) return [];
    const message = generation.message as BaseMessage;
    message.response_metadata = { ...generation.generationInfo, ...message.response_metadata };
    return message;
  });
}

/**
 * A chunk guesses the end of arguments that were cut short, so a tool would run on half of them. It also works out its
 * calls anew when a checkpoint is loaded, which undoes any edit to them.
 */
export function whole(message: BaseMessage): BaseMessage {
  if (!AIMessageChunk.isInstance(message)) return message;
  const { id, name, content, additional_kwargs, response_metadata, usage_metadata } = message;
  const tool_calls: ToolCall[] = [];
  const invalid_tool_calls: InvalidToolCall[] = [...(message.invalid_tool_calls ?? [])];
  for (const call of message.tool_calls ?? []) {
    const args = message.tool_call_chunks?.find((chunk) => chunk.id === call.id)?.args?.trim();
    // A tool that takes free text is given it as `input`.
    const freeText = String(call.args.input).trim() === args;
    const error = args && !freeText ? whyNotJson(args) : undefined;
    if (error) invalid_tool_calls.push({ type: 'invalid_tool_call', id: call.id, name: call.name, args, error });
    else tool_calls.push(call);
  }
  const fields = { id, name, content, additional_kwargs, response_metadata, usage_metadata };
  return new AIMessage({ ...fields, tool_calls, invalid_tool_calls });
}

function whyNotJson(text: string): string | undefined {
  try {
    JSON.parse(text);
    return undefined;
  } catch (error) {
    return String(error);
  }
}
