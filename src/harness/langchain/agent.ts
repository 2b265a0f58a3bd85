import { ADAPTER_OPTIONS, checkKeys, type Definition, isRecord, misconfigured, subjectOf } from '../adapter.js';
import { graphHarness, isGraph, type LangGraphOptions } from '../langgraph/graph.js';
import { executorHarness, isExecutor } from './executor.js';

/** What `createAgent` returns, or an `AgentExecutor`. */
export interface LangChainAgent {
  invoke(input: unknown, config: object): Promise<unknown>;
}

export type LangChainOptions = Omit<LangGraphOptions, 'repeatable'>;

/** Runs a LangChain agent in sessions, with recovery for each model call and tool call. */
export function fromLangChain(agent: LangChainAgent, options: LangChainOptions): Definition {
  const subject = subjectOf('Agent', options);
  checkKeys(subject, options, [...ADAPTER_OPTIONS, 'otherTools', 'config', 'output']);
  if (isExecutor(agent)) return executorHarness(agent, options);
  const graph = isRecord(agent) ? agent.graph : undefined;
  if (!isGraph(graph))
    throw misconfigured(
      subject,
      'expected the result of createAgent() or an AgentExecutor. For a graph, use fromLangGraph().',
    );
  // Its nodes are the model, the tools and middleware.
  return graphHarness({ graph, entry: agent, isRepeatable: () => true }, { ...options, kind: 'langchain' });
}
