// What can be learnt of a compiled graph from outside.
import type { RunnableConfig } from '@langchain/core/runnables';
import { StructuredTool } from '@langchain/core/tools';
import type { StateSnapshot } from '@langchain/langgraph';
import { isRecord } from '../adapter.js';

/** A compiled graph. Typed loosely, so that one of any state fits. */
export interface Graph {
  readonly nodes: object;
  readonly channels: object;
  readonly interruptBefore?: unknown;
  readonly interruptAfter?: unknown;
  invoke(input: unknown, config: object): Promise<unknown>;
  getState(config: RunnableConfig): Promise<StateSnapshot>;
}

export function isGraph(value: unknown): value is Graph {
  return isRecord(value) && value.lg_is_pregel === true;
}

/** Whether the node is a subgraph, or a tool node whose every tool passes the gate. */
export function onlyDelegates(graph: Graph, path: string[]): boolean {
  const body = nodesAlong(graph, path)[path.length - 1]?.bound;
  return isGraph(body) || (toolsOf(body)?.every((tool) => tool instanceof StructuredTool) ?? false);
}

/** Whether the node, or one that it runs inside, has a retry policy. */
export function hasRetryPolicy(graph: Graph, path: string[]): boolean {
  return [graph, ...nodesAlong(graph, path)].some((each) => 'retryPolicy' in each && Boolean(each.retryPolicy));
}

/** Undefined if the graph has no tool node, since its own nodes then call tools that cannot be seen from outside. */
export function toolNamesOf(graph: Graph): string[] | undefined {
  const names = Object.values(graph.nodes).flatMap((node) =>
    isGraph(node?.bound)
      ? (toolNamesOf(node.bound) ?? [])
      : (toolsOf(node?.bound) ?? []).flatMap((tool) => (isRecord(tool) ? String(tool.name) : [])),
  );
  return names.length > 0 ? names : undefined;
}

/** The context that `withConfig` has given it. */
export function boundContextOf(graph: Graph): unknown {
  return 'config' in graph && isRecord(graph.config) ? graph.config.context : undefined;
}

/** The fields of the state that LangGraph leaves out of checkpoints. */
export function untrackedFieldsOf({ channels }: Graph): string[] {
  return Object.entries(channels).flatMap(([name, channel]) =>
    channel.lc_graph_name === 'UntrackedValue' ? name : [],
  );
}

/** The nodes on a path through subgraphs, as far as it can be followed. A function may hide the graph that it runs. */
function nodesAlong(graph: unknown, [name, ...rest]: string[]): Record<string, unknown>[] {
  const node = isGraph(graph) && name !== undefined ? Reflect.get(graph.nodes, name) : undefined;
  return isRecord(node) ? [node, ...nodesAlong(node.bound, rest)] : [];
}

function toolsOf(body: unknown): unknown[] | undefined {
  return isRecord(body) && Array.isArray(body.tools) && 'handleToolErrors' in body ? body.tools : undefined;
}
