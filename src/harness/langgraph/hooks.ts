import { type RunnableConfig, raceWithSignal } from '@langchain/core/runnables';
import { isRecord } from '../adapter.js';
import type { Contexts } from './context.js';
import { pathOf } from './namespace.js';
import type { NodeWatch } from './nodes.js';
import type { Notes } from './notes.js';
import { CallTally } from './tally.js';
import type { GraphHooks } from './types.js';
import { dump } from './values.js';

interface Parts {
  /** The turn's. */
  signal: AbortSignal;
  nodes: NodeWatch;
  notes: Notes;
  contexts: Contexts;
  handlesFailures(path: string[]): boolean;
  forgetsResponse: boolean;
}

/** What happens around each node and tool call of a graph, so that the next run can go on where this one stops. */
export function graphHooks({ signal, nodes, notes, contexts, handlesFailures, forgetsResponse }: Parts): GraphHooks {
  async function savingContext<Result>(config: RunnableConfig, run: () => Promise<Result>): Promise<Result> {
    try {
      return await run();
    } finally {
      await contexts.save(contextOf(config));
    }
  }

  /** `createAgent` leaves its structured response out of checkpoints, and more nodes may follow the one that gave it. */
  async function notingResponse(node: string, update: unknown): Promise<unknown> {
    const response = isRecord(update) && pathOf(node).length === 1 ? update.structuredResponse : undefined;
    if (response !== undefined && forgetsResponse) notes.add({ structuredResponse: await dump(response) });
    return update;
  }

  return {
    async node(node, steps, given, run) {
      // The graph as a whole is not given the turn's signal. A step that is answered from LangGraph's cache leaves a
      // listener on that signal, whose unhandled rejection would end the process when the turn ends.
      signal.throwIfAborted();
      const config = { ...given, signal: given.signal ? AbortSignal.any([given.signal, signal]) : signal };
      await contexts.restore(contextOf(config), node);
      const done = await raceWithSignal(nodes.settle(node), signal);
      if (!done) return notingResponse(node, await savingContext(config, () => run(config)));
      // A person's result takes the place of the node's body, and is written as the body's would be.
      let value: unknown = isFunctional(config) || isRecord(done.result) ? done.result : {};
      for (const writer of steps.slice(1)) value = await writer.invoke(value, config);
      return value;
    },
    during: (node, call) => nodes.during(node, call),
    handlesFailures: (node) => handlesFailures(pathOf(node)),
    attemptsOf(node, key, config) {
      const tally = new CallTally(notes, node, key, config);
      return {
        run: (sent, call) => savingContext(sent, () => tally.count(sent, call)),
        skip: () => tally.skip(),
      };
    },
  };
}

function contextOf(config: RunnableConfig): unknown {
  return 'context' in config ? config.context : undefined;
}

/** A task or an entrypoint may return anything, where a node returns an update of the state. */
function isFunctional({ metadata = {} }: RunnableConfig): boolean {
  const { langgraph_path: path, langgraph_triggers: triggers } = metadata;
  return (Array.isArray(path) && path.at(-1) === true) || (Array.isArray(triggers) && triggers.includes('__start__'));
}
