// A tool's output as the log keeps it, and back.
import { ToolMessage } from '@langchain/core/messages';
import type { StructuredTool } from '@langchain/core/tools';
import { Command, type CommandParams, isCommand } from '@langchain/langgraph';
import { asText, isRecord, type Outcome, PerdureError } from '../adapter.js';
import { dump, isStorable, load } from './values.js';

const ENCODED = /^\{"\$(command|message|value)":/;

/** What a model can read is stored plain, so that people, hooks and `reconcile` deal in plain results too. */
export async function encode(output: unknown, tool: StructuredTool, id: string | undefined): Promise<unknown> {
  if (isCommand(output)) {
    const { graph, update, goto, resume } = output;
    return { $command: await dump({ graph, update, goto, resume }) };
  }
  if (ToolMessage.isInstance(output))
    return isPlain(output, tool, id) ? output.content : { $message: await dump(output) };
  if (typeof output !== 'object' || !isStorable(output)) return output;
  // A node that calls a tool by itself may get messages, maps or bytes from it.
  const value = await dump(output);
  return JSON.stringify(value).includes('"type":"constructor"') ? { $value: value } : output;
}

export async function decode(outcome: Outcome, tool: StructuredTool, id: string | undefined): Promise<unknown> {
  const { result, cutFromBytes } = outcome;
  // The start of a text is still of use, but that of a command or an artifact is not.
  if (cutFromBytes && ENCODED.test(String(result)))
    throw new PerdureError(
      'limit_exceeded',
      `The tool "${tool.name}" ran, but its result has ${cutFromBytes} bytes, which is more than "limits.resultBytes" lets the log keep.`,
    );
  if (isRecord(result) && result.$command) return new Command(await load<CommandParams>(result.$command));
  if (isRecord(result) && (result.$message || result.$value)) return load(result.$message ?? result.$value);
  if (id === undefined) return result;
  const { name, metadata } = tool;
  return new ToolMessage({ status: 'success', name, metadata, tool_call_id: id, content: asText(result) });
}

/** Whether `decode` can make the message again from its text. */
function isPlain(message: ToolMessage, tool: StructuredTool, id: string | undefined): boolean {
  const { content, artifact, status, name = tool.name, metadata, additional_kwargs, response_metadata } = message;
  const extras = Object.keys({ ...additional_kwargs, ...response_metadata });
  if (typeof content !== 'string' || artifact !== undefined || status === 'error' || extras.length > 0) return false;
  return id !== undefined && name === tool.name && (metadata === undefined || metadata === tool.metadata);
}
