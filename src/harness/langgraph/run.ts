import { AIMessage, HumanMessage, ToolMessage } from '@langchain/core/messages';
import type { RunnableConfig } from '@langchain/core/runnables';
import { Command, type StateSnapshot } from '@langchain/langgraph';
import { type Answer, type HarnessTurn, isRecord, type Question, toJson } from '../adapter.js';
import { intercepted } from './intercept.js';
import { NodeWatch } from './nodes.js';
import { LogSaver } from './saver.js';
import type { GraphState } from './state.js';

/** A compiled graph. Typed loosely, so that one of any state fits. */
export interface Graph {
  readonly nodes: object;
  readonly channels: object;
  readonly interruptBefore?: unknown;
  readonly interruptAfter?: unknown;
  invoke(input: unknown, config: object): Promise<unknown>;
  getState(config: RunnableConfig): Promise<StateSnapshot>;
}

export interface GraphSetup {
  graph: Graph;
  /** What to call: the graph, or an agent around it. */
  entry: Pick<Graph, 'invoke'>;
  config: RunnableConfig;
  isRepeatable(path: string[]): boolean;
}

/** One turn of a graph: from its input or its last checkpoint, through its interrupts, to its final state. */
export class GraphRun {
  readonly #turn: HarnessTurn<GraphState>;
  readonly #setup: GraphSetup;
  readonly #saver: LogSaver;
  readonly #nodes: NodeWatch;
  readonly #config: RunnableConfig;
  readonly #answers = new Map<string, Promise<Answer>>();

  constructor(turn: HarnessTurn<GraphState>, setup: GraphSetup) {
    this.#turn = turn;
    this.#setup = setup;
    this.#saver = new LogSaver(turn);
    this.#nodes = new NodeWatch(turn, setup.isRepeatable);
    // This is how LangGraph hands a checkpointer to a graph that it does not own. It replaces the graph's own.
    const configurable = {
      ...setup.config.configurable,
      thread_id: turn.sessionId,
      __pregel_checkpointer: this.#saver,
    };
    this.#config = { ...setup.config, configurable };
  }

  async run(): Promise<unknown> {
    let input = this.#turn.state.latest ? await this.#resumption(await this.#snapshot(), false) : await this.#input();
    for (;;) {
      const state = await this.#invoke(input);
      const snapshot = await this.#snapshot();
      if (snapshot.next.length === 0 && !(isRecord(state) && state.__interrupt__)) return state;
      input = await this.#resumption(snapshot, true);
      this.#turn.rewind();
    }
  }

  #invoke(input: unknown): Promise<unknown> {
    const turn = this.#turn;
    const own = Array.isArray(this.#config.callbacks) ? this.#config.callbacks : [];
    return intercepted({ turn, during: (node, call) => this.#nodes.during(node, call) }, (guard) =>
      this.#setup.entry.invoke(input, {
        ...this.#config,
        callbacks: [...own, guard, this.#nodes],
        durability: 'sync',
        signal: turn.signal,
      }),
    );
  }

  #snapshot(): Promise<StateSnapshot> {
    return this.#setup.graph.getState({ configurable: this.#config.configurable });
  }

  async #input(): Promise<unknown> {
    const { input } = this.#turn;
    if (typeof input !== 'string' || !('messages' in this.#setup.graph.channels)) return structuredClone(input);
    const earlier = (await this.#saver.get(this.#config))?.channel_values.messages;
    return { messages: [...closeOpenCalls(Array.isArray(earlier) ? earlier : []), new HumanMessage(input)] };
  }

  /** Asks about whatever the graph has stopped for, and gives the input that lets it go on. */
  async #resumption({ tasks, next }: StateSnapshot, stopped: boolean): Promise<Command | null> {
    const interrupts = tasks.flatMap((task) => task.interrupts.map((interrupt) => ({ ...interrupt, node: task.name })));
    const replies = interrupts.map(async ({ id, value, node }) => {
      const message = typeof value === 'string' ? value : `The node "${node}" needs an answer.`;
      const answer = await this.#ask(`interrupt:${id}`, { kind: 'question', args: toJson(value) ?? null, message });
      return [id, answer.value ?? null];
    });
    if (replies.length > 0) return new Command({ resume: Object.fromEntries(await Promise.all(replies)) });

    const { latest, asked } = this.#turn.state;
    const key = `breakpoint:${latest}`;
    const atBreakpoint = stopped || (asked === undefined ? this.#mayBreakBefore(next) : asked === key);
    if (next.length === 0 || !atBreakpoint) return null;
    const tool = next.join(', ');
    const question: Question = { kind: 'approval', tool, args: null, message: `The graph paused before "${tool}".` };
    if ((await this.#ask(key, question)).decision === 'approve') return null;
    return this.#turn.end({ status: 'cancelled', stopReason: 'interrupted' });
  }

  /** Resuming passes a breakpoint, so after a crash it must be asked about first. */
  #mayBreakBefore(next: readonly string[]): boolean {
    const [before, after] = [this.#setup.graph.interruptBefore, this.#setup.graph.interruptAfter].map((nodes) =>
      [nodes ?? []].flat(),
    );
    return Boolean(after?.length || before?.some((node) => node === '*' || next.includes(String(node))));
  }

  #ask(key: string, question: Question): Promise<Answer> {
    const answer = this.#answers.get(key) ?? this.#turn.ask(key, question);
    this.#answers.set(key, answer);
    return answer;
  }
}

/** A turn that was cancelled may have left calls unanswered, and providers refuse a conversation that has any. */
function closeOpenCalls(messages: unknown[]): ToolMessage[] {
  const position = messages.findLastIndex((message) => !ToolMessage.isInstance(message));
  const last = messages[position];
  if (!AIMessage.isInstance(last)) return [];
  const answered = messages
    .slice(position)
    .flatMap((message) => (ToolMessage.isInstance(message) ? message.tool_call_id : []));
  const content = 'The turn ended before this call had a result. It may or may not have run.';
  return (last.tool_calls ?? []).flatMap(({ id, name }) =>
    id && !answered.includes(id) ? new ToolMessage({ status: 'error', name, tool_call_id: id, content }) : [],
  );
}
