import { cancelChild, replyToParent } from './children.js';
import type { Environment } from './environment.js';
import type { StoredError } from './errors.js';
import {
  ChildStarted,
  type Ending,
  type Fields,
  MessageDropped,
  RequestClosed,
  RequestOpened,
  SessionCancelled,
  SessionForked,
  TurnEnded,
  TurnStarted,
} from './events.js';
import { type Entry, noUsage, SUBKEY } from './journal.js';
import type { Mailbox } from './mailbox.js';
import type { InboxItem, MailBody, SessionRow } from './store.js';
import type { Writer } from './writer.js';

export const CANCELLED: Ending = { status: 'cancelled', stopReason: 'cancelled' };
export const INTERRUPTED: Ending = { status: 'cancelled', stopReason: 'interrupted' };

/** What the kernel writes to a log by itself: the starts and ends of turns, and what its inbox tells it to. */
export class Lifecycle {
  readonly #environment: Environment;
  readonly #session: SessionRow;
  readonly #writer: Writer<unknown>;
  readonly #mailbox: Mailbox;

  constructor(environment: Environment, session: SessionRow, writer: Writer<unknown>, mailbox: Mailbox) {
    this.#environment = environment;
    this.#session = session;
    this.#writer = writer;
    this.#mailbox = mailbox;
  }

  /** Starts a turn with the next input, if one is in view. */
  startTurn(): boolean {
    const writer = this.#writer;
    const [item] = [...this.#mailbox.list('interrupt'), ...this.#mailbox.list('message', 'steer', 'result')];
    if (!item) return false;
    this.#mailbox.take(item);
    const { body } = item;
    const [turn, input, messageId] = [writer.journal.turn + 1, body.input, item.id];
    if (body.kind !== 'result')
      writer.append(TurnStarted({ turn, input, messageId, by: body.by, replyTo: body.replyTo }));
    else if (writer.journal.detached.has(body.child))
      writer.append(TurnStarted({ turn, input, messageId, child: body.child, usage: body.usage }));
    else {
      this.#appendLate('child.late', { result: body.input, usage: body.usage });
      return this.startTurn();
    }
    return true;
  }

  /** Closes whatever the turn left open, so that no step, request or child outlasts it. */
  endTurn(ending: Ending): void {
    const writer = this.#writer;
    const { open, entries, turn } = writer.journal;
    if (!open) return;
    // Requests go first: closing a step makes the journal forget the requests that belong to it.
    for (const [key, entry] of [...entries]) this.#closeRequest(key, entry, `The turn was ${ending.status}.`);
    for (const [key, entry] of [...entries]) if (!entry.outcome) this.#closeStep(key, entry);
    const { replyTo, usage } = open;
    writer.append(TurnEnded({ turn, ...ending }));
    writer.draft.reserve = [];
    writer.draft.dropHolds = true;
    if (replyTo) writer.draft.sends.push(replyToParent(this.#session, replyTo, writer.journal.ending ?? ending, usage));
  }

  /** Appends the events that came by mail: answers, children's results, late outcomes and mirrored requests. */
  appendMailedEvents(): void {
    for (const item of this.#mailbox.list('fork', 'event')) {
      this.#mailbox.take(item);
      const { body } = item;
      if (body.kind === 'fork') this.#writer.append(SessionForked({ sessionId: body.sessionId, at: body.at }));
      else this.#appendMailed(body);
    }
  }

  /** Logs as not handled the input that came before `cancel`, and returns how many messages there were. */
  dropInputBefore(cancel: InboxItem): number {
    const items = this.#mailbox
      .list('message', 'steer', 'interrupt', 'signal')
      .filter(({ number }) => number < cancel.number);
    for (const item of items) {
      this.#mailbox.take(item);
      const { body } = item;
      this.#writer.append(
        MessageDropped({ input: body.kind === 'signal' ? body.value : body.input, messageId: item.id }),
      );
      if (body.kind !== 'signal' && body.replyTo) {
        this.#writer.draft.sends.push(replyToParent(this.#session, body.replyTo, CANCELLED, noUsage()));
      }
    }
    return items.filter(({ body }) => body.kind !== 'signal').length;
  }

  /** A cancel that found nothing to stop leaves no trace, so that it cannot undo a completed turn. */
  finishCancel(by: string | undefined, stoppedSomething: boolean): void {
    const { detached } = this.#writer.journal;
    if (!stoppedSomething && detached.size === 0) return;
    for (const uid of detached) this.#writer.draft.sends.push(cancelChild(uid));
    this.#writer.append(SessionCancelled({ by }));
  }

  #appendMailed({ type, data, turn }: MailBody & { kind: 'event' }): void {
    const writer = this.#writer;
    const { key, ...rest } = data;
    if (type.endsWith('.late')) return void this.#appendLate(type, data);
    if (typeof key !== 'string') return void writer.append({ type, data });
    const entry = turn === writer.journal.turn ? writer.journal.entries.get(key) : undefined;
    if (!entry || entry.outcome || (data.attempt ?? entry.attempts) !== entry.attempts) {
      // Nothing waits for it any more, but it happened, and may have cost something.
      return void this.#appendLate(`${type.slice(0, type.lastIndexOf('.'))}.late`, { ...rest, step: key, turn });
    }
    if (data.attempt !== undefined) {
      for (const [other, doubt] of [...writer.journal.entries]) {
        if (other.startsWith(key + SUBKEY)) this.#closeRequest(other, doubt, 'The outcome arrived.');
      }
    }
    writer.append({ type, data });
  }

  /** A cost that comes after this session has reported to its parent is passed up, so that the root's total has it. */
  #appendLate(type: string, data: Fields): void {
    const writer = this.#writer;
    const { uid, id, parent } = this.#session;
    const { seq } = writer.append({ type, data });
    if (parent === null || data.usage === undefined || writer.journal.open) return;
    const body = { kind: 'event', type: 'child.late', data: { sessionId: id, usage: data.usage } } as const;
    writer.draft.sends.push({ to: parent, mail: { id: `late:${uid}:${seq}`, body } });
  }

  #closeRequest(key: string, { intent, outcome }: Entry, reason: string): void {
    if (!outcome && intent && RequestOpened.is(intent))
      this.#writer.append(RequestClosed({ key, id: intent.data.id, reason }));
  }

  #closeStep(key: string, entry: Entry): void {
    const writer = this.#writer;
    const { intent, kind } = entry;
    if (!intent) return;
    if (ChildStarted.is(intent)) return void writer.draft.sends.push(cancelChild(intent.data.uid));
    const doubt = intent.data.effect === 'unsafe' ? ' It may have taken effect.' : '';
    const error: StoredError = { code: 'interrupted', message: `Interrupted before it finished.${doubt}` };
    const cost = this.#environment.cutAttempt?.(entry);
    if (!cost) return void writer.append({ type: `${kind}.completed`, data: { key, tool: intent.data.tool, error } });
    if (!entry.running) return;
    writer.draft.settle.push({ key });
    writer.append({ type: `${kind}.failed`, data: { key, attempt: entry.attempts, error, final: true, ...cost } });
  }
}
