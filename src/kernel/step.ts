import { Abort } from './abort.js';
import { backoffMs, pause } from './clock.js';
import { marksOf, marksText } from './effects.js';
import { isPerdureError, messageOf, type StoredError, storeError } from './errors.js';
import type { Event, Fields, StepKind } from './events.js';
import { digest } from './ids.js';
import { type Entry, SUBKEY } from './journal.js';
import { type Json, toJson } from './json.js';
import { receive } from './receive.js';
import { type Question, request } from './request.js';
import type { Scope } from './scope.js';
import type { ServedIfKnown } from './served.js';

/** What may be done about a step that was cut off: run it again, run it again with the same key, or find out first. */
export type Effect = 'read' | 'idempotent' | 'unsafe';

export interface StepCall extends ServedIfKnown {
  /** The same for every attempt at this step, and for no other step anywhere. */
  idempotencyKey: string;
  /** Aborts on a timeout, a cancel or a lost lease. */
  signal: AbortSignal;
}

/** `done: false` asserts that the call did not happen and no longer can. */
export type Reconciled<Result = unknown> = { done: true; result?: Result } | { done: false };

export interface StepOptions {
  effect?: Effect;
  /** Names the events, as in `tool.started`. Default `step`. */
  kind?: StepKind;
  /** Added to every event of the step. */
  labels?: Fields;
  /** Added to the intent. Its `tool` and `args` are what a person is shown about a step in doubt. */
  intent?: Fields;
  timeoutMs?: number;
  /** How often a step that times out is started in all. Default 3. */
  maxAttempts?: number;
  /** Runs it again after it throws, with a wait that doubles. */
  retry?: { attempts: number; firstMs: number; longestMs: number };
  /** Runs before each attempt but the first. If it gives an outcome, that ends the step instead. */
  beforeAgain?(entry: Entry): Promise<Fields | undefined>;
  /** Only finds out what became of an attempt that was cut off. It never runs again. */
  settleOnly?: boolean;
  reconcile?(call: StepCall): Reconciled | PromiseLike<Reconciled>;
  /** Turns what the step returned into the fields of its outcome. By default `{ result }`. */
  store?(value: unknown): Fields;
  /** How long a person has to settle a doubt, and what counts as their answer after that. */
  expiry?: Question['expiry'];
}

export type Outcome = Fields & { result?: Json; error?: StoredError };

const NOT_RUN: StoredError = { code: 'interrupted', message: 'Interrupted before it took effect.' };
// These tell of a call that did its work, or that an operator stopped.
const NOT_RETRIED = ['not_serializable', 'tool_off'];

type Act = (call: StepCall) => unknown;
type Ended = { value: unknown } | { thrown: unknown } | { cut: StoredError };

/** Records the intent, acts and records the outcome. If an earlier attempt was cut off, the effect decides what follows. */
export async function runStep(scope: Scope, key: string, act: Act, options: StepOptions): Promise<Outcome> {
  return (await new Step(scope, key, act, options).run()).data;
}

/** Most steps use neither the key nor the signal, so each is made when it is read. */
class LazyCall extends Abort implements StepCall {
  readonly #scope: Scope;
  readonly #key: string;

  constructor(scope: Scope, key: string) {
    super();
    this.#scope = scope;
    this.#key = key;
  }

  get idempotencyKey(): string {
    return digest(this.#scope.lease.uid, this.#scope.turn, this.#scope.replay.keys.givenAs(this.#key));
  }
}

class Step {
  readonly #scope: Scope;
  readonly #key: string;
  readonly #act: Act;
  readonly #options: StepOptions;
  readonly #kind: string;
  readonly #effect: Effect;
  /** What became of it matters even when its turn is over, since it must be undone, be counted or not be repeated. */
  readonly #matters: boolean;

  constructor(scope: Scope, key: string, act: Act, options: StepOptions) {
    this.#scope = scope;
    this.#key = key;
    this.#act = act;
    this.#options = options;
    this.#kind = options.kind ?? 'step';
    this.#effect = options.effect ?? 'unsafe';
    const counted = (options.labels?.once ?? options.labels?.spends) !== undefined && this.#effect !== 'read';
    this.#matters = this.#effect === 'unsafe' || options.intent?.compensates === true || counted;
  }

  async run(): Promise<Event> {
    const scope = this.#scope;
    for (;;) {
      scope.noteCut(this.#key);
      const entry = scope.entry(this.#key);
      const settled = entry && (await this.#recover(entry));
      if (settled) return settled;
      // The late outcome of the attempt that was cut may have come while the doubt was being looked into.
      if (entry?.outcome) return scope.strands.deliver(entry.outcome);
      if (this.#options.settleOnly)
        return this.#finish({ error: NOT_RUN, ...(marksOf(entry) && { tookEffect: false }) });
      if (entry && this.#options.beforeAgain) {
        const instead = await this.#options.beforeAgain(entry);
        if (entry.outcome) return scope.strands.deliver(entry.outcome);
        if (instead) return this.#finish(instead);
      }
      const outcome = await scope.strands.work(() => this.#protect(this.#attempt((entry?.attempts ?? 0) + 1)));
      if (outcome) return outcome;
    }
  }

  #protect(attempt: Promise<Event | undefined>): Promise<Event | undefined> {
    const { unsafe } = this.#scope;
    if (!this.#matters) return attempt;
    const done = (): boolean => unsafe.delete(attempt);
    unsafe.add(attempt);
    attempt.then(done, done);
    return attempt;
  }

  /** Resolves to the step's outcome, or to undefined if this attempt was cut off. */
  async #attempt(attempt: number): Promise<Event | undefined> {
    const scope = this.#scope;
    const { labels, intent } = this.#options;
    const key = this.#key;
    const data = Object.assign({ key }, labels, intent, { effect: this.#effect, attempt });
    await scope.intend({ type: `${this.#kind}.started`, data });

    const ended = await this.#call(this.#act, (value) => this.#sendLate(attempt, this.#stored(value)));
    if ('cut' in ended) {
      scope.append({ type: `${this.#kind}.failed`, data: { key, ...labels, attempt, error: ended.cut } });
      return undefined;
    }
    const fields =
      'value' in ended ? this.#stored(ended.value) : { error: storeError(ended.thrown, `${this.#kind}_failed`) };
    if (scope.strands.fenced) this.#sendLate(attempt, fields);
    else scope.writer.draft.ifRefused.push(() => this.#sendLate(attempt, fields));
    const retryInMs = this.#retryInMs(fields);
    if (retryInMs === undefined) return await this.#finish(fields);
    scope.append({ type: `${this.#kind}.failed`, data: { key, ...labels, attempt, error: fields.error, retryInMs } });
    return undefined;
  }

  /** The wait before the next attempt, if this one threw and another is allowed. */
  #retryInMs({ error }: Fields): number | undefined {
    const { retry } = this.#options;
    if (!retry || !error || NOT_RETRIED.includes(Object(error).code)) return undefined;
    const throws = 1 + (this.#scope.entry(this.#key)?.failures.filter(threw).length ?? 0);
    const { clock } = this.#scope.environment;
    return throws < retry.attempts ? backoffMs(clock, throws, retry.firstMs, retry.longestMs) : undefined;
  }

  /** Calls the user's function under the timeout. What it returns after it was cut off goes to `onLate`. */
  #call(act: Act, onLate?: (value: unknown) => unknown): Promise<Ended> {
    const { environment } = this.#scope;
    const { timeoutMs } = this.#options;
    const call = new LazyCall(this.#scope, this.#key);
    return new Promise((resolve) => {
      const end = (ended: Ended): void => {
        stopTimer?.();
        stopListening();
        resolve(ended);
      };
      const cut = (code: string, reason: Error): void => {
        end({ cut: { code, message: reason.message } });
        call.abort(reason);
      };
      const timeOut = (): void =>
        cut('timeout', new DOMException(`Timed out after ${Number(timeoutMs) / 1000} s.`, 'TimeoutError'));
      const stopTimer = timeoutMs === undefined ? undefined : environment.clock.timer(timeoutMs, timeOut);
      const stopListening = this.#scope.onAbort((reason) => cut('cut', reason));

      // An error that comes after the abort tells nothing about the effect, so only a late success is passed on.
      const calling = new Promise((settle) => settle(act(call))).then(
        (value) => (call.aborted ? onLate?.(value) : end({ value })),
        (thrown) => end(isPerdureError(thrown, 'outcome_unknown') ? { cut: storeError(thrown, 'cut') } : { thrown }),
      );
      if (this.#options.intent?.compensates) this.#scope.undoableCalls.add(calling);
    });
  }

  /** Decides about a step whose last attempt threw or was cut off. Undefined means that it is to run again. */
  async #recover(entry: Entry): Promise<Event | undefined> {
    const { error: last, retryInMs } = entry.failures.at(-1)?.data ?? {};
    if (typeof retryInMs === 'number') {
      await receive(this.#scope, `${this.#key}${SUBKEY}backoff${entry.attempts}`, undefined, retryInMs);
      return undefined;
    }
    const timeouts = entry.failures.filter((failure) => !threw(failure) && !isCrash(failure.data.error)).length;
    const exhausted = timeouts >= (this.#options.maxAttempts ?? 3);
    // The stricter effect counts, should the declaration have changed since the attempt.
    if (this.#effect !== 'unsafe' && entry.intent?.data.effect !== 'unsafe') {
      if (exhausted) return this.#finish({ error: last });
      const { clock } = this.#scope.environment;
      if (!isCrash(last)) await this.#scope.strands.work(() => pause(clock, backoffMs(clock, timeouts, 100, 2000)));
      return undefined;
    }

    const key = `${this.#key}${SUBKEY}doubt${entry.attempts}`;
    const verdict = this.#scope.entry(key) ? undefined : await this.#reconcile();
    if (entry.outcome) return undefined;
    if (verdict?.done === true) return this.#finishDone(verdict.result, 'reconcile');
    if (verdict?.done === false) return exhausted ? this.#finish({ error: last }) : undefined;
    return this.#askPerson(key, entry, verdict?.trouble);
  }

  async #reconcile(): Promise<Reconciled | { done: undefined; trouble: string } | undefined> {
    const { reconcile } = this.#options;
    if (!reconcile) return undefined;
    let verdict: Reconciled | undefined;
    const ask = async (call: StepCall): Promise<void> => {
      verdict = await reconcile(call);
    };
    const ended = await this.#scope.strands.work(() => this.#call(ask));
    if (!('value' in ended)) return { done: undefined, trouble: messageOf('cut' in ended ? ended.cut : ended.thrown) };
    return typeof verdict?.done === 'boolean' ? verdict : { done: undefined, trouble: 'It did not return { done }.' };
  }

  async #askPerson(key: string, entry: Entry, trouble: string | undefined): Promise<Event | undefined> {
    const tool = String(entry.intent?.data.tool ?? this.#key);
    const message = doubtMessage(tool, entry, trouble);
    const args = toJson(entry.intent?.data.args) ?? null;
    const answer = await request(this.#scope, key, {
      kind: 'in_doubt',
      tool,
      args,
      message,
      expiry: this.#options.expiry,
    });
    if (entry.outcome || !answer || answer.decision === 'retry') return undefined;
    const settledBy = answer.by ?? 'a person';
    if (answer.decision === 'done') return this.#finishDone(answer.result, settledBy);
    const reason = answer.reason ? ` Reason: ${answer.reason}` : '';
    return this.#finish({
      error: { code: 'marked_failed', message: `The call was cut off, and ${settledBy} marked it as failed.${reason}` },
      settledBy,
    });
  }

  #finishDone(result: unknown, settledBy: string): Promise<Event> {
    const fields = this.#stored(result);
    const bare = (fields.result ?? fields.error ?? null) === null;
    const note =
      'The call was cut off, and was then confirmed to have taken effect. Its result is not known. Do not repeat it.';
    return this.#finish({ ...fields, settledBy, ...(bare && { note }) });
  }

  #stored(value: unknown): Fields {
    try {
      return this.#options.store?.(value) ?? { result: toJson(value) };
    } catch (error) {
      return {
        error: {
          code: 'not_serializable',
          message: `The call ran, but its result cannot be stored. ${messageOf(error)}`,
        },
      };
    }
  }

  #finish(fields: Fields): Promise<Event> {
    const data = Object.assign({ key: this.#key }, this.#options.labels, fields);
    return this.#scope.finish({ type: `${this.#kind}.completed`, data });
  }

  /** Fencing protects the log, not the world. An unsafe outcome that misses the log goes to the inbox, to settle the doubt. */
  async #sendLate(attempt: number, fields: Fields): Promise<void> {
    if (!this.#matters) return;
    const { lease, turn } = this.#scope;
    const retryInMs = this.#retryInMs(fields);
    const data = { key: this.#key, ...this.#options.labels, ...fields, attempt, retryInMs, settledBy: 'late outcome' };
    const type = `${this.#kind}.${retryInMs === undefined ? 'completed' : 'failed'}`;
    await lease.salvage({
      id: `late:${turn}:${attempt}:${JSON.stringify(this.#key)}`,
      body: { kind: 'event', type, data, turn },
    });
  }
}

/** Says all that helps a person to find out. A call that has timed out has not been stopped, and may yet take effect. */
function doubtMessage(tool: string, entry: Entry, trouble: string | undefined): string {
  const { code, message } = Object(entry.failures.at(-1)?.data.error);
  const sentences = [
    `"${tool}" was cut off and may have run.`,
    code === 'timeout' && 'It timed out, so it may also still be running.',
    marksText(entry.intent?.data ?? {}),
    code === 'outcome_unknown' && `It said: ${message}`,
    trouble && `Its reconcile function failed: ${trouble}`,
  ];
  return sentences.filter(Boolean).join(' ');
}

function threw({ data }: Event): boolean {
  return data.retryInMs !== undefined;
}

/** Whether a step without an outcome may have taken effect: its last attempt is not known to have thrown. */
export function mayHaveRun({ intent, running, failures }: Entry): boolean {
  const last = failures.at(-1);
  return intent?.data.effect !== 'read' && (running || !last || !threw(last));
}

/** Whether an attempt failed because its worker went away, which is no fault of the call. */
export function isCrash(error: unknown): boolean {
  return typeof error === 'object' && error !== null && 'code' in error && error.code === 'cut';
}
