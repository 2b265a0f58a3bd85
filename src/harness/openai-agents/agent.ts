import { Agent, type AgentInputItem, type AgentOutputType, type RunConfig, Runner } from '@openai/agents-core';
import {
  ADAPTER_OPTIONS,
  type AdapterOptions,
  asText,
  checkKeys,
  type Definition,
  harness,
  type Json,
  misconfigured,
  type PastTurn,
  PerdureError,
  subjectOf,
} from '../adapter.js';
import { type AnyAgent, intercepted } from './intercept.js';

export interface OpenAIAgentsOptions<Context = unknown> extends AdapterOptions {
  /** The runner's settings, such as `modelProvider`. Tracing is off unless it says otherwise. */
  runConfig?: Partial<RunConfig>;
  /** Makes the context that tools and instructions are given. It is called again after each crash or wait. */
  context?(session: { sessionId: string; tenant: string }): Context;
  maxTurns?: number;
  /** The `provider/model` by which to price a model object that does not tell its name. */
  modelId?: string;
}

/** Runs an agent of the OpenAI Agents SDK, with its handoffs, in sessions, with recovery for each model and tool call. */
export function fromOpenAIAgents<Context, Output extends AgentOutputType>(
  agent: Agent<Context, Output>,
  options: OpenAIAgentsOptions<Context>,
): Definition {
  const subject = subjectOf('Agent', options);
  checkKeys(subject, options, [...ADAPTER_OPTIONS, 'runConfig', 'context', 'maxTurns', 'modelId']);
  if (!(agent instanceof Agent))
    throw misconfigured(subject, 'expected an Agent, from the same copy of @openai/agents-core. Try: npm dedupe');
  const { runConfig, context, maxTurns, modelId, ...rest } = options;
  return harness({
    description: agent.handoffDescription || undefined,
    ...rest,
    kind: 'openai-agents',
    takesSignals: false,
    toolNames: toolNamesOf(agent),
    async run(turn) {
      const runner = new Runner({ tracingDisabled: true, ...runConfig });
      const input = [...turn.history.flatMap(itemsOf), userItem(turn.input)];
      const result = await intercepted({ turn, modelId }, () =>
        runner.run(agent, input, { context: context?.(turn), maxTurns, signal: turn.signal }),
      );
      if (result.interruptions.length > 0)
        throw new PerdureError('invalid_config', `${subject}: a hosted tool asked for approval. Give it "onApproval".`);
      turn.keep(result.output);
      return result.finalOutput;
    },
  });
}

function userItem(input: Json): AgentInputItem {
  return { role: 'user', content: asText(input) };
}

function itemsOf({ input, kept = [] }: PastTurn): AgentInputItem[] {
  return [userItem(input), ...JSON.parse(JSON.stringify(kept))];
}

/** Undefined if some are not known yet: those of MCP servers, and of agents that are tools. */
function toolNamesOf(first: AnyAgent): string[] | undefined {
  const agents = new Set([first]);
  for (const { handoffs } of agents) for (const next of handoffs) agents.add(next instanceof Agent ? next : next.agent);
  const tools = [...agents].flatMap((agent) => agent.tools);
  const open = [...agents].some(({ mcpServers }) => mcpServers.length > 0) || tools.some((tool) => 'on' in tool);
  return open ? undefined : tools.map(({ name }) => name);
}
