import { BaseCallbackHandler } from '@langchain/core/callbacks/base';
import { Command, ParentCommand } from '@langchain/langgraph';
import { GraphNode, type HarnessTurn, isRecord, PerdureError } from '../adapter.js';
import type { GraphState } from './state.js';

/**
 * Watches a graph's nodes, each known by its namespace, as in `team:TASK|writer:TASK`. It puts a node that was cut off
 * in doubt, and lets the session park only while no node is running its own code.
 */
export class NodeWatch extends BaseCallbackHandler {
  name = 'perdure_nodes';
  override raiseError = true;
  override awaitHandlers = true;
  readonly #turn: HarnessTurn<GraphState>;
  readonly #isRepeatable: (path: string[]) => boolean;
  /** By LangChain's run id. */
  readonly #running = new Map<string, string>();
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

  override async handleChainStart(...[, , runId, , tags, metadata]: unknown[]): Promise<void> {
    const node = isRecord(metadata) ? metadata.langgraph_checkpoint_ns : undefined;
    if (typeof node !== 'string' || !Array.isArray(tags) || !tags.some((tag) => /^graph:step:/.test(tag))) return;
    const path = node.split('|').flatMap((part) => (part.includes(':') ? part.slice(0, part.lastIndexOf(':')) : []));
    if (path.at(-1) !== '__start__' && !this.#isRepeatable(path)) await this.#admit(node, path.join('/'));
    this.#running.set(String(runId), node);
    this.#holdIfBusy();
  }

  override handleChainEnd(_outputs: unknown, runId: string): void {
    if (this.#running.delete(runId)) this.#holdIfBusy();
  }

  override handleChainError(_error: unknown, runId: string): void {
    this.handleChainEnd(undefined, runId);
  }

  /** Runs a gated call of `node`. If that waited, the node's own code is about to go on, so the log says so first. */
  async during<Result>(node: string, call: () => Promise<Result>): Promise<Result> {
    try {
      return await this.#atGate(node, call);
    } finally {
      const resumed = Object.entries(this.#turn.state.nodes).filter(
        ([name, { waited }]) =>
          waited && node.startsWith(name) && !this.#atGates.some((other) => other.startsWith(name)),
      );
      for (const [name] of resumed) await this.#mark(name);
    }
  }

  async #admit(node: string, name: string): Promise<void> {
    const earlier = this.#turn.state.nodes[node];
    const cut = earlier && !earlier.waited && !this.#seen.has(node);
    this.#seen.add(node);
    if (cut) await this.#settleDoubt(node, name, earlier.starts);
    await this.#mark(node);
  }

  async #settleDoubt(node: string, name: string, starts: number): Promise<void> {
    const message = `The node "${name}" was cut off and may have acted. If it is safe to run twice, list it in "repeatable".`;
    const { decision, result, by } = await this.#atGate(node, () =>
      this.#turn.ask(`doubt${starts}:${node}`, { kind: 'in_doubt', tool: name, args: null, message }),
    );
    if (decision === 'retry') return;
    // Thrown from inside a node, a command that is addressed to it stands for what the node returned.
    if (decision === 'done')
      throw new ParentCommand(new Command({ graph: node, update: isRecord(result) ? result : {} }));
    throw new PerdureError(
      'step_failed',
      `The node "${name}" was cut off, and ${by ?? 'a person'} marked it as failed.`,
    );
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
    const running = [...this.#running.values()];
    const busy = running.some(
      (node) =>
        !this.#atGates.some((other) => other.startsWith(node)) &&
        !running.some((other) => other.startsWith(`${node}|`)),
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
