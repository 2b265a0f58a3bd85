import type { Lease } from './lease.js';
import type { Inbox, InboxItem, MailBody, Store } from './store.js';

type Item<Kind extends MailBody['kind']> = InboxItem & { body: MailBody & { kind: Kind } };

/** A worker's view of one session's inbox. */
export class Mailbox {
  /** Puts the consumption of an item into the next commit. */
  onTake: (item: InboxItem) => void = () => {};
  /** The deliveries that this view reflects. */
  seen = 0;
  /** More messages are queued behind those in view. */
  more = false;
  /** When the next hidden item comes due. */
  nextAt: number | null = null;
  /** The deliveries that have been heard of. Infinite if it is only known that there are more. */
  #heard = 0;
  #reading = false;
  #admitted: Inbox['admitted'];
  #onCaughtUp: (() => void)[] = [];
  #items = new Map<string, InboxItem>();
  /** Taken here, but perhaps not yet committed as consumed, so a read may still list them. */
  #taken = new Set<string>();
  readonly #store: Store;
  readonly #lease: Lease;

  constructor(store: Store, lease: Lease) {
    this.#store = store;
    this.#lease = lease;
  }

  /** Notes the session's count of deliveries, and returns whether that is news. */
  hear(delivered: number): boolean {
    if (delivered <= this.#heard) return false;
    this.#heard = delivered;
    return true;
  }

  /** There is mail that is not in view. */
  get behind(): boolean {
    return this.#heard > this.seen || (this.nextAt !== null && this.nextAt <= this.#lease.now());
  }

  /** False while the session must wait for its concurrency key. One place in the key's queue is good for one turn. */
  get mayStartTurn(): boolean {
    return this.#admitted === undefined || (this.#admitted !== null && !this.#taken.has(this.#admitted));
  }

  /** Resolves once the mail that has been heard of is in view. Undefined if it already is. */
  catchingUp(): Promise<void> | undefined {
    return this.#reading || this.#heard > this.seen
      ? new Promise((resolve) => this.#onCaughtUp.push(resolve))
      : undefined;
  }

  /** Reads the inbox again. Calls must not overlap. With `all`, hidden items come into view too. */
  async refresh(options?: { all?: boolean }): Promise<void> {
    this.#heard = this.seen;
    this.#reading = true;
    const inbox = await this.#lease.persist(() => this.#store.inbox(this.#lease.uid, options));
    this.#reading = false;
    if (!inbox) return;
    const listed = new Set(inbox.items.map((item) => item.id));
    this.#items = new Map(inbox.items.filter((item) => !this.#taken.has(item.id)).map((item) => [item.id, item]));
    // An item that is no longer listed has been consumed for good, unless it is merely out of view.
    if (!inbox.more && inbox.nextAt === null) this.#taken = new Set([...this.#taken].filter((id) => listed.has(id)));
    this.seen = inbox.delivered;
    this.more = inbox.more;
    this.#admitted = inbox.admitted;
    this.nextAt = inbox.nextAt;
    this.#heard = Math.max(this.#heard, this.seen);
    if (this.#heard === this.seen) for (const resolve of this.#onCaughtUp.splice(0)) resolve();
  }

  /** The items of these kinds, in order of delivery. */
  list<Kind extends MailBody['kind']>(...kinds: Kind[]): Item<Kind>[] {
    if (this.#items.size === 0) return [];
    const wanted: readonly string[] = kinds;
    return [...this.#items.values()].filter((item): item is Item<Kind> => wanted.includes(item.body.kind));
  }

  /** Consumes an item, in the same commit as the event that the caller appends for it. */
  take(item: InboxItem): void {
    this.#items.delete(item.id);
    this.#taken.add(item.id);
    this.onTake(item);
  }
}
