import { endOfEffect } from './effect-ends.js';
import { begunCalls, type EffectChange, holderOf, marksOf } from './effects.js';
import { type Environment, ONCE_MS } from './environment.js';
import {
  type Event,
  type NewEvent,
  RequestAnswered,
  RequestClosed,
  RequestOpened,
  TurnEnded,
  TurnResumed,
} from './events.js';
import type { Folds } from './folds.js';
import { chainHash } from './ids.js';
import { isOutcome, type Journal, rootKey, SUBKEY } from './journal.js';
import type { Lease } from './lease.js';
import type { Commit, Receipt, Release, Summary } from './store.js';

/** The next commit, while it is being filled. */
export interface Draft extends Commit {
  /** These send the commit's outcomes through the inbox instead. */
  ifRefused: (() => void)[];
  waiters: ((receipt: Receipt) => void)[];
}

/**
 * Appends to one session's log. An event is folded at once and committed at the end of the tick, along with
 * whatever else that tick wrote. Nothing is shown to readers or done to the world before then.
 */
export class Writer<State> {
  readonly folds: Folds<State>;
  onEvent: (event: Event) => void = () => {};
  onReceipt: (receipt: Receipt) => void = () => {};
  /** One of this session's reservations has ended, which another of its calls may be waiting for. */
  onEffectEnded: () => void = () => {};
  readonly #environment: Environment;
  readonly #lease: Lease;
  #seq: number;
  #head: string;
  #time = 0;
  #commits = 0;
  #draft: Draft | undefined;
  #committing = false;
  #outside: boolean | undefined;
  /** The session may have a reservation that no intent followed: one made here, or by the worker before. */
  #mayHaveReserved: boolean;
  /** Logged before the first event, so that a wake-up that finds nothing to do leaves no trace. */
  #resumed: NewEvent | undefined;

  constructor(environment: Environment, lease: Lease, folds: Folds<State>, takeover: boolean) {
    this.folds = folds;
    this.#environment = environment;
    this.#lease = lease;
    this.#seq = lease.session.seq;
    this.#head = lease.session.head;
    this.#mayHaveReserved = folds.journal.open !== undefined;
    if (folds.journal.open) this.#resumed = TurnResumed(takeover ? { recovered: true } : {});
    // The time that a clock skips was not spent running.
    lease.onClockStep = () => {
      if (this.journal.open) this.#resumed ??= TurnResumed({});
    };
  }

  get journal(): Journal {
    return this.folds.journal;
  }

  get seq(): number {
    return this.#seq;
  }

  /** Milliseconds that the open turn has spent on a worker. */
  get runningMs(): number {
    const { open } = this.journal;
    if (!open) return 0;
    return open.runningMs + (this.#resumed ? 0 : Math.max(0, this.#lease.now() - open.lastTime));
  }

  get draft(): Draft {
    if (this.#draft) return this.#draft;
    if (!this.#committing) this.#environment.clock.atEnd(() => void this.#commit());
    this.#draft = {
      uid: this.#lease.uid,
      epoch: this.#lease.epoch,
      number: ++this.#commits,
      after: this.#seq,
      summary: this.#lease.session.summary,
      events: [],
      consume: [],
      sends: [],
      opened: [],
      closed: [],
      settle: [],
      reserve: [],
      ifRefused: [],
      waiters: [],
      snapshot: undefined,
      progress: false,
      recovered: undefined,
      effects: undefined,
    };
    return this.#draft;
  }

  /** `data` must be plain JSON that no one changes afterwards. Returns the event as a replay would read it. */
  append({ type, data }: NewEvent): Event {
    const resumed = this.#resumed;
    this.#resumed = undefined;
    if (resumed) this.append(resumed);

    const raw = JSON.stringify(data);
    const clean = this.#environment.scrub?.(raw) ?? raw;
    const text = clean === raw ? raw : this.#withStoredKey(clean, data.key);
    this.#time = Math.max(this.#time, this.#lease.now());
    const event: Event = { seq: this.#seq + 1, type, time: this.#time, data: text === raw ? data : JSON.parse(text) };
    const end = endOfEffect(this.#lease.session, this.journal, event);
    // Folded first: an event that its own fold throws on must not reach the log, or the session could never resume.
    this.folds.apply(event, text.length);
    const { draft } = this;
    const row = { seq: ++this.#seq, type, time: event.time, data: text, hash: '' };
    row.hash = this.#head = chainHash(this.#head, row);
    draft.events.push(row);
    if (isOutcome(type, data) || TurnEnded.is(event)) draft.progress = true;
    if (end) this.changeEffect(end);
    if (data.undoes !== undefined && type.endsWith('.started')) this.#noteKey('undoing', String(data.undoes));
    if (type.startsWith('request.')) this.#trackRequest(event);
    for (const relay of this.#environment.relays) {
      const sends = relay(event, this.#lease.session, this.journal.memo);
      if (sends) draft.sends.push(...sends);
    }
    this.onEvent(event);
    return event;
  }

  changeEffect(change: EffectChange): void {
    const { draft } = this;
    draft.effects ??= { changes: [], keepMs: this.#environment.onceMs ?? ONCE_MS };
    draft.effects.changes.push(change);
    if (change.op === 'take') this.#mayHaveReserved = true;
    else if (change.op === 'end') this.onEffectEnded();
  }

  /** Frees the keys and units of calls that never began. Call it only when no strand can go on to begin one. */
  sweepEffects(): void {
    if (this.#mayHaveReserved) this.changeEffect({ op: 'sweep', begun: begunCalls(this.#lease.uid, this.journal) });
    this.#mayHaveReserved = false;
  }

  /** Resolves once all that was written so far is on disk. If the lease is lost first, it never does. */
  flush(): Promise<Receipt> {
    return new Promise((resolve) => this.draft.waiters.push(resolve));
  }

  /** Hands the session back, in the same commit as its last events. */
  release(release: Release, outside: boolean): Promise<Receipt> {
    this.#outside = outside || undefined;
    this.sweepEffects();
    // A retry has reopened the turn, though these folds do not show it.
    this.draft.release = { ...release, betweenTurns: !this.journal.open && !this.folds.stale };
    return this.flush();
  }

  /** A key that was stored before its text became a secret must stay as it is, or its step would never end. */
  #withStoredKey(json: string, key: unknown): string {
    const stored = typeof key === 'string' && (this.journal.entries.has(key) || this.journal.entries.has(rootKey(key)));
    return stored ? JSON.stringify({ ...JSON.parse(json), key }) : json;
  }

  /** Keeps the list of open requests in step with the log, and mirrors a child's requests to its root. */
  #trackRequest(event: Event): void {
    const { session } = this.#lease;
    const { key, ...mirrored } = event.data;
    if (typeof key !== 'string') return;
    if (RequestOpened.is(event)) {
      const { key: _key, onExpiry: _onExpiry, noted: _noted, ...request } = event.data;
      this.draft.opened.push({ ...request, key, turn: this.journal.turn });
      if (request.kind === 'in_doubt') this.#noteKey('doubt', key.slice(0, key.lastIndexOf(SUBKEY)));
    } else if (RequestAnswered.is(event) || RequestClosed.is(event)) {
      this.draft.closed.push(event.data.id);
    }
    if (session.root === session.uid) return;
    const body = { kind: 'event', type: event.type, data: { ...mirrored, sessionId: session.id } } as const;
    this.draft.sends.push({ to: session.root, mail: { id: `mirror:${session.uid}:${event.seq}`, body } });
  }

  #noteKey(op: 'doubt' | 'undoing', step: string): void {
    const { entries, turn } = this.journal;
    const once = (marksOf(entries.get(step)) ?? marksOf(entries.get(rootKey(step))))?.once;
    if (once !== undefined) this.changeEffect({ op, holder: holderOf(this.#lease.uid, turn, step), once });
  }

  #summary(): Summary {
    const { usage, ending, held } = this.journal;
    return {
      usage,
      output: ending?.output,
      stopReason: ending?.stopReason,
      error: ending?.error,
      held: held && { reason: held.reason, message: held.message, since: held.since },
      compensated: ending?.compensated,
      // The catalog looks for this at the end of the text.
      outside: this.#outside,
    };
  }

  /** One commit is in flight at a time, and what is written meanwhile goes into the next. */
  async #commit(): Promise<void> {
    const draft = this.#draft;
    if (!draft) return;
    this.#draft = undefined;
    this.#committing = true;
    draft.summary = this.#summary();
    draft.snapshot = this.folds.snapshot(this.#seq, draft.release !== undefined);
    const receipt = await this.#lease.persist(() => this.#environment.store.commit(draft));
    if (receipt === 'fenced') this.#lease.lose();
    this.#committing = false;
    if (this.#draft) this.#environment.clock.atEnd(() => void this.#commit());
    if (!receipt || receipt === 'fenced') {
      for (const salvage of draft.ifRefused) salvage();
      return;
    }
    if (!draft.release) this.onReceipt(receipt);
    for (const resolve of draft.waiters) resolve(receipt);
  }
}
