import { BaseMessage } from '@langchain/core/messages';
import type { RunnableConfig } from '@langchain/core/runnables';
import {
  ADAPTER_OPTIONS,
  type AdapterOptions,
  checkKeys,
  checkRepeatable,
  type Definition,
  harness,
  isRecord,
  type Json,
  LANGGRAPH,
  misconfigured,
  subjectOf,
  warnIfOld,
} from '../adapter.js';
import { checkErrors } from './errors.js';
import { graphInputProblem } from './input.js';
import { GraphRun, type GraphSetup } from './run.js';
import { type Graph, hasRetryPolicy, isGraph, onlyDelegates, toolNamesOf } from './shape.js';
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
  /** Your own error classes that a retry rule or a `catch` tests for, so that a replay in a new process can rebuild them. */
  errors?: readonly (abstract new (
    ...args: never[]
  ) => Error)[];
  /** Makes the output from the final state. By default it is the last message's text, or the state if it has none. */
  output?(state: Record<string, unknown>): unknown;
}

/** Runs a compiled graph in sessions. Each session is one thread, whose checkpoints are in its log. */
export function fromLangGraph(graph: Graph, options: LangGraphOptions): Definition {
  const subject = subjectOf('Graph', options);
  checkSetup(subject, options, ['repeatable']);
  if (!isGraph(graph)) throw misconfigured(subject, 'expected a compiled graph. Call .compile() on it first.');
  const { repeatable = [], ...rest } = options;
  checkRepeatable(subject, repeatable);
  const isRepeatable = (path: string[]): boolean =>
    repeatable === true || repeatable.includes(path.at(-1) ?? '') || onlyDelegates(graph, path);
  const handlesFailures = (path: string[]): boolean => hasRetryPolicy(graph, path);
  const inputProblem = (input: Json): string | undefined => graphInputProblem(graph, input);
  return graphHarness(
    { graph, entry: graph, isRepeatable, handlesFailures },
    { ...rest, kind: 'langgraph', inputProblem },
  );
}

/** What graphs and LangChain agents both need of their packages and options. `own` are the caller's other options. */
export function checkSetup(subject: string, options: LangGraphOptions, own: readonly string[] = []): void {
  warnIfOld(subject, LANGGRAPH);
  checkKeys(subject, options, [...ADAPTER_OPTIONS, ...own, 'otherTools', 'config', 'errors', 'output']);
  const { errors, otherTools = [] } = options;
  checkErrors(subject, errors);
  if (![otherTools].flat().every((name) => typeof name === 'string'))
    throw misconfigured(subject, `"otherTools" must be a list of the tools' names, as in ['search'].`);
}

export function graphHarness(
  setup: Omit<GraphSetup, 'config' | 'errors' | 'retry'>,
  {
    config = {},
    output = outputOf,
    otherTools = [],
    errors,
    ...options
  }: Omit<LangGraphOptions, 'repeatable'> & { kind: string; inputProblem(input: Json): string | undefined },
): Definition {
  return harness({
    toolNames: toolNamesOf(setup.graph)?.concat(otherTools),
    ...options,
    takesSignals: false,
    fold: graphFold,
    async run(turn) {
      const state = await new GraphRun(turn, { ...setup, config, errors, retry: options.retry }).run();
      return isRecord(state) ? output(state) : state;
    },
  });
}

function outputOf(state: Record<string, unknown>): unknown {
  const last = Array.isArray(state.messages) ? state.messages.at(-1) : undefined;
  return state.structuredResponse ?? (BaseMessage.isInstance(last) ? last.text : state);
}
