import { PerdureError } from '../../kernel/errors.js';
import { chainHash } from '../../kernel/ids.js';
import type { EventRow, Segment } from '../../kernel/store.js';
import type { Row, Sql } from '../database.js';
import type { LineOf } from './lines.js';

const PAGE_EVENTS = 500;
const PAGE_CHARS = 4_000_000;

/** Checks one imported session's hash chain from its first event to its last, and stores the events that are new. */
export class ImportedLog {
  readonly #sql: Sql;
  readonly #session: LineOf<'session'>;
  /** `stored` is how far the store already has the segment's log, and `live` says that its session is there too. */
  readonly #segments: (Segment & { stored: number; live: boolean })[] = [];
  #seq = 0;
  #head = '';
  #rows: Row[] = [];
  #chars = 0;

  constructor(sql: Sql, session: LineOf<'session'>) {
    this.#sql = sql;
    this.#session = session;
  }

  /** Call it before the session's own row is stored. */
  async open(): Promise<void> {
    const { lineage, uid: own, seq: end, id } = this.#session;
    for (const { uid, seq } of [...lineage, { uid: own, seq: end }]) {
      if (seq < (this.#segments.at(-1)?.seq ?? 0) || this.#segments.some((segment) => segment.uid === uid))
        throw new PerdureError('invalid_input', `The lineage of session "${id}" is out of order.`);
      const [found] = await this.#sql.all<{ stored: number | null; live: number }>(
        'select (select max(seq) from perdure.events where uid = ?) as stored, (select count(*) from perdure.sessions where uid = ?) as live',
        [uid, uid],
      );
      const stored = found?.stored ?? 0;
      // Its next event would collide with one that a fork inherits.
      if (uid === own && stored > end) throw this.#diverged();
      this.#segments.push({ uid, seq, stored, live: Boolean(found?.live) });
    }
  }

  async add({ seq, type, time, data, hash }: LineOf<'event'>): Promise<void> {
    const segment = this.#segments.find((each) => each.seq >= seq);
    if (!segment || seq <= this.#seq) throw new PerdureError('invalid_input', `Event ${seq} is out of place.`);
    await this.#readStored(seq - 1);
    const row = { seq, type, time, data: JSON.stringify(data), hash };
    if (chainHash(this.#head, row) !== hash)
      throw new PerdureError('invalid_input', `Event ${seq} does not match its hash: it has been changed or damaged.`);
    if (seq <= segment.stored) {
      await this.#readStored(seq);
      if (this.#head !== hash) throw this.#diverged();
      return;
    }
    // Only its own worker may add to the log of a session that is here.
    if (segment.live) throw this.#diverged();
    this.#seq = seq;
    this.#head = hash;
    this.#rows.push({ uid: segment.uid, ...row });
    this.#chars += row.data.length;
    if (this.#rows.length >= PAGE_EVENTS || this.#chars >= PAGE_CHARS) await this.#flush();
  }

  async close(): Promise<void> {
    const { id, seq, head } = this.#session;
    await this.#readStored(seq);
    await this.#flush();
    if (this.#head !== head)
      throw new PerdureError('invalid_input', `The log of session "${id}" ends with the wrong hash.`);
  }

  /** Follows the chain through events that the store already has. */
  async #readStored(upTo: number): Promise<void> {
    while (this.#seq < upTo) {
      const segment = this.#segments.find(({ seq }) => seq > this.#seq);
      const rows = await this.#sql.all<EventRow>(
        'select seq, type, time, data, hash from perdure.events where uid = ? and seq > ? and seq <= ? order by seq',
        [segment?.uid ?? '', this.#seq, Math.min(upTo, segment?.seq ?? 0, this.#seq + PAGE_EVENTS)],
      );
      if (rows[0]?.seq !== this.#seq + 1)
        throw new PerdureError('invalid_input', `Event ${this.#seq + 1} of session "${this.#session.id}" is missing.`);
      for (const row of rows) {
        if (chainHash(this.#head, row) !== row.hash) throw this.#diverged();
        this.#seq = row.seq;
        this.#head = row.hash;
      }
    }
  }

  async #flush(): Promise<void> {
    if (this.#rows.length > 0) await this.#sql.insert('events', this.#rows);
    this.#rows = [];
    this.#chars = 0;
  }

  #diverged(): PerdureError {
    return new PerdureError(
      'conflict',
      `This store has another version of the history of session "${this.#session.id}". Import it into another store.`,
    );
  }
}
