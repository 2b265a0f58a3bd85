import { ToolMessage } from '@langchain/core/messages';
import type { RunnableConfig } from '@langchain/core/runnables';
import { type StructuredTool, ToolInputParsingException } from '@langchain/core/tools';
import { toJsonSchema } from '@langchain/core/utils/json_schema';
import { interopParseAsync, isInteropZodSchema, isZodSchemaV3 } from '@langchain/core/utils/types';
import { isGraphBubbleUp } from '@langchain/langgraph';
import {
  type ForeignToolCall,
  isRecord,
  type Json,
  noted,
  type Outcome,
  type StoredError,
  toJson,
} from '../adapter.js';
import { originalError, withTraits } from './errors.js';
import { decode, encode } from './results.js';
import { ownSignal } from './signal.js';
import type { Run } from './types.js';
import { warnIfChanged } from './warn.js';

const INTERRUPTED = { $interrupted: true };
const REFUSALS = [
  'denied',
  'forbidden',
  'guardrail',
  'tool_off',
  'hook_failed',
  'marked_failed',
  'timeout',
  'bad_once',
  'bad_spends',
  'recheck_failed',
  'budget',
  'in_doubt',
];

/** One call of a LangChain tool, through the tool gate. `call` runs the tool itself. */
export async function gateTool(
  { turn, errors, graph }: Run,
  node: string | undefined,
  tool: StructuredTool,
  input: unknown,
  config: RunnableConfig,
  call: (args: unknown, config: RunnableConfig) => Promise<unknown>,
): Promise<unknown> {
  const { name } = tool;
  const { args, id: asked, withArgs } = argumentsOf(input);
  const id = asked ?? idOf('toolCall' in config ? config.toolCall : undefined);
  const nextKey = (): string => turn.key(node === undefined ? name : `${node}/${name}`, args);
  let key = nextKey();
  if (node !== undefined) warnIfChanged(turn, key, `"${name}" was called again with other arguments`);
  const attempts = node === undefined ? undefined : graph?.attemptsOf(node, key, config);
  let interrupt: unknown;
  let ran = false;

  async function run(given: Json, step: { signal: AbortSignal }): Promise<unknown> {
    ran = true;
    const own = ownSignal(config.signal, turn.signal, tool.defaultConfig?.timeout);
    const signal = AbortSignal.any([step.signal, own.signal]);
    const invoke = (sent: RunnableConfig): Promise<unknown> => call(withArgs(given), sent);
    let failed: boolean;
    let stored: unknown;
    try {
      const output = await (attempts ? attempts.run({ ...config, signal }, invoke) : invoke({ ...config, signal }));
      failed = ToolMessage.isInstance(output) && output.status === 'error';
      stored = await encode(output, tool, id);
    } catch (error) {
      if (error instanceof ToolInputParsingException) Object.assign(error, { code: 'bad_arguments' });
      if (!(error instanceof Error && isGraphBubbleUp(error))) throw withTraits(error);
      interrupt = error;
      return turn.withoutEffect(name, INTERRUPTED);
    } finally {
      own.release();
    }
    return failed ? turn.withoutEffect(name, stored) : stored;
  }

  let outcome: Outcome;
  // A tool that called `interrupt()` runs again with the answer. That is a new call, under the next key.
  for (; ; key = nextKey()) {
    outcome = await turn.tool({ key, name, args, ...schemaOf(tool, args), run });
    if (interrupt) throw interrupt;
    if (!(isRecord(outcome.result) && outcome.result.$interrupted)) break;
  }
  if (!ran) attempts?.skip();
  // Without an id, only an `AgentExecutor`'s call goes to a model. A node's is its own code's.
  const told = noted(outcome, id === undefined && node !== undefined ? 'code' : 'model');
  if (!outcome.error) return decode(told === undefined ? outcome : { result: told }, tool, id);
  const original = await originalError(turn, outcome, errors);
  // The log keeps no text of an error's but its message.
  if (original instanceof ToolInputParsingException) original.output ??= JSON.stringify(input);
  if (original) throw original;
  return refusal(outcome.error, name, id, node);
}

/** A runnable that is used as a tool only runs other code, whose own calls pass the gates. So it is only admitted. */
export async function admitRunnable(
  { turn }: Run,
  node: string | undefined,
  tool: { name: string; schema: unknown },
  input: unknown,
): Promise<{ input: unknown } | { instead: unknown }> {
  const { name } = tool;
  const { args, id, withArgs } = argumentsOf(input);
  const key = turn.key(node === undefined ? `${name}/admission` : `${node}/${name}/admission`, args);
  let admitted: Json | undefined;
  function run(given: Json): void {
    admitted = given;
  }
  const { result, error } = await turn.tool({
    key,
    name,
    args,
    rule: { subAgent: true },
    ...schemaOf(tool, args),
    run,
  });
  if (admitted !== undefined) return { input: withArgs(admitted) };
  // A hook or a simulation may give a result in its place.
  return { instead: error ? refusal(error, name, id, node) : result };
}

/** The input is either a model's call or the arguments alone. `withArgs` gives it back with those that the gate admitted. */
function argumentsOf(input: unknown): { args: unknown; id: string | undefined; withArgs(admitted: Json): unknown } {
  const asked = isRecord(input) && input.type === 'tool_call' ? input : undefined;
  const args = asked ? asked.args : input;
  function withArgs(admitted: Json): unknown {
    // A node may pass values that JSON would change, such as dates.
    if (JSON.stringify(admitted) === JSON.stringify(toJson(args) ?? null)) return input;
    return asked ? { ...asked, args: admitted } : admitted;
  }
  return { args, id: idOf(asked), withArgs };
}

function schemaOf({ schema }: { schema: unknown }, given: unknown): Pick<ForeignToolCall, 'parse' | 'editSchema'> {
  return {
    // Rules must judge the arguments that the tool will get, after its schema's defaults and transforms.
    parse: isInteropZodSchema(schema) ? (args) => interopParseAsync(schema, args) : undefined,
    // A tool of one text takes it bare too, which its schema does not say.
    editSchema: () => isRecord(given) && (isZodSchemaV3(schema) ? toJsonSchema(schema) : schema),
  };
}

function idOf(call: unknown): string | undefined {
  return isRecord(call) && typeof call.id === 'string' ? call.id : undefined;
}

/** A model is told of a refusal. A node that calls a tool by itself gets an error, as it does for any failure. */
function refusal({ code, message }: StoredError, name: string, id?: string, node?: string): ToolMessage | string {
  if (code === 'bad_arguments') throw new ToolInputParsingException(message);
  if (REFUSALS.includes(code) && id)
    return new ToolMessage({ status: 'error', name, tool_call_id: id, content: message });
  if (REFUSALS.includes(code) && node === undefined) return message;
  throw Object.assign(new Error(message), { code });
}
