import { ToolMessage } from '@langchain/core/messages';
import type { RunnableConfig } from '@langchain/core/runnables';
import { ToolInputParsingException } from '@langchain/core/tools';
import { Command, type CommandParams, isCommand, isGraphBubbleUp } from '@langchain/langgraph';
import { asText, type HarnessTurn, isRecord, type Json, type StoredError } from '../adapter.js';
import { dump, load } from './values.js';

const INTERRUPTED = { $interrupted: true };
const REFUSALS = ['denied', 'forbidden', 'guardrail', 'tool_off', 'hook_failed', 'marked_failed', 'timeout'];

/** One call of a LangChain tool, through the tool gate. `call` runs the tool itself. */
export async function gateTool(
  turn: HarnessTurn<unknown>,
  node: string | undefined,
  name: string,
  input: unknown,
  config: RunnableConfig,
  call: (args: unknown, config: RunnableConfig) => Promise<unknown>,
): Promise<unknown> {
  const asked = isRecord(input) && input.type === 'tool_call' ? input : undefined;
  const toolCall = asked ?? ('toolCall' in config && isRecord(config.toolCall) ? config.toolCall : undefined);
  const id = typeof toolCall?.id === 'string' ? toolCall.id : undefined;
  const args = asked ? asked.args : input;
  let interrupt: unknown;

  async function run(given: Json, { signal }: { signal: AbortSignal }): Promise<unknown> {
    try {
      return await encode(await call(asked ? { ...asked, args: given } : given, { ...config, signal }));
    } catch (error) {
      if (error instanceof ToolInputParsingException) throw Object.assign(error, { code: 'bad_arguments' });
      if (!(error instanceof Error && isGraphBubbleUp(error))) throw error;
      interrupt = error;
      return INTERRUPTED;
    }
  }

  // A tool that called `interrupt()` runs again with the answer. That is a new call, under the next key.
  for (;;) {
    const key = turn.key(node === undefined ? name : `${node}/${name}`, args);
    const { result, error } = await turn.tool({ key, name, args, run });
    if (interrupt) throw interrupt;
    if (error) return refusal(error, name, id, node);
    if (!(isRecord(result) && result.$interrupted)) return decode(result, name, id);
  }
}

/** What a model can read is stored plain, so that people, hooks and `reconcile` deal in plain results too. */
async function encode(output: unknown): Promise<unknown> {
  if (isCommand(output)) {
    const { graph, update, goto, resume } = output;
    return { $command: await dump({ graph, update, goto, resume }) };
  }
  if (!ToolMessage.isInstance(output)) return output;
  const plain = typeof output.content === 'string' && output.artifact === undefined && output.status !== 'error';
  return plain ? output.content : { $message: await dump(output) };
}

async function decode(result: Json | undefined, name: string, id: string | undefined): Promise<unknown> {
  if (isRecord(result) && result.$command) return new Command(await load<CommandParams>(result.$command));
  if (isRecord(result) && result.$message) return load(result.$message);
  if (id === undefined) return result;
  return new ToolMessage({ status: 'success', name, tool_call_id: id, content: asText(result) });
}

/** A model is told of a refusal. A node that calls a tool by itself gets an error, as it does for any failure. */
function refusal({ code, message }: StoredError, name: string, id?: string, node?: string): ToolMessage | string {
  if (code === 'bad_arguments') throw new ToolInputParsingException(message);
  if (REFUSALS.includes(code) && id)
    return new ToolMessage({ status: 'error', name, tool_call_id: id, content: message });
  if (REFUSALS.includes(code) && node === undefined) return message;
  throw Object.assign(new Error(message), { code });
}
