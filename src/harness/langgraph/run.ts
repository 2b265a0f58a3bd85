import { mergeConfigs, type RunnableConfig } from '@langchain/core/runnables';
import { isInvalidResume, type StateSnapshot } from '@langchain/langgraph';
import { type HarnessTurn, isRecord } from '../adapter.js';
import { Contexts } from './context.js';
import { graphHooks } from './hooks.js';
import { graphInput } from './input.js';
import { intercepted } from './intercept.js';
import { NodeWatch } from './nodes.js';
import { Notes } from './notes.js';
import { type Breakpoints, Pauses } from './pauses.js';
import { type GraphLog, LogSaver } from './saver.js';
import { boundContextOf, type Graph, untrackedFieldsOf } from './shape.js';
import type { GraphState } from './state.js';
import type { Run } from './types.js';
import { load } from './values.js';
import { warnOnce } from './warn.js';

/** `createAgent` keeps these out of its checkpoints. The first is noted, and the second does not outlive its node. */
const AGENT_FIELDS = ['structuredResponse', 'jumpTo'];

export interface GraphSetup extends Pick<Run, 'errors' | 'retry'> {
  graph: Graph;
  /** What to call: the graph, or an agent around it. */
  entry: Pick<Graph, 'invoke'>;
  config: RunnableConfig & Breakpoints & { context?: unknown };
  isRepeatable(path: string[]): boolean;
  /** Whether the node retries or falls back by itself when a model fails. */
  handlesFailures(path: string[]): boolean;
}

/** One turn of a graph: from its input or its last checkpoint, through its interrupts, to its final state. */
export class GraphRun {
  readonly #turn: HarnessTurn<GraphState>;
  readonly #setup: GraphSetup;
  readonly #saver: LogSaver;
  readonly #nodes: NodeWatch;
  readonly #notes: Notes;
  readonly #contexts: Contexts;
  readonly #pauses: Pauses;
  readonly #config: RunnableConfig;

  constructor(turn: HarnessTurn<GraphState>, setup: GraphSetup) {
    const { graph, config } = setup;
    const { interruptBefore = graph.interruptBefore, interruptAfter = graph.interruptAfter } = config;
    this.#turn = turn;
    this.#setup = setup;
    this.#nodes = new NodeWatch(turn, setup.isRepeatable);
    this.#saver = new LogSaver(logOf(turn), (task) => this.#nodes.ended(task));
    this.#notes = new Notes(turn);
    this.#contexts = new Contexts(this.#notes, config.context ?? boundContextOf(graph));
    this.#pauses = new Pauses(turn, this.#notes, { interruptBefore, interruptAfter });
    // This is how LangGraph hands a checkpointer to a graph that it does not own. It replaces the graph's own.
    const configurable = { thread_id: turn.sessionId, __pregel_checkpointer: this.#saver };
    this.#config = mergeConfigs(config, { configurable, callbacks: [this.#nodes] });
  }

  run(): Promise<unknown> {
    const { errors, retry, handlesFailures } = this.#setup;
    const notes = this.#notes;
    const forgetsResponse = untrackedFieldsOf(this.#setup.graph).includes('structuredResponse');
    const graph = graphHooks({
      signal: this.#turn.signal,
      nodes: this.#nodes,
      notes,
      contexts: this.#contexts,
      handlesFailures,
      forgetsResponse,
    });
    const onModelEnd: Run['onModelEnd'] = ({ refused }) => {
      if (refused !== (notes.now.refused ?? false)) notes.add({ refused });
    };
    return intercepted({ turn: this.#turn, errors, retry, graph, onModelEnd }, this.#config, (config) =>
      this.#runToEnd(config),
    );
  }

  async #runToEnd(config: RunnableConfig): Promise<unknown> {
    let input = await (this.#turn.state.latest ? this.#resumption() : this.#input());
    for (;;) {
      const ending = await this.#invoke(input, config);
      const snapshot = await this.#snapshot();
      if ('misfit' in ending) this.#pauses.misfit(snapshot, ending.misfit);
      else if (snapshot.next.length === 0 && !isInterrupted(ending.state)) return this.#withResponse(ending.state);
      input = await this.#pauses.resumption(snapshot, true);
      this.#turn.rewind();
    }
  }

  async #invoke(input: unknown, config: RunnableConfig): Promise<{ state: unknown } | { misfit: unknown }> {
    const context = this.#contexts.fresh();
    try {
      return { state: await this.#setup.entry.invoke(input, { ...config, context, durability: 'sync' }) };
    } catch (error) {
      if (isInvalidResume(error)) return { misfit: error };
      throw error;
    } finally {
      this.#nodes.rest();
    }
  }

  #snapshot(): Promise<StateSnapshot> {
    return this.#setup.graph.getState({ configurable: this.#config.configurable });
  }

  async #input(): Promise<unknown> {
    const { graph } = this.#setup;
    const { values, config } = await this.#snapshot();
    // A snapshot that is asked for by its id leaves out the writes of a step that did not finish.
    const saved = await graph.getState({ configurable: { ...this.#config.configurable, ...config.configurable } });
    const refused = this.#notes.ofLastTurn.refused === true;
    const earlier = { messages: messagesOf(saved.values), withPending: messagesOf(values), refused };
    return graphInput(graph, this.#turn.input, earlier);
  }

  async #resumption(): Promise<unknown> {
    const lost = untrackedFieldsOf(this.#setup.graph).filter((name) => !AGENT_FIELDS.includes(name));
    if (lost.length > 0)
      warnOnce(
        `A graph has gone on from a checkpoint, after a wait or a restart, without its untracked "${lost.join('", "')}". Keep in an ordinary field what later nodes need.`,
      );
    return this.#pauses.resumption(await this.#snapshot(), false);
  }

  async #withResponse(state: unknown): Promise<unknown> {
    const { structuredResponse } = this.#notes.now;
    if (!isRecord(state) || structuredResponse === undefined || state.structuredResponse !== undefined) return state;
    return { ...state, structuredResponse: await load(structuredResponse) };
  }
}

/** Once the turn has left, its nodes fail with the abort. That is no outcome of theirs, so it is not recorded. */
function logOf(turn: HarnessTurn<GraphState>): GraphLog {
  return {
    sessionId: turn.sessionId,
    get state() {
      return turn.state;
    },
    record(event) {
      if (!turn.signal.aborted) turn.record(event);
    },
  };
}

function isInterrupted(state: unknown): boolean {
  return isRecord(state) && Boolean(state.__interrupt__);
}

function messagesOf(state: unknown): unknown[] {
  return isRecord(state) && Array.isArray(state.messages) ? state.messages : [];
}
