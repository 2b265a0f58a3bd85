import type { HarnessTurn } from '../adapter.js';
import { PythonNode } from '../adapter.js';
import type { Result } from './protocol.js';
import type { PythonState } from './state.js';

/**
 * The running nodes of a graph, in one Python process. Each is known by its path, as in `team:TASK|writer:TASK`. A
 * node's own code passes no gate, so a node that was cut is in doubt, and the session must not park under one.
 */
export class Nodes {
  readonly #turn: HarnessTurn<PythonState>;
  /** Whether each is watched for doubt. */
  readonly #running = new Map<string, boolean>();
  readonly #atGates: string[] = [];

  constructor(turn: HarnessTurn<PythonState>) {
    this.#turn = turn;
  }

  /** A node that runs a subgraph is only as busy as that subgraph's nodes. */
  get busy(): boolean {
    const running = [...this.#running.keys()];
    return running.some(
      (node) =>
        !this.#atGates.some((other) => other.startsWith(node)) &&
        !running.some((other) => other.startsWith(`${node}|`)),
    );
  }

  /** The key of the doubt to settle before `node` may start, if there is one. */
  doubt(node: string): string | undefined {
    const earlier = this.#turn.state.nodes[node];
    return earlier && !earlier.waited && !earlier.ended ? `doubt${earlier.starts}:${node}` : undefined;
  }

  /** Without a result or an error, the node is to run. */
  async ask(key: string, name: string): Promise<Result> {
    const message = `The node "${name}" was cut off and may have acted. If it may run twice, list it in "repeatable".`;
    const { decision, result, by } = await this.#turn.ask(key, { kind: 'in_doubt', tool: name, args: null, message });
    if (decision === 'retry') return {};
    if (decision === 'done') return { result: { update: result ?? null } };
    return {
      error: {
        code: 'marked_failed',
        message: `The node "${name}" was cut off, and ${by ?? 'a person'} marked it as failed.`,
      },
    };
  }

  async enter(node: string, watched: boolean): Promise<void> {
    this.#running.set(node, watched);
    if (watched) await this.#mark(node);
  }

  /** A node that returns needs no word here: the checkpoint has it. One that raised or interrupted may run again. */
  leave(node: string, raised: boolean): void {
    if (raised && this.#running.get(node)) this.#turn.record(PythonNode({ node, ended: true }));
    this.#running.delete(node);
  }

  /** Notes a call from inside `node`. The function that it returns is awaited before the node gets the result. */
  atGate(node: string, call: string): () => Promise<void> {
    const around = [...this.#running].flatMap(([each, watched]) => (watched && node.startsWith(each) ? each : []));
    for (const each of around) this.#turn.record(PythonNode({ node: each, call }));
    this.#atGates.push(node);
    return async () => {
      this.#atGates.splice(this.#atGates.indexOf(node), 1);
      for (const each of around) if (this.#turn.state.nodes[each]?.waited) await this.#mark(each);
    };
  }

  #mark(node: string): Promise<void> {
    this.#turn.record(PythonNode({ node }));
    return this.#turn.flush();
  }
}
