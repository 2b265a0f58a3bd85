import { isRecord, type Json, PerdureError } from '../adapter.js';
import type { ContextWrites, Notes } from './notes.js';
import { dump, isStorable, load } from './values.js';
import { warnOnce } from './warn.js';

type Context = Record<string, unknown>;
/** A field as a run began: its value, and that value's JSON if it has any. */
type Start = { value: unknown; text?: string };
type Watched = { graph: string; start: Map<string, Start> };

/**
 * Carries what nodes and tools write to the run's context over a wait or a crash. LangGraph keeps no context, and
 * makes a new one from its schema for each run.
 */
export class Contexts {
  readonly #notes: Notes;
  readonly #given: unknown;
  readonly #watched = new WeakMap<Context, Promise<Watched>>();

  constructor(notes: Notes, given: unknown) {
    this.#notes = notes;
    this.#given = given;
  }

  /** A context for one run. Every session is given the same one, and must not see what another has written to it. */
  fresh(): unknown {
    if (!isRecord(this.#given)) return this.#given;
    const prototype = Object.getPrototypeOf(this.#given);
    // A copy of a class's instance would lack its private fields.
    return prototype === Object.prototype ? { ...this.#given } : this.#given;
  }

  /** Puts back what was written earlier in the turn, if `node` is the first to get this object. */
  async restore(context: unknown, node: string): Promise<void> {
    if (!isRecord(context) || context === this.#given) return;
    const watched = this.#watched.get(context) ?? this.#watch(context, node.split('|').slice(0, -1).join('|'));
    this.#watched.set(context, watched);
    await watched;
  }

  /** Records what has been written. The log keeps its order, so this comes before the result of the code that wrote. */
  async save(context: unknown): Promise<void> {
    const watched = isRecord(context) && (await this.#watched.get(context));
    if (!watched) return;
    const { graph, start } = watched;
    const deleted = [...start.keys()].filter((name) => !Object.hasOwn(context, name));
    const writes: ContextWrites = { set: {}, deleted, lost: [] };
    for (const [name, value] of Object.entries(context)) {
      const before = start.get(name);
      const replaced = !before || !Object.is(before.value, value);
      if (!replaced && before.text === undefined) continue;
      const json = isStorable(value) ? await dump(value) : undefined;
      if (json !== undefined && JSON.stringify(json) === before?.text) continue;
      // It may hold what other sessions have written, which must stay out of this one's log.
      if (!replaced && this.#isShared(name, value)) warnOfSharing(name);
      else if (json === undefined) writes.lost.push(name);
      else writes.set[name] = json;
    }
    const { contexts = {} } = this.#notes.now;
    const count = Object.keys(writes.set).length + deleted.length + writes.lost.length;
    if (count > 0 || graph in contexts) this.#notes.add({ contexts: { ...contexts, [graph]: writes } });
  }

  async #watch(context: Context, graph: string): Promise<Watched> {
    const start = new Map<string, Start>();
    for (const [name, value] of Object.entries(context)) {
      const text = isStorable(value) ? JSON.stringify(await dump(value)) : undefined;
      start.set(name, { value, text });
    }
    const { set = {}, deleted = [], lost = [] } = this.#notes.now.contexts?.[graph] ?? {};
    if (lost.length > 0)
      throw new PerdureError(
        'not_serializable',
        `The context's "${lost[0]}" was set before a wait or a restart, to a value that cannot be stored. Write only plain data to the context, and give other values in "config.context".`,
      );
    for (const name of deleted) delete context[name];
    for (const [name, json] of Object.entries<Json>(set)) context[name] = await load(json);
    return { graph, start };
  }

  #isShared(name: string, value: unknown): boolean {
    return isRecord(this.#given) && this.#given[name] === value;
  }
}

function warnOfSharing(name: string): void {
  warnOnce(
    `The context's "${name}" was changed in place. Every session shares that object, and a restart loses the change. To keep a value for one turn, assign it to a field of the context.`,
  );
}
