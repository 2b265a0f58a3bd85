import type { RunnableConfig } from '@langchain/core/runnables';
import { AsyncLocalStorageProviderSingleton } from '@langchain/core/singletons';
import { interrupt } from '@langchain/langgraph';
import { isRecord } from '../adapter.js';
import type { Notes, Tally } from './notes.js';

const SCRATCHPAD = '__pregel_scratchpad';

type Scratchpad = { interruptCounter: number; subgraphCounter: number };

/**
 * LangGraph numbers a node's interrupts and subgraphs as it reaches them, and counts on the node reaching them
 * all again. A replay skips a finished tool, so the next would get that tool's answer, or its subgraph's state. This
 * records what one tool call has used, and takes its place in the count.
 */
export class CallTally {
  readonly #notes: Notes;
  readonly #node: string;
  readonly #key: string;
  readonly #config: RunnableConfig;
  readonly #scratchpad: Scratchpad;

  constructor(notes: Notes, node: string, key: string, config: RunnableConfig) {
    this.#notes = notes;
    this.#node = node;
    this.#key = key;
    this.#config = config;
    this.#scratchpad = config.configurable?.[SCRATCHPAD];
  }

  /** Runs the tool with a view of the node's counters that notes what it uses. */
  async count<Result>(config: RunnableConfig, run: (config: RunnableConfig) => Promise<Result>): Promise<Result> {
    if (!isRecord(this.#scratchpad)) return run(config);
    const tally: Tally = { interrupts: 0, subgraphs: [] };
    const configurable = { ...this.#config.configurable, [SCRATCHPAD]: this.#view(tally) };
    // A tool that is a class of its own finds its node's config in the async context.
    const ambient = { ...AsyncLocalStorageProviderSingleton.getRunnableConfig(), configurable };
    try {
      return await AsyncLocalStorageProviderSingleton.runWithConfig(ambient, () => run({ ...config, configurable }));
    } finally {
      if (tally.interrupts > 0) this.#save(tally);
    }
  }

  /** Stands in for a call that the log has answered. */
  skip(): void {
    const tally = this.#notes.now.tallies?.[this.#key];
    if (!tally) return;
    const scratchpad = this.#scratchpad;
    scratchpad.subgraphCounter = Math.max(scratchpad.subgraphCounter, ...tally.subgraphs.map((index) => index + 1));
    // Each was answered. Reading its answer again also tells LangGraph to keep it.
    for (let done = 0; done < tally.interrupts; done++) interrupt(null);
  }

  #view(tally: Tally): Scratchpad {
    const earlier = this.#notes.now.tallies?.[this.#key]?.subgraphs ?? [];
    // Calls that run at once may start in another order next time, so each keeps the subgraphs that it had.
    const nextSubgraph = (): number => earlier[tally.subgraphs.length] ?? this.#freeSubgraph();
    const scratchpad = this.#scratchpad;
    return new Proxy(scratchpad, {
      get: (_, name) => (name === 'subgraphCounter' ? nextSubgraph() : Reflect.get(scratchpad, name)),
      set: (_, name, value) => {
        if (name !== 'subgraphCounter') {
          if (name === 'interruptCounter') tally.interrupts += 1;
          return Reflect.set(scratchpad, name, value);
        }
        tally.subgraphs.push(value - 1);
        scratchpad.subgraphCounter = Math.max(scratchpad.subgraphCounter, value);
        this.#save(tally);
        return true;
      },
    });
  }

  #freeSubgraph(): number {
    const taken = Object.entries(this.#notes.now.tallies ?? {}).flatMap(([key, { subgraphs }]) =>
      key.startsWith(`${this.#node}/`) ? subgraphs : [],
    );
    return Math.max(this.#scratchpad.subgraphCounter, ...taken.map((index) => index + 1));
  }

  #save(tally: Tally): void {
    this.#notes.add({ tallies: { ...this.#notes.now.tallies, [this.#key]: tally } });
  }
}
