import { type Definition, isRecord, type Json, misconfigured, subjectOf } from '../adapter.js';
import { checkSetup, graphHarness, type LangGraphOptions } from '../langgraph/graph.js';
import { graphInputProblem } from '../langgraph/input.js';
import { isGraph } from '../langgraph/shape.js';
import { executorHarness, isExecutor } from './executor.js';

const FAILURE_HANDLERS = ['modelRetryMiddleware', 'modelFallbackMiddleware'];

/** What `createAgent` returns, or an `AgentExecutor`. */
export interface LangChainAgent {
  invoke(input: unknown, config: object): Promise<unknown>;
}

export type LangChainOptions = Omit<LangGraphOptions, 'repeatable'>;

/** Runs a LangChain agent in sessions, with recovery for each model call and tool call. */
export function fromLangChain(agent: LangChainAgent, options: LangChainOptions): Definition {
  const subject = subjectOf('Agent', options);
  checkSetup(subject, options);
  if (isExecutor(agent)) return executorHarness(agent, options);
  const graph = isRecord(agent) ? agent.graph : undefined;
  if (!isGraph(graph))
    throw misconfigured(
      subject,
      'expected the result of createAgent() or an AgentExecutor. For a graph, use fromLangGraph().',
    );

  const { systemPrompt, middleware } = 'options' in agent && isRecord(agent.options) ? agent.options : {};
  const names = Array.isArray(middleware) ? middleware.map(({ name }) => name) : [];
  const handles = names.some((name) => FAILURE_HANDLERS.includes(name));
  const handlesFailures = (path: string[]): boolean => handles && path[0] === 'model_request';
  // An agent may need no message, as one that runs on a schedule does, if something else gives its model a prompt.
  const hasPrompt = Boolean(systemPrompt) || names.length > 0;
  const inputProblem = (input: Json): string | undefined => {
    const empty = input === null || (!hasPrompt && saysNothing(input));
    return graphInputProblem(graph, input) ?? (empty ? 'It has no message for the model.' : undefined);
  };
  // Its nodes are the model, the tools and middleware, which may all run again.
  const setup = { graph, entry: agent, isRepeatable: () => true, handlesFailures };
  return graphHarness(setup, { ...options, kind: 'langchain', inputProblem });
}

function saysNothing(input: Json): boolean {
  if (typeof input === 'string') return input.trim() === '';
  return isRecord(input) && [input.messages ?? []].flat().length === 0;
}
