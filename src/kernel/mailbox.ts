import type { Lease } from './lease.js';
import type { InboxItem, MailBody, Store } from './store.js';

type Item<Kind extends MailBody['kind']> = InboxItem & { body: MailBody & { kind: Kind } };

/** A worker's view of one session's inbox. */
export class Mailbox {
  /** The deliveries that this view reflects. */
  seen = 0;
  /** More messages are queued behind those in view. */
  more = false;
  /** When the next hidden item comes due. */
  nextAt: number | null = null;
  #items = new Map<string, InboxItem>();
  /** Taken here, but perhaps not yet committed as consumed, so a read may still list them. */
  #taken = new Set<string>();
  readonly #store: Store;
  readonly #lease: Lease;
  readonly #consume: (item: InboxItem) => void;

  constructor(store: Store, lease: Lease, consume: (item: InboxItem) => void) {
    this.#store = store;
    this.#lease = lease;
    this.#consume = consume;
  }

  /** Reads the inbox again. Calls must not overlap. With `all`, hidden items come into view too. */
  async refresh(options?: { all?: boolean }): Promise<void> {
    const inbox = await this.#lease.persist(() => this.#store.inbox(this.#lease.uid, options));
    if (!inbox) return;
    const listed = new Set(inbox.items.map((item) => item.id));
    this.#items = new Map(inbox.items.filter((item) => !this.#taken.has(item.id)).map((item) => [item.id, item]));
    // An item that is no longer listed has been consumed for good, unless it is merely out of view.
    if (!inbox.more && inbox.nextAt === null) this.#taken = new Set([...this.#taken].filter((id) => listed.has(id)));
    this.seen = inbox.delivered;
    this.more = inbox.more;
    this.nextAt = inbox.nextAt;
  }

  /** The items of these kinds, in order of delivery. */
  list<Kind extends MailBody['kind']>(...kinds: Kind[]): Item<Kind>[] {
    const wanted: readonly string[] = kinds;
    return [...this.#items.values()].filter((item): item is Item<Kind> => wanted.includes(item.body.kind));
  }

  /** Consumes an item, in the same commit as the event that the caller appends for it. */
  take(item: InboxItem): void {
    this.#items.delete(item.id);
    this.#taken.add(item.id);
    this.#consume(item);
  }
}
