// A replay skips the tools that have run, so what they wrote to the run's context is logged, and written again.
import { type ContextChange, OpenAIContext, REDACTED } from '../adapter.js';
import { changesSince, type Picture, pictureOf, read, write } from './object-changes.js';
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
  /** The calls under way, with what each has written so far. */
  readonly #running = new Map<string, ContextChange[]>();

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
    if (this.#running.size === 0) this.#picture = pictureOf(this.#context);
    const changes: ContextChange[] = [];
    this.#running.set(key, changes);
    try {
      return await call();
    } finally {
      // A replay that skips a tool also skips the calls inside it, so their writes count as that tool's too.
      const own = this.changes();
      for (const [open, list] of this.#running) if (`${key}/`.startsWith(`${open}/`)) list.push(...own);
      this.#running.delete(key);
      if (this.#running.size > 0) this.#picture = pictureOf(this.#context);
      this.#note(key, changes);
      // It goes before the call's outcome, so no log has the outcome without it.
      if (!turn.signal.aborted && (changes.length > 0 || Object.hasOwn(turn.state.writes, key)))
        turn.record(OpenAIContext({ call: key, changes }));
    }
  }

  replay(key: string): void {
    if (!this.#ranHere.has(key)) this.restore(this.#unwritten(key));
  }

  async steadily<Result>(key: string, call: () => Result | Promise<Result>): Promise<Result> {
    if (!Object.hasOwn(this.#run.turn.state.writes, key)) return this.during(key, async () => call());
    const result = await call();
    this.restore(this.#unwritten(key).filter((change) => !whyGone(change)));
    return result;
  }

  #unwritten(key: string): ContextChange[] {
    const changes = this.#run.turn.state.writes[key] ?? [];
    // One call may write a field twice, so all are looked up before any is noted.
    const fresh = changes.filter((change) => !this.#idsOf(change).has(this.#idOf(key, change)));
    this.#note(key, fresh);
    return fresh;
  }

  restore(changes: readonly ContextChange[]): void {
    for (const change of changes) {
      const name = ['context', ...change.path].join('.');
      const why = whyGone(change);
      const message = `What was written to ${name} ${why}, so it was not stored, and is gone after a wait or a restart. Set it in the adapter's "context" function.`;
      write(this.#context, change, why ? () => refuse(this.#run, message) : undefined);
    }
  }

  #note(key: string, changes: readonly ContextChange[]): void {
    for (const change of changes) {
      const ids = this.#idsOf(change).add(this.#idOf(key, change));
      if (ids.size > MOST_REMEMBERED) ids.delete(ids.values().next().value ?? '');
    }
  }

  #idOf(key: string, { path }: ContextChange): string {
    const { tenant, sessionId, number } = this.#run.turn;
    return JSON.stringify([tenant, sessionId, number, key, path]);
  }

  /** The writes that the object which `change` is for has had. */
  #idsOf({ path }: ContextChange): Set<string> {
    const holder: object = Object(read(this.#context, path.slice(0, -1)));
    const ids = written.get(holder) ?? new Set();
    written.set(holder, ids);
    return ids;
  }
}

function whyGone(change: ContextChange): string | undefined {
  if (change.lost) return 'is not plain data';
  return JSON.stringify(change).includes(REDACTED) ? 'holds a secret' : undefined;
}
