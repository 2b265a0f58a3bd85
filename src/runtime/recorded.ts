import { parseEvent, readPages } from '../kernel/folds.js';
import { canonical, type Json } from '../kernel/json.js';
import type { SessionRow, Store } from '../kernel/store.js';
import type { Catalog } from '../store/catalog.js';
import { forkEffectsOf } from '../tool/fork-effects.js';

type Recording = { result?: Json };

/** Finds what calls returned in the session that a fork came from, and in that session's children. */
export class Recordings {
  readonly #store: Store;
  readonly #catalog: Catalog;
  /** Read once for each stay of a fork on this worker. */
  readonly #read = new WeakMap<SessionRow, Promise<Map<string, Recording[]>>>();

  constructor(store: Store, catalog: Catalog) {
    this.#store = store;
    this.#catalog = catalog;
  }

  /** A call that the parent made several times gets those results in order, and then the last again. */
  async find(session: SessionRow, tool: string, args: Json): Promise<Recording | undefined> {
    const reading = this.#read.get(session) ?? this.#readParent(session);
    this.#read.set(session, reading);
    const results = (await reading).get(canonical([tool, args])) ?? [];
    return results.length > 1 ? results.shift() : results[0];
  }

  async #readParent(session: SessionRow): Promise<Map<string, Recording[]>> {
    const { source = '', at = 0 } = forkEffectsOf(session);
    const parent = await this.#catalog.byUid(source);
    const children = parent ? (await this.#catalog.tree(parent.root)).filter(({ depth }) => depth > parent.depth) : [];
    const before = new Map<string, Recording[]>();
    const after = new Map<string, Recording[]>();
    for (const each of parent ? [parent, ...children] : []) {
      for await (const { seq, call, result } of this.#calls(each)) {
        if (each === parent && seq <= at) before.set(call, [{ result }]);
        else after.set(call, [...(after.get(call) ?? []), { result }]);
      }
    }
    // What the parent got after the fork's point is what the fork would have got.
    return new Map([...before, ...after]);
  }

  async *#calls(session: SessionRow): AsyncGenerator<{ seq: number; call: string; result?: Json }> {
    const started = new Map<unknown, string>();
    for await (const rows of readPages(this.#store, session, 0)) {
      for (const row of rows.filter(({ type }) => /^(tool|step)\./.test(type))) {
        const { key, tool, args, error } = parseEvent(row).data;
        const call = started.get(key);
        if (row.type.endsWith('.started')) started.set(key, canonical([tool, args]));
        else if (row.type.endsWith('.completed') && started.delete(key) && call && !error)
          yield { seq: row.seq, call, result: JSON.parse(row.data).result };
      }
    }
  }
}
