import {
  type FunctionTool,
  invokeFunctionTool,
  tool as makeTool,
  runToolInputGuardrails,
  type Tool,
  ToolTimeoutError,
} from '@openai/agents-core';
import * as internal from '@openai/agents-core/utils/internal';
import {
  isCounted,
  isRecord,
  type Json,
  noted,
  type Outcome,
  PerdureError,
  type StepCall,
  sameJson,
} from '../adapter.js';
import { watchOf } from './context.js';
import { type AnyAgent, parsedArguments, type Run, refuse } from './run.js';

type Invocation = Parameters<FunctionTool['invoke']>;
type Prepare = (tool: FunctionTool, input: string) => { result: { success: boolean; value?: unknown } } | undefined;

/** The releases that have it, from 0.19, are those that give `needsApproval` the parsed arguments. */
const prepareInput: Prepare | undefined = Reflect.get(internal, 'prepareFunctionToolInput');

/** The runner would interrupt a call with malformed arguments if this were a function of ours. */
const { needsApproval: never } = makeTool({
  name: 'ungated',
  description: '',
  parameters: { type: 'object', properties: {}, required: [], additionalProperties: false },
  execute() {},
});

/** The SDK catches what a tool throws, and by default returns it in these words. */
const FAILED = 'An error occurred while running the tool. Please try again. Error: ';
const DOUBTFUL = /^(PerdureError|\w*Timeout\w*)\b/;

export function gatedTool(run: Run, agent: AnyAgent, tool: Tool): Tool {
  if (tool.type === 'hosted_tool') return tool;
  if (tool.type !== 'function')
    refuse(run, `Tool "${tool.name}": a ${tool.type} tool cannot pass the tool gate. Make it a function tool.`);
  return Object.create(Object.getPrototypeOf(tool), {
    ...Object.getOwnPropertyDescriptors(tool),
    ...Object.getOwnPropertyDescriptors({
      // The gate asks in its place, and can wait without a worker.
      needsApproval: never,
      // The time runs inside the gate, so that a wait does not count and a timeout is recorded.
      timeoutMs: undefined,
      invoke: (...invocation: Invocation) => callTool(run, agent, tool, invocation),
    }),
  });
}

async function callTool(run: Run, agent: AnyAgent, tool: FunctionTool, invocation: Invocation): Promise<unknown> {
  const { turn } = run;
  const [runContext, input, details] = invocation;
  const { name } = tool;
  const args = parsedArguments(input);
  const key = turn.key(`${agent.name}/${name}`, args);
  const watch = watchOf(run, runContext.context);
  // Only an agent that is a tool has events to listen to.
  const subAgent = 'on' in tool;

  const approval = async (parsed: unknown): Promise<boolean> => {
    if (!isRecord(parsed) && internal.hasDynamicFunctionToolApprovalPolicy(tool)) return true;
    return tool.needsApproval(runContext, parsed as string, details?.toolCall?.callId);
  };
  const parse = (given: Json): unknown => prepareInput?.(tool, JSON.stringify(given))?.result.value;

  async function invoke(given: Json, step: StepCall): Promise<unknown> {
    const edited = !sameJson(given, args);
    const text = edited ? JSON.stringify(given) : input;
    const toolCall = edited && details?.toolCall ? { ...details.toolCall, arguments: text } : details?.toolCall;
    if (edited && toolCall) {
      // The runner has shown the tool's guardrails only what the model sent.
      const verdict = await runToolInputGuardrails({
        guardrails: tool.inputGuardrails,
        context: runContext,
        agent,
        toolCall,
      });
      if (verdict.type === 'reject') return subAgent ? verdict.message : turn.withoutEffect(name, verdict.message);
    }
    const signal = AbortSignal.any([step.signal, details?.signal ?? step.signal]);
    // A spread would lose the hidden fields by which an agent that is a tool inherits the runner's settings.
    const fields = {
      ...Object.getOwnPropertyDescriptors(details ?? {}),
      ...Object.getOwnPropertyDescriptors({ signal, toolCall }),
    };
    const own = Object.create(Object.prototype, fields);
    const result = await invokeFunctionTool({ tool, runContext, input: text, details: own });
    return subAgent || !isCounted(turn.ruleOf(name)) ? result : unlessFailed(run, name, result);
  }

  const outcome: Outcome = await turn.tool({
    key,
    name,
    args,
    parse,
    editSchema: () => tool.parameters,
    rule: { approval, subAgent },
    run: (given, step) => (subAgent ? invoke(given, step) : watch.during(key, () => invoke(given, step))),
  });
  watch.replay(key);
  const { result, error } = outcome;
  if (!error) return noted(outcome, 'model') ?? result;
  // Logs of release 0.1.0 say only that the tool threw.
  const thrown =
    turn.thrownBy(outcome, [ToolTimeoutError]) ?? (error.code === 'tool_failed' && new Error(error.message));
  if (thrown) throw thrown;
  return error.message;
}

/** A failure that the SDK has put into words must not count as done. */
function unlessFailed({ turn }: Run, name: string, result: unknown): unknown {
  if (typeof result !== 'string') return result;
  const thrown = result.startsWith(FAILED) ? result.slice(FAILED.length) : undefined;
  if (result.startsWith(`Tool '${name}' timed out after `) || DOUBTFUL.test(thrown ?? ''))
    throw new PerdureError('outcome_unknown', thrown ?? result);
  return thrown === undefined ? result : turn.withoutEffect(name, result);
}
