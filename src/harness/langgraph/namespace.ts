// A running node is known by its namespace, as in `team:TASK|writer:TASK`. The keys of its calls start with that.
import type { RunnableConfig } from '@langchain/core/runnables';

export function nodeOf(config: Pick<RunnableConfig, 'metadata'> | undefined): string | undefined {
  const node = config?.metadata?.langgraph_checkpoint_ns;
  return typeof node === 'string' ? node : undefined;
}

/** Whether a run with these tags is a node itself, and not something inside one. */
export function isNodeRun(tags: unknown): boolean {
  return Array.isArray(tags) && tags.some((tag) => /^graph:step:/.test(tag));
}

/** The names of the node and of those around it. A bare number only counts the subgraphs of one node. */
export function pathOf(node: string): string[] {
  return withoutTasks(node)
    .split('|')
    .filter((name) => !/^\d+$/.test(name));
}

/** The ids of the node's task and of those around it. */
export function tasksOf(node: string): string[] {
  return node.match(/(?<=:)[^|]*/g) ?? [];
}

/** Whether a namespace or a key belongs to the node, or to a subgraph that the node runs. */
export function isWithin(inner: string, node: string): boolean {
  // A subgraph with `checkpointer: true` outlives the task that runs it, so its namespace names none.
  return inner.startsWith(node) || inner.startsWith(`${withoutTasks(node)}|`);
}

function withoutTasks(node: string): string {
  return node.replace(/:[^|]*/g, '');
}
