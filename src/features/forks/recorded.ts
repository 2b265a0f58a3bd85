import { isEvent, isOneOf } from '../../conversation/known-event.js';
import { ChildCompleted, ChildStarted, type Event, TurnStarted } from '../../kernel/events.js';
import { canonical, type Json, toJson } from '../../kernel/json.js';
import { readEvents } from '../../kernel/pages.js';
import type { SessionRow, Store } from '../../kernel/store.js';
import { ModelCompleted } from '../../model/events.js';
import type { Catalog } from '../../store/catalog.js';
import { forkEffectsOf } from '../../tool/fork-effects.js';

type Recording = { result?: Json };
/** A call that succeeded, named by its tool and arguments, or a child. `seq` is where it ended. */
type Finished = FinishedCall | { seq: number; child: string };
type FinishedCall = Recording & { seq: number; call: string; reused: boolean };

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
    const reading = this.#read.get(session) ?? this.#unused(session);
    this.#read.set(session, reading);
    // The gate asks again after an outage, and must not be given the same failure.
    reading.catch(() => this.#read.delete(session));
    return next((await reading).get(canonical([tool, args])));
  }

  /** The parent's results, less those that the fork used in its earlier stays. */
  async #unused(session: SessionRow): Promise<Map<string, Recording[]>> {
    const { source = '', at = 0 } = forkEffectsOf(session);
    const before = new Map<string, Recording[]>();
    const after = new Map<string, Recording[]>();
    for await (const { seq, call, result } of this.#calls(session.tenant, source, new Set())) {
      if (seq <= at) before.set(call, [{ result }]);
      else after.set(call, [...(after.get(call) ?? []), { result }]);
    }
    // What the parent got after the fork's point is what the fork would have got.
    const results = new Map([...before, ...after]);
    const inherited = session.lineage.at(-1)?.seq ?? 0;
    for (const own of await this.#finished(session))
      if ('call' in own && own.reused && own.seq > inherited) next(results.get(own.call));
    return results;
  }

  /** A session's calls, with those of each child placed where that child ended. */
  async *#calls(tenant: string, uid: string, seen: Set<string>): AsyncGenerator<FinishedCall> {
    // An imported log can name any session, itself and other tenants' included.
    const session = seen.has(uid) ? undefined : await this.#catalog.byUid(uid);
    if (session?.tenant !== tenant) return;
    seen.add(uid);
    for (const each of await this.#finished(session)) {
      if ('call' in each) yield each;
      else for await (const call of this.#calls(tenant, each.child, seen)) yield { ...call, seq: each.seq };
    }
  }

  async #finished(session: SessionRow): Promise<Finished[]> {
    const reader = new CallReader();
    for await (const events of readEvents(this.#store, session, 0)) for (const event of events) reader.apply(event);
    return reader.finished;
  }
}

function next(results: Recording[] = []): Recording | undefined {
  return results.length > 1 ? results.shift() : results[0];
}

/** Folds a log into its finished calls and its children. */
class CallReader {
  readonly finished: Finished[] = [];
  /** By key. A reused result has no intent, so its arguments are known only from the model's reply. */
  readonly #args = new Map<unknown, unknown>();
  readonly #children = new Map<string, Finished>();
  #input: Json = null;

  apply(event: Event): void {
    const { seq } = event;
    if (TurnStarted.is(event)) {
      this.#input = event.data.input;
      this.#args.clear();
    } else if (ModelCompleted.is(event)) {
      const calls = event.data.content.filter((part) => part.type === 'call');
      for (const [index, call] of calls.entries()) this.#args.set(`${event.data.key}.${index}`, call.args);
    } else if (ChildStarted.is(event)) {
      const child = { seq: Number.POSITIVE_INFINITY, child: event.data.uid };
      // A child that is retried counts where its last attempt ends.
      const earlier = event.data.attempt && this.#children.get(event.data.sessionId);
      if (earlier) this.finished.splice(this.finished.indexOf(earlier), 1);
      this.#children.set(event.data.sessionId, child);
      this.finished.push(child);
    } else if (ChildCompleted.is(event)) Object.assign(this.#children.get(event.data.sessionId) ?? {}, { seq });
    else if (isEvent(event, 'tool.started')) this.#args.set(event.data.key, event.data.args);
    else if (isOneOf(event, 'tool.completed', 'step.completed', 'send.completed') && !event.data.error) {
      const { key, tool, result, settledBy } = event.data;
      // A workflow's step has no arguments of its own: what it does follows from the turn's input.
      const given = event.type === 'tool.completed' ? this.#args.get(key) : { input: this.#input };
      const reused = settledBy === 'recording';
      if (given !== undefined)
        this.finished.push({ seq, call: canonical([tool ?? key, given]), result: toJson(result), reused });
    }
  }
}
