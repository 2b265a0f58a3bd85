import type { Clock } from '../kernel/clock.js';
import { PerdureError } from '../kernel/errors.js';
import type {
  ClaimQuery,
  Claims,
  Commit,
  Delivery,
  DeliveryRules,
  EventRow,
  Hint,
  Inbox,
  LeaseId,
  Mail,
  NewSession,
  Pulse,
  Receipt,
  SessionRow,
  Snapshot,
  Store,
} from '../kernel/store.js';
import { claim } from './claim.js';
import type { Database } from './database.js';
import { GroupCommit } from './group-commit.js';
import { type SessionColumns, toSessionRow } from './session-rows.js';

type History = Pick<NewSession, 'uid' | 'lineage'>;
type InboxColumns = {
  key: string | null;
  number: number;
  kind: string | null;
  body: string | null;
  due_at: number | null;
};

// Messages can be large and are handled one at a time, so a worker sees only the first few.
const MESSAGES_IN_VIEW = 16;

/** The kernel's store, written once for both databases. */
export class SqlStore implements Store {
  readonly database: Database;
  readonly #writes: GroupCommit;
  readonly #listeners = new Set<(hint: Hint) => void>();
  #unsubscribe: (() => void) | undefined;

  constructor(database: Database, clock: Clock) {
    this.database = database;
    this.#writes = new GroupCommit(database, clock, (hint) => this.announce(hint));
  }

  async create(session: NewSession, mail: readonly Mail[]): Promise<boolean> {
    const needs = { create: session, mail: mail.map((item) => ({ to: session.uid, mail: item })) };
    const created = await this.#writes.write(needs, (batch) => batch.create(session, mail));
    if (created === 'orphan')
      throw new PerdureError('not_found', `The session that "${session.id}" forks has been deleted.`);
    return created;
  }

  deliver(uid: string, mail: Mail, rules?: DeliveryRules): Promise<Delivery> {
    return this.#writes.write({ mail: [{ to: uid, mail }] }, (batch) => batch.deliver(uid, mail, rules));
  }

  commit(commit: Commit): Promise<Receipt | 'fenced'> {
    return this.#writes.write({ commit, mail: commit.sends }, (batch) => batch.commit(commit));
  }

  claim(query: ClaimQuery): Promise<Claims> {
    return claim(this.database, query);
  }

  renew(leases: readonly LeaseId[], leaseMs: number): Promise<string[]> {
    const epochs = new Map(leases.map(({ uid, epoch }) => [uid, epoch]));
    return this.database.transaction(async (sql, now) => {
      const query = `select uid, epoch from perdure.sessions where uid in (?) and owner is not null order by uid ${this.database.dialect.lock}`;
      const held = (await sql.all<LeaseId>(query, [[...epochs.keys()]])).filter(
        ({ uid, epoch }) => epochs.get(uid) === epoch,
      );
      await sql.update(
        'sessions',
        'uid',
        held.map(({ uid }) => ({ uid, due_at: now + leaseMs })),
      );
      return held.map(({ uid }) => uid);
    });
  }

  pulse(uids: readonly string[]): Promise<Pulse[]> {
    return this.database.all('select uid, epoch, seq, delivered from perdure.sessions where uid in (?)', [uids]);
  }

  async find(tenant: string, id: string): Promise<SessionRow | undefined> {
    const [row] = await this.database.all<SessionColumns>(
      'select * from perdure.sessions where tenant = ? and id = ?',
      [tenant, id],
    );
    return row && toSessionRow(row);
  }

  async inbox(uid: string, { all = false }: { all?: boolean } = {}): Promise<Inbox> {
    const pending = 'perdure.inbox where uid = ? and body is not null';
    const listed = `select key, number, kind, body, due_at from ${pending} ${all ? '' : 'and due_at <= NOW_MS'}`;
    // One statement, so that the count of deliveries and the items are of the same moment.
    const rows = await this.database.all<InboxColumns>(
      `select null as key, delivered as number, null as kind, null as body, (select min(due_at) from ${pending} and due_at > NOW_MS) as due_at
       from perdure.sessions where uid = ?
       union all ${listed} and kind <> 'message'
       union all select * from (${listed} and kind = 'message' order by number limit ${MESSAGES_IN_VIEW}) first`,
      [uid, uid, uid, uid],
    );
    const header = rows.find(({ key }) => key === null);
    const items = rows.flatMap(({ key, number, body, due_at }) =>
      key === null || body === null
        ? []
        : { id: key.slice(uid.length + 1), number, body: JSON.parse(body), at: due_at ?? 0 },
    );
    return {
      items: items.sort((a, b) => a.number - b.number),
      delivered: header?.number ?? 0,
      more: rows.filter(({ kind }) => kind === 'message').length === MESSAGES_IN_VIEW,
      nextAt: header?.due_at ?? null,
    };
  }

  async read({ uid, lineage }: History, after: number, limit: number): Promise<EventRow[]> {
    const rows: EventRow[] = [];
    const end = after + limit;
    let from = after;
    for (const segment of [...lineage, { uid, seq: end }]) {
      const to = Math.min(segment.seq, end);
      if (to <= from) continue;
      const query =
        'select seq, type, time, data, hash from perdure.events where uid = ? and seq > ? and seq <= ? order by seq';
      rows.push(...(await this.database.all<EventRow>(query, [segment.uid, from, to])));
      from = to;
    }
    return rows;
  }

  async snapshot({ uid, lineage }: History): Promise<Snapshot | undefined> {
    for (const segment of [{ uid, seq: Number.MAX_SAFE_INTEGER }, ...lineage.toReversed()]) {
      const query = 'select seq, version, data from perdure.snapshots where uid = ? and seq <= ?';
      const [snapshot] = await this.database.all<Snapshot>(query, [segment.uid, segment.seq]);
      if (snapshot) return snapshot;
    }
    return undefined;
  }

  onHint(listener: (hint: Hint) => void): () => void {
    this.#listeners.add(listener);
    this.#unsubscribe ??= this.database.subscribe((hint) => this.#tell(hint));
    return () => {
      this.#listeners.delete(listener);
      if (this.#listeners.size > 0) return;
      this.#unsubscribe?.();
      this.#unsubscribe = undefined;
    };
  }

  /** Tells this process and others that something has changed. */
  announce(hint: Hint): void {
    this.database.publish(hint);
    this.#tell(hint);
  }

  async close(): Promise<void> {
    await this.#writes.idle();
    this.#unsubscribe?.();
    await this.database.close();
  }

  #tell(hint: Hint): void {
    for (const listener of this.#listeners) listener(hint);
  }
}
