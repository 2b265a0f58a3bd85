import type { BaseMessage } from '@langchain/core/messages';
import type { Runnable, RunnableConfig } from '@langchain/core/runnables';
import type { AdapterOptions, ErrorClass, HarnessTurn } from '../adapter.js';

/** One turn's run of LangChain code. */
export interface Run {
  turn: HarnessTurn<unknown>;
  /** The adapter's options of these names. */
  errors?: readonly ErrorClass[];
  retry?: AdapterOptions['retry'];
  /** Changes a prompt on its way to the model. */
  beforeModel?(messages: BaseMessage[]): BaseMessage[];
  onModelEnd?(ending: { refused: boolean }): void;
  graph?: GraphHooks;
}

/** How a graph's run follows its nodes. */
export interface GraphHooks {
  /** Runs a node, whose `steps` are its body and then what writes its result. */
  node(
    node: string,
    steps: Runnable[],
    config: RunnableConfig,
    run: (config: RunnableConfig) => Promise<unknown>,
  ): Promise<unknown>;
  /** Is told of each gated call that a node makes. */
  during<Result>(node: string, call: () => Promise<Result>): Promise<Result>;
  /** Whether the node retries or falls back by itself when a model fails. */
  handlesFailures(node: string): boolean;
  attemptsOf(node: string, key: string, config: RunnableConfig): ToolAttempts;
}

/** What a graph does around one tool call: `run` each time that the tool runs, or `skip` if the log answers instead. */
export interface ToolAttempts {
  run<Result>(config: RunnableConfig, call: (config: RunnableConfig) => Promise<Result>): Promise<Result>;
  skip(): void;
}
