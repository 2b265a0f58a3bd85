import {
  Agent,
  type AgentInputItem,
  type AgentOutputType,
  type RunConfig,
  type RunErrorHandlers,
  Runner,
  type RunResult,
} from '@openai/agents-core';
import {
  ADAPTER_OPTIONS,
  type AdapterOptions,
  checkKeys,
  type Definition,
  harness,
  isCounted,
  type Json,
  misconfigured,
  OpenAIEnded,
  partsProblem,
  ruleFor,
  sameJson,
  subjectOf,
  toJson,
  warnIfOld,
} from '../adapter.js';
import { ContextWatch } from './context.js';
import { inputOf } from './conversation.js';
import { intercepted } from './intercept.js';
import { type AnyAgent, parsedArguments, type Run, refuse } from './run.js';
import { fold } from './state.js';

export interface OpenAIAgentsOptions<Context = unknown> extends AdapterOptions {
  /** The runner's settings, such as `modelProvider`. Tracing is off unless it says otherwise. */
  runConfig?: Partial<RunConfig>;
  /** Makes the context of a turn. After a crash or a wait it is called again, and what tools had written is put back. */
  context?(session: { sessionId: string; tenant: string }): Context;
  /** Carries what was written to the context on to later turns, as passing one object to each run would. */
  keepContext?: boolean;
  maxTurns?: number;
  /** As for the SDK's `run`. */
  errorHandlers?: RunErrorHandlers<Context, AnyAgent>;
  /** The `provider/model` by which to price a model object that does not tell its name, or a stored prompt's model. */
  modelId?: string;
}

const OPTIONS = ['runConfig', 'context', 'keepContext', 'maxTurns', 'errorHandlers', 'modelId'];

/** Runs an agent of the OpenAI Agents SDK, with its handoffs, in sessions, with recovery for each model and tool call. */
export function fromOpenAIAgents<Context, Output extends AgentOutputType>(
  agent: Agent<Context, Output>,
  options: OpenAIAgentsOptions<Context>,
): Definition {
  const subject = subjectOf('Agent', options);
  warnIfOld(subject, ['@openai/agents-core']);
  checkKeys(subject, options, [...ADAPTER_OPTIONS, ...OPTIONS]);
  if (!(agent instanceof Agent))
    throw misconfigured(subject, 'expected an Agent, from the same copy of @openai/agents-core. Try: npm dedupe');
  const { runConfig, context: makeContext, keepContext, maxTurns, errorHandlers, modelId, ...rest } = options;
  if (makeContext !== undefined && typeof makeContext !== 'function')
    throw misconfigured(subject, '"context" must be a function, as in () => ({ plan: "pro" }).');
  checkHosted(subject, agent, options.tools);
  return harness({
    description: agent.handoffDescription || undefined,
    ...rest,
    kind: 'openai-agents',
    asksItself: true,
    takesSignals: false,
    toolNames: toolNamesOf(agent),
    fold,
    inputProblem: partsProblem,
    async run(turn) {
      const run: Run = { turn, modelId, watches: new WeakMap() };
      const { agent: lastName, context: earlierWrites = [] } = turn.state.earlier;
      // A deploy may have removed the agent that had the conversation.
      const first = reachedFrom(agent).find(({ name }) => name === lastName) ?? agent;
      const context = (await turn.work(() => makeContext?.(turn))) ?? ({} as Context);
      const wholeTurn = keepContext ? new ContextWatch(run, context) : undefined;
      wholeTurn?.restore(earlierWrites);

      const runner = new Runner({ tracingDisabled: true, ...runConfig });
      const settings = { context, maxTurns, errorHandlers, signal: turn.signal };
      const { input, items } = inputOf(turn);
      const result = await intercepted(run, async () => {
        let result = await runner.run(first, input, settings);
        while (result.interruptions.length > 0) {
          await askForHostedTools(run, result);
          run.resumed = result.state;
          result = await runner.run(first, result.state, settings);
        }
        return result;
      });

      turn.keep(result.output);
      const ended = { agent: result.lastAgent?.name ?? first.name, history: rewritten(items, result) };
      turn.record(OpenAIEnded({ ...ended, context: wholeTurn?.changes() }));
      return result.finalOutput;
    },
  });
}

function uncountable(tool: string): string {
  return `"${tool}" runs at OpenAI, where "once" and "spends" cannot hold it. Give it a rule without them, or call it as a function tool.`;
}

function checkHosted(subject: string, first: AnyAgent, rules: AdapterOptions['tools']): void {
  for (const { type, name } of reachedFrom(first).flatMap(({ tools }) => tools)) {
    if (type === 'hosted_tool' && isCounted(ruleFor(rules ?? {}, { name })))
      throw misconfigured(subject, uncountable(name));
  }
}

/** The gate has asked about every function tool, so what is left are the tools that run at OpenAI. */
async function askForHostedTools<Context>(
  run: Run,
  { interruptions, state, lastAgent }: RunResult<Context, AnyAgent>,
): Promise<void> {
  const { turn } = run;
  for (const item of interruptions) {
    const tool = item.name ?? 'hosted tool';
    // The SDK would resume that agent from a copy of its state, in which no tool passes the gate.
    if (item.agent !== lastAgent)
      refuse(
        run,
        `"${tool}" asked for approval inside agent "${item.agent.name}", which is a tool. Give it "onApproval".`,
      );
    if (isCounted(turn.ruleOf(tool))) refuse(run, `${uncountable(tool)} It did not run.`);
    const args = toJson(parsedArguments(item.rawItem.providerData?.arguments ?? item.arguments ?? 'null')) ?? null;
    const question = { kind: 'approval' as const, tool, args, message: `"${tool}" needs approval.` };
    const { decision, reason, args: edited = args } = await turn.ask(turn.key(`hosted/${tool}`, args), question);
    if (decision !== 'approve') state.reject(item, { message: reason });
    else if (sameJson(edited, args)) state.approve(item);
    else refuse(run, `"${tool}" runs at OpenAI, so its arguments cannot be edited. It did not run.`);
  }
}

function rewritten<Context>(
  items: AgentInputItem[],
  { history, output }: RunResult<Context, AnyAgent>,
): Json | undefined {
  const whole = toJson(history);
  return sameJson(whole, toJson([...items, ...output])) ? undefined : whole;
}

/** The agent, and all that it can hand off to. */
function reachedFrom(first: AnyAgent): AnyAgent[] {
  const agents = new Set([first]);
  for (const { handoffs } of agents) for (const next of handoffs) agents.add(next instanceof Agent ? next : next.agent);
  return [...agents];
}

/** Undefined if some are not known yet: those of MCP servers, and of agents that are tools. */
function toolNamesOf(first: AnyAgent): string[] | undefined {
  const agents = reachedFrom(first);
  const tools = agents.flatMap((agent) => agent.tools);
  const open = agents.some(({ mcpServers }) => mcpServers.length > 0) || tools.some((tool) => 'on' in tool);
  return open ? undefined : tools.map(({ name }) => name);
}
