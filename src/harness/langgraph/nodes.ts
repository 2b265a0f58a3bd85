import { BaseCallbackHandler } from '@langchain/core/callbacks/base';
import { isGraphBubbleUp } from '@langchain/langgraph';
import { GraphNode, type HarnessTurn, isRecord, PerdureError } from '../adapter.js';
import { isNodeRun, isWithin, pathOf, tasksOf } from './namespace.js';
import type { GraphState } from './state.js';

/**
 * Watches a graph's nodes, each known by its namespace. It puts a node that was cut off in doubt, and lets the session
 * park only while no node is running its own code.
 */
export class NodeWatch extends BaseCallbackHandler {
  name = 'perdure_nodes';
  override raiseError = true;
  override awaitHandlers = true;
  readonly #turn: HarnessTurn<GraphState>;
  readonly #isRepeatable: (path: string[]) => boolean;
  /** By LangChain's run id. */
  readonly #running = new Map<string, string>();
  /** Nodes that have thrown, and whose failure is not in the log, since a retry policy may be about to run them again. */
  readonly #failing = new Set<string>();
  /** The tasks whose end is in the log. A node that has timed out reports its error only after that. */
  readonly #ended = new Set<string>();
  readonly #seen = new Set<string>();
  /** The node of each gated call or request under way. */
  readonly #atGates: string[] = [];
  #release: (() => void) | undefined;

  constructor(turn: HarnessTurn<GraphState>, isRepeatable: (path: string[]) => boolean) {
    super();
    this.#turn = turn;
    this.#isRepeatable = isRepeatable;
  }

  override copy(): this {
    return this;
  }

  /** Asks about a node that was cut off, before it starts. Gives its result if a person says that it is done. */
  async settle(node: string): Promise<{ result: unknown } | undefined> {
    const starts = this.#cutAfter(node);
    this.#seen.add(node);
    if (starts === undefined) return undefined;
    const name = pathOf(node).join('/');
    const message = `The node "${name}" was cut off and may have acted. If it is safe to run twice, list it in "repeatable".`;
    const { decision, result, by } = await this.during(node, () =>
      this.#turn.ask(`doubt${starts}:${node}`, { kind: 'in_doubt', tool: name, args: null, message }),
    );
    if (decision === 'retry') return undefined;
    if (decision === 'done') return { result };
    throw new PerdureError(
      'step_failed',
      `The node "${name}" was cut off, and ${by ?? 'a person'} marked it as failed.`,
    );
  }

  override async handleChainStart(...[, , runId, , tags, metadata]: unknown[]): Promise<void> {
    const node = isRecord(metadata) ? metadata.langgraph_checkpoint_ns : undefined;
    if (typeof node !== 'string' || !isNodeRun(tags)) return;
    if (!this.#mayRepeat(node)) {
      // A node that is no sequence of steps has not been through `settle`, and cannot be given a result.
      if (await this.settle(node))
        throw new PerdureError('step_failed', `The node "${pathOf(node).join('/')}" cannot be marked as done.`);
      await this.#mark(node);
    }
    this.#running.set(String(runId), node);
    this.#failing.delete(node);
    for (const task of tasksOf(node)) this.#ended.delete(task);
    this.#holdIfBusy();
  }

  override handleChainEnd(_outputs: unknown, runId: string): void {
    if (this.#running.delete(runId)) this.#holdIfBusy();
  }

  override handleChainError(error: Error, runId: string): void {
    const node = this.#running.get(runId);
    const mayRetry =
      node !== undefined && !isGraphBubbleUp(error) && !tasksOf(node).some((task) => this.#ended.has(task));
    if (mayRetry) this.#failing.add(node);
    this.handleChainEnd(undefined, runId);
  }

  /** The log has the end of a task. Nothing inside it runs any longer. */
  ended(task: string): void {
    this.#ended.add(task);
    for (const node of this.#failing) if (tasksOf(node).includes(task)) this.#failing.delete(node);
    this.#holdIfBusy();
  }

  /** The graph's run is over. */
  rest(): void {
    this.#failing.clear();
    this.#holdIfBusy();
  }

  /** Runs a gated call of `node`. If that waited, the node's own code is about to go on, so the log says so first. */
  async during<Result>(node: string, call: () => Promise<Result>): Promise<Result> {
    try {
      return await this.#atGate(node, call);
    } finally {
      const resumed = Object.entries(this.#turn.state.nodes).filter(
        ([name, { waited }]) => waited && isWithin(node, name) && !this.#atGates.some((other) => isWithin(other, name)),
      );
      for (const [name] of resumed) await this.#mark(name);
    }
  }

  /** How often the node has started, if it was cut off the last time. */
  #cutAfter(node: string): number | undefined {
    const earlier = this.#turn.state.nodes[node];
    const cut = earlier && !earlier.waited && !this.#seen.has(node) && !this.#mayRepeat(node);
    return cut ? earlier.starts : undefined;
  }

  #mayRepeat(node: string): boolean {
    const path = pathOf(node);
    return path.at(-1) === '__start__' || this.#isRepeatable(path);
  }

  #mark(node: string): Promise<void> {
    this.#turn.record(GraphNode({ node }));
    return this.#turn.flush();
  }

  async #atGate<Result>(node: string, call: () => Promise<Result>): Promise<Result> {
    this.#atGates.push(node);
    try {
      const pending = call();
      this.#holdIfBusy();
      return await pending;
    } finally {
      this.#atGates.splice(this.#atGates.indexOf(node), 1);
      this.#holdIfBusy();
    }
  }

  /** A node that runs a subgraph is only as busy as that subgraph's nodes. */
  #holdIfBusy(): void {
    const running = [...this.#running.values(), ...this.#failing];
    const busy = running.some(
      (node) =>
        !this.#atGates.some((other) => isWithin(other, node)) &&
        !running.some((other) => other !== node && isWithin(other, node)),
    );
    if (busy && !this.#release) {
      void this.#turn.work(
        () =>
          new Promise<void>((resolve) => {
            this.#release = resolve;
          }),
      );
    } else if (!busy) {
      this.#release?.();
      this.#release = undefined;
    }
  }
}
