import { randomUUID } from 'node:crypto';
import { pause } from '../kernel/clock.js';
import { isPerdureError, PerdureError } from '../kernel/errors.js';
import type { Answer, Event } from '../kernel/events.js';
import { parseEvent } from '../kernel/pages.js';
import { answerMail } from '../kernel/request.js';
import type { DeliveryRules, EventRow, Mail, SessionRow } from '../kernel/store.js';
import { wasRemoved } from '../store/sessions/removed-ids.js';
import { redact } from '../tool/redact.js';
import { forReaders } from '../tool/withheld.js';
import {
  acceptAnswer,
  acceptChoice,
  acceptCount,
  acceptId,
  acceptInput,
  acceptOptions,
  acceptText,
  acceptTime,
  acceptValue,
  isStorable,
} from './accept.js';
import type { Checkpoint, EventsOptions, ForkOptions, SendOptions, Session, SessionState, Step } from './api.js';
import type { Core } from './core.js';
import { addCheckpoint, forkSession, listCheckpoints, withInheritedSummary } from './fork.js';
import { redactAnswer, redactionsFor } from './guards.js';
import { retryTurn } from './retry.js';
import { stateOf } from './state.js';
import { stepsOf } from './steps.js';
import { POLL_MS } from './watcher.js';

// A reader holds one page at a time, however far behind it is.
const PAGE_EVENTS = 200;

/** A place in a log. A session's id can be reused once it is removed, so the time of its creation says which log. */
type Position = Pick<SessionRow, 'seq' | 'createdAt'>;

/** A session handle on a store that this process has open. */
export class LocalSession implements Session {
  readonly id: string;
  readonly #core: Core;
  readonly #tenant: string;
  /** The last position that this handle gave in any way, and the last that it gave as an event. */
  #lastGiven: Position | undefined;
  #lastRead: Position | undefined;

  constructor(core: Core, tenant: string, id: string) {
    this.id = id;
    this.#core = core;
    this.#tenant = tenant;
  }

  async row(): Promise<SessionRow> {
    const row = isStorable(this.id) ? await this.#core.store.find(this.#tenant, this.id) : undefined;
    if (row) return row;
    throw this.#missing();
  }

  async state(): Promise<SessionState> {
    const row = await withInheritedSummary(this.#core, await this.row());
    this.#lastGiven = { seq: row.seq, createdAt: row.createdAt };
    return stateOf(this.#core, row);
  }

  async settled(options: { signal?: AbortSignal } = {}): Promise<SessionState> {
    acceptOptions('settled', options, ['signal']);
    const { signal } = options;
    const { catalog, watcher } = this.#core;
    const { uid, root } = await this.#onceBack(() => this.row(), signal);
    await this.#onceBack(() => this.#core.demand(root).then(() => true), signal);
    const look = async (): Promise<SessionState | undefined> => {
      const row = await this.row();
      if (row.status === 'running') return undefined;
      // A child that has ended need not wait for the rest of its tree.
      if ((row.depth === 0 || row.status === 'waiting') && !(await catalog.atRest(root))) return undefined;
      const state = await this.state();
      // If it moved between the reads, the tree that was at rest is not the one in hand.
      return state.seq === row.seq && state.status === row.status ? state : undefined;
    };
    return watcher.until({ uid, root }, signal, () => look().catch(whileAway));
  }

  async send(input: unknown, options: SendOptions = {}): Promise<void> {
    acceptOptions('send', options, ['id', 'mode', 'at', 'by']);
    const core = this.#core;
    const mode = acceptChoice('mode', options.mode ?? 'queue', ['queue', 'steer', 'interrupt', 'reject']);
    const kind = mode === 'queue' || mode === 'reject' ? 'message' : mode;
    const mail = { id: this.#mailId(options.id), at: acceptTime('at', options.at) };
    const by = acceptText(core, 'by', options.by);
    await this.#deliver(
      async (row) => ({ ...mail, body: { kind, input: await acceptInput(core, row.harness, input, row), by } }),
      { ifIdle: mode === 'reject' },
    );
  }

  async signal(topic: string, value?: unknown, options: { id?: string } = {}): Promise<void> {
    acceptOptions('signal', options, ['id']);
    const body = { kind: 'signal', topic: acceptId(this.#core, 'topic', topic) } as const;
    const given = acceptValue(this.#core, value);
    await this.#deliver((row) => ({
      id: this.#mailId(options.id),
      body: { ...body, value: redact(redactionsFor(this.#core, row), given, 'input') },
    }));
  }

  async cancel(options: { id?: string; by?: string } = {}): Promise<void> {
    acceptOptions('cancel', options, ['id', 'by']);
    await this.#deliver(() => ({
      id: `cancel:${this.#mailId(options.id)}`,
      body: { kind: 'cancel', by: acceptText(this.#core, 'by', options.by) },
    }));
  }

  async retry(options: { by?: string } = {}): Promise<void> {
    acceptOptions('retry', options, ['by']);
    await retryTurn(this.#core, await this.row(), acceptText(this.#core, 'by', options.by));
  }

  async answer(requestId: string, answer: Answer): Promise<void> {
    const { catalog, store } = this.#core;
    const session = await this.row();
    const found = isStorable(requestId) ? await catalog.request(session.root, requestId) : undefined;
    if (!found || (session.depth > 0 && found.uid !== session.uid)) {
      const open = (await this.state()).requests.map(({ id }) => id);
      throw new PerdureError(
        'not_found',
        `Session "${this.id}" has no request "${requestId}". ${open.length > 0 ? `Open now: ${open.join(', ')}.` : 'None is open.'}`,
      );
    }
    const { request, uid, key, turn } = found;
    const refused = (what: string): PerdureError =>
      new PerdureError(
        'conflict',
        `Request ${request.id} of session "${this.id}" ${what}, so this answer was not used.`,
      );
    if (!found.open) throw refused('has already been answered or closed');
    const asker = uid === session.uid ? session : ((await catalog.byUid(uid)) ?? session);
    const clean = redactAnswer(redactionsFor(this.#core, asker), request, acceptAnswer(this.#core, request, answer));
    const mail = answerMail({ id: request.id, key, turn }, clean);
    if (request.expiresAt !== undefined && request.expiresAt <= (await catalog.now())) throw refused('has expired');
    if ((await store.deliver(uid, mail)) !== 'delivered') throw refused('has already been answered or closed');
  }

  async *events(options: EventsOptions = {}): AsyncGenerator<Event> {
    acceptOptions('events', options, ['after', 'createdAt', 'follow', 'signal']);
    const { after = 0, follow = false, signal } = options;
    acceptCount('after', after, 0);
    const known = [this.#lastGiven, this.#lastRead].find((position) => position?.seq === after);
    const createdAt =
      options.createdAt === undefined ? known?.createdAt : acceptCount('createdAt', options.createdAt, 0);
    const find = (): Promise<SessionRow> => this.rowToRead(after, createdAt);
    const session = await (follow ? this.#onceBack(find, signal).catch(whenLeft(signal)) : find());
    if (session) yield* this.eventsOf(session, options);
  }

  /** The session's row, unless `after` is a position in the log of a removed session that had the same id. */
  async rowToRead(after: number, createdAt: number | undefined): Promise<SessionRow> {
    const { store, catalog } = this.#core;
    const row = await this.row();
    if (after === 0 || createdAt === row.createdAt) return row;
    if (createdAt !== undefined) throw this.#reused(after);
    // A bare number gives itself away only if this log has not reached it.
    if (after > row.seq && (await wasRemoved(store.database, this.#tenant, this.id, await catalog.now())))
      throw this.#reused(after);
    return row;
  }

  /** The log of this very row, whichever session has its id by now. */
  async *eventsOf(session: SessionRow, { after = 0, follow = false, signal }: EventsOptions): AsyncGenerator<Event> {
    let seq = after;
    while (!signal?.aborted && (follow || seq < session.seq)) {
      const rows = follow
        ? await this.#nextRows(session, seq, signal)
        : await this.#core.store.read(session, seq, PAGE_EVENTS);
      if (rows.length === 0) return follow ? undefined : await this.#refuseIfReused(session, seq);
      for (const row of rows) {
        this.#lastRead = { seq: row.seq, createdAt: session.createdAt };
        this.#lastGiven = this.#lastRead;
        yield forReaders(parseEvent(row));
      }
      seq += rows.length;
    }
  }

  steps(): Promise<Step[]> {
    return stepsOf(this.events());
  }

  async checkpoint(name: string, options: { at?: number } = {}): Promise<Checkpoint> {
    acceptOptions('checkpoint', options, ['at']);
    return addCheckpoint(this.#core, await this.row(), name, options.at);
  }

  async checkpoints(): Promise<Checkpoint[]> {
    return listCheckpoints(this.#core, await this.row());
  }

  async fork(options: ForkOptions = {}): Promise<Session> {
    acceptOptions('fork', options, [
      'at',
      'id',
      'input',
      'effects',
      'model',
      'instructions',
      'promptVersion',
      'tools',
      'by',
    ]);
    const { session } = await forkSession(this.#core, await this.row(), options);
    return new LocalSession(this.#core, this.#tenant, session.id);
  }

  /** Waits for events after `seq`. None means that the reader left, or the runtime closed. */
  async #nextRows(session: SessionRow, seq: number, signal: AbortSignal | undefined): Promise<EventRow[]> {
    const { store, watcher } = this.#core;
    let looks = 0;
    const look = async (): Promise<EventRow[] | undefined> => {
      const rows = await store.read(session, seq, PAGE_EVENTS);
      if (rows.length > 0) return rows;
      if (++looks === 1 || (await store.pulse([session.uid])).length > 0) return undefined;
      await this.#refuseIfReused(session, seq);
      throw this.#missing();
    };
    const interest = { uid: session.uid, after: seq };
    return (await watcher.until(interest, signal, () => look().catch(whileAway)).catch(whenLeft(signal))) ?? [];
  }

  async #refuseIfReused(session: SessionRow, seq: number): Promise<void> {
    const current = await this.#core.store.find(this.#tenant, this.id);
    if (current && current.uid !== session.uid) throw this.#reused(seq);
  }

  /** The watcher knows a session by its row, so this first look has to poll by itself while the store is away. */
  async #onceBack<Found>(find: () => Promise<Found>, signal: AbortSignal | undefined): Promise<Found> {
    for (;;) {
      const row = await find().catch(whileAway);
      if (row) return row;
      await pause(this.#core.clock, POLL_MS);
      signal?.throwIfAborted();
    }
  }

  /** Callers' ids are kept apart from the runtime's own, such as those of answers. */
  #mailId(id: string | undefined): string {
    return `m:${id === undefined ? randomUUID() : acceptId(this.#core, 'message id', id)}`;
  }

  async #deliver(write: (session: SessionRow) => Mail | Promise<Mail>, rules?: DeliveryRules): Promise<void> {
    const { store, limits } = this.#core;
    const session = await this.row();
    const delivery = await store.deliver(session.uid, await write(session), { maxUnread: limits.unread, ...rules });
    if (delivery === 'missing') throw this.#missing();
    if (delivery === 'busy')
      throw new PerdureError(
        'busy',
        `Session "${this.id}" is in the middle of a turn. Send again later, or let the message queue.`,
      );
    if (delivery === 'full') {
      throw new PerdureError(
        'limit_exceeded',
        `Session "${this.id}" has reached the limit of ${limits.unread} unread messages in its inbox.`,
        { cause: delivery },
      );
    }
  }

  #reused(seq: number): PerdureError {
    return new PerdureError(
      'conflict',
      `Session "${this.id}" was removed and its id reused, so event ${seq} belongs to a log that is gone. Read the new session's log from its start.`,
    );
  }

  #missing(): PerdureError {
    return new PerdureError('not_found', `There is no session "${String(this.id).slice(0, 200)}".`);
  }
}

/** Someone who is waiting anyway can also wait for the store to come back. */
function whileAway(error: unknown): undefined {
  if (isPerdureError(error, 'store_unavailable')) return undefined;
  throw error;
}

/** A follower ends quietly when its reader leaves or the runtime closes. */
function whenLeft(signal: AbortSignal | undefined): (error: unknown) => undefined {
  return (error) => {
    if (!signal?.aborted && !isPerdureError(error, 'closed')) throw error;
  };
}
