// A replay skips the tools that have run, so what they wrote to the run's context is logged, and written again.
import { type ContextChange, OpenAIContext, REDACTED } from '../adapter.js';
import { changesSince, type Picture, pictureOf, write } from './object-changes.js';
import { type CallWatch, type Run, refuse } from './run.js';

/** The writes that each object of this process has had. One that sessions share must not be set back by a replay. */
const written = new WeakMap<object, Set<string>>();
const MOST_REMEMBERED = 10_000;

export function watchOf(run: Run, context: unknown): CallWatch {
  const watched: object = Object(context);
  const watch = run.watches.get(watched) ?? new ContextWatch(run, watched);
  run.watches.set(watched, watch);
  return watch;
}

export class ContextWatch implements CallWatch {
  readonly #run: Run;
  readonly #context: object;
  readonly #ranHere = new Set<string>();
  #picture: Picture;
  #running = 0;

  constructor(run: Run, context: unknown) {
    this.#run = run;
    this.#context = Object(context);
    this.#picture = pictureOf(this.#context);
  }

  /** What has been written since the watch began. */
  changes(): ContextChange[] {
    return changesSince(this.#picture, this.#context);
  }

  async during<Result>(key: string, call: () => Promise<Result>): Promise<Result> {
    const { turn } = this.#run;
    this.#ranHere.add(key);
    // What hooks have written meanwhile, they will write again.
    if (this.#running++ === 0) this.#picture = pictureOf(this.#context);
    try {
      return await call();
    } finally {
      const changes = this.changes();
      if (--this.#running > 0) this.#picture = pictureOf(this.#context);
      for (const change of changes) this.#isFirst(key, change);
      // It goes before the call's outcome, so no log has the outcome without it.
      if (!turn.signal.aborted && (changes.length > 0 || Object.hasOwn(turn.state.writes, key)))
        turn.record(OpenAIContext({ call: key, changes }));
    }
  }

  replay(key: string): void {
    const { writes } = this.#run.turn.state;
    if (this.#ranHere.has(key) || !Object.hasOwn(writes, key)) return;
    this.restore(writes[key]?.filter((change) => this.#isFirst(key, change)) ?? []);
  }

  restore(changes: readonly ContextChange[]): void {
    for (const change of changes) {
      const name = ['context', ...change.path].join('.');
      const why = change.lost ? 'is not plain data' : JSON.stringify(change).includes(REDACTED) && 'holds a secret';
      const message = `What was written to ${name} ${why}, so it was not stored, and is gone after a wait or a restart. Set it in the adapter's "context" function.`;
      write(this.#context, change, why ? () => refuse(this.#run, message) : undefined);
    }
  }

  /** Notes that the object which `change` is for has had it. False if it had before. */
  #isFirst(key: string, { path }: ContextChange): boolean {
    const { tenant, sessionId, number } = this.#run.turn;
    let holder = this.#context;
    for (const name of path.slice(0, -1))
      holder = Object(holder instanceof Map ? holder.get(name) : Object.getOwnPropertyDescriptor(holder, name)?.value);
    const id = JSON.stringify([tenant, sessionId, number, key, path.at(-1)]);
    const ids = written.get(holder) ?? new Set();
    if (ids.has(id)) return false;
    written.set(holder, ids.add(id));
    if (ids.size > MOST_REMEMBERED) ids.delete(ids.values().next().value ?? id);
    return true;
  }
}
