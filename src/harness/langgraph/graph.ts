import { BaseMessage } from '@langchain/core/messages';
import type { RunnableConfig } from '@langchain/core/runnables';
import { StructuredTool } from '@langchain/core/tools';
import {
  ADAPTER_OPTIONS,
  type AdapterOptions,
  checkKeys,
  type Definition,
  harness,
  isRecord,
  misconfigured,
  subjectOf,
} from '../adapter.js';
import { type Graph, GraphRun, type GraphSetup } from './run.js';
import { graphFold } from './state.js';

export type { Graph };

export interface LangGraphOptions extends AdapterOptions {
  /**
   * The nodes that may run again after a crash, or `true` for all: those that act on the world only through models and
   * tools. Tool nodes and subgraphs need no listing. Any other node that is cut off is in doubt.
   */
  repeatable?: readonly string[] | true;
  /** Tools that nodes call by themselves, and so cannot be found in a tool node, for `tools` to name. */
  otherTools?: readonly string[];
  /** Passed to each run, such as `recursionLimit` or `configurable`. */
  config?: RunnableConfig & { context?: unknown };
  /** Makes the output from the final state. By default it is the last message's text, or the state if it has none. */
  output?(state: Record<string, unknown>): unknown;
}

/** Runs a compiled graph in sessions. Each session is one thread, whose checkpoints are in its log. */
export function fromLangGraph(graph: Graph, options: LangGraphOptions): Definition {
  const subject = subjectOf('Graph', options);
  checkKeys(subject, options, [...ADAPTER_OPTIONS, 'repeatable', 'otherTools', 'config', 'output']);
  if (!isGraph(graph)) throw misconfigured(subject, 'expected a compiled graph. Call .compile() on it first.');
  const { repeatable = [], ...rest } = options;
  if (repeatable !== true && !Array.isArray(repeatable))
    throw misconfigured(subject, '"repeatable" must be a list of node names, or true.');
  const isRepeatable = (path: string[]): boolean =>
    repeatable === true || repeatable.includes(path.at(-1) ?? '') || onlyDelegates(graph, path);
  return graphHarness({ graph, entry: graph, isRepeatable }, { ...rest, kind: 'langgraph' });
}

export function graphHarness(
  setup: Omit<GraphSetup, 'config'>,
  {
    config = {},
    output = outputOf,
    otherTools = [],
    ...options
  }: Omit<LangGraphOptions, 'repeatable'> & { kind: string },
): Definition {
  return harness({
    toolNames: toolNamesOf(setup.graph)?.concat(otherTools),
    ...options,
    takesSignals: false,
    fold: graphFold,
    async run(turn) {
      const state = await new GraphRun(turn, { ...setup, config }).run();
      return isRecord(state) ? output(state) : state;
    },
  });
}

export function isGraph(value: unknown): value is Graph {
  return isRecord(value) && value.lg_is_pregel === true;
}

function outputOf(state: Record<string, unknown>): unknown {
  const last = Array.isArray(state.messages) ? state.messages.at(-1) : undefined;
  return state.structuredResponse ?? (BaseMessage.isInstance(last) ? last.text : state);
}

function bodiesOf(graph: Graph): Map<string, unknown> {
  return new Map(Object.entries(graph.nodes).map(([name, node]) => [name, node?.bound]));
}

function toolsOf(body: unknown): unknown[] | undefined {
  return isRecord(body) && Array.isArray(body.tools) && 'handleToolErrors' in body ? body.tools : undefined;
}

/** Whether the node is a subgraph, or a tool node whose every tool passes the gate. */
function onlyDelegates(graph: Graph, path: string[]): boolean {
  const body = path.reduce<unknown>((outer, name) => (isGraph(outer) ? bodiesOf(outer).get(name) : undefined), graph);
  return isGraph(body) || (toolsOf(body)?.every((tool) => tool instanceof StructuredTool) ?? false);
}

/** Undefined if the graph has no tool node, since its own nodes then call tools that cannot be seen from outside. */
function toolNamesOf(graph: Graph): string[] | undefined {
  const names = [...bodiesOf(graph).values()].flatMap((body) =>
    isGraph(body)
      ? (toolNamesOf(body) ?? [])
      : (toolsOf(body) ?? []).flatMap((tool) => (isRecord(tool) ? String(tool.name) : [])),
  );
  return names.length > 0 ? names : undefined;
}
