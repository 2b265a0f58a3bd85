import { type Clock, deadlineIn } from '../kernel/clock.js';
import { isPerdureError, PerdureError } from '../kernel/errors.js';
import type {
  ClaimQuery,
  Claims,
  Commit,
  Delivery,
  DeliveryRules,
  EventRow,
  Hint,
  History,
  Inbox,
  LeaseId,
  Mail,
  NewSession,
  ParsedPage,
  Pulse,
  Receipt,
  SessionRow,
  Snapshot,
  Store,
} from '../kernel/store.js';
import { onlyAppends } from './commit/append.js';
import type { Beginning } from './commit/batch.js';
import { GroupCommit } from './commit/group.js';
import { type Database, storeTime } from './database.js';
import { LogReads } from './log-reads.js';
import { Reads } from './reads.js';
import { claim } from './sessions/claim.js';
import type { Passes } from './sessions/priority.js';

// Sessions that wait for the disk try again more often than this.
const FULL_FOR_MS = 3000;

type Queues = readonly [GroupCommit, GroupCommit];

/** The kernel's store, written once for both databases. */
export class SqlStore implements Store {
  readonly database: Database;
  readonly #reads: Reads;
  readonly #logs: LogReads;
  readonly #queues: Queues;
  /** For commits that only append. */
  readonly #quickQueues: Queues;
  readonly #listeners = new Set<(hint: Hint) => void>();
  readonly #clock: Clock;
  readonly #passes: Passes = new Map();
  #unsubscribe: (() => void) | undefined;
  #full: { message: string; since: number; isOver(): boolean } | undefined;

  constructor(database: Database, clock: Clock) {
    this.database = database;
    this.#clock = clock;
    const queue = (): GroupCommit =>
      new GroupCommit(
        database,
        clock,
        (hint) => this.announce(hint),
        (error) => this.noteFailure(error),
      );
    const first = queue();
    // With two, a server works on one transaction while this process prepares the other. SQLite has one writer.
    const alone = database.dialect.name === 'sqlite';
    this.#queues = [first, alone ? first : queue()];
    this.#quickQueues = alone ? this.#queues : [queue(), queue()];
    this.#reads = new Reads(database, clock);
    this.#logs = new LogReads(database, clock);
  }

  /** Set while writes fail for want of space. Reads still work then, so nothing else would show it. */
  get full(): { message: string; since: number } | undefined {
    const full = this.#full;
    return full && !full.isOver() ? { message: full.message, since: full.since } : undefined;
  }

  noteFailure(error: unknown): void {
    if (!isPerdureError(error, 'store_full')) return;
    const since = this.full?.since ?? Math.floor(this.#clock.now());
    this.#full = { message: error.message, since, isOver: deadlineIn(this.#clock, FULL_FOR_MS) };
  }

  async create(session: NewSession, mail: readonly Mail[], beginning?: Beginning): Promise<boolean> {
    const needs = { create: session, mail: mail.map((item) => ({ to: session.uid, mail: item })) };
    const created = await queueOf(this.#queues, session.uid).write(needs, (batch) =>
      batch.create(session, mail, beginning),
    );
    if (created === 'orphan')
      throw new PerdureError('not_found', `The session that "${session.id}" forks has been deleted.`);
    return created;
  }

  deliver(uid: string, mail: Mail, rules?: DeliveryRules): Promise<Delivery> {
    return queueOf(this.#queues, uid).write({ mail: [{ to: uid, mail }] }, (batch) => batch.deliver(uid, mail, rules));
  }

  commit(commit: Commit): Promise<Receipt | 'fenced'> {
    const queues = onlyAppends(commit) ? this.#quickQueues : this.#queues;
    return queueOf(queues, commit.uid).write({ commit, mail: commit.sends }, (batch) => batch.commit(commit));
  }

  claim(query: ClaimQuery): Promise<Claims> {
    // On a full disk a live worker cannot renew its leases, yet a claim may still fit in a page.
    const noTakeovers = query.noTakeovers || this.full !== undefined;
    return claim(this.database, { ...query, noTakeovers }, this.#passes).catch((error) => {
      this.noteFailure(error);
      throw error;
    });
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

  async handBack(leases: readonly LeaseId[]): Promise<void> {
    await this.database.transaction(async (sql, now) => {
      const query = `select uid, epoch, owner, crashes from perdure.sessions where uid in (?) order by uid ${this.database.dialect.lock}`;
      const rows = await sql.all<LeaseId & { owner: string | null; crashes: number }>(query, [
        leases.map(({ uid }) => uid),
      ]);
      const epochs = new Map(leases.map(({ uid, epoch }) => [uid, epoch]));
      const held = rows.filter(({ uid, epoch, owner }) => owner !== null && epochs.get(uid) === epoch);
      // Whoever took one of them over has counted a crash that was none.
      const blamed = rows.filter(({ uid, epoch, crashes }) => crashes > 0 && epochs.get(uid) !== epoch);
      await sql.update(
        'sessions',
        'uid',
        held.map(({ uid }) => ({ uid, owner: null, due_at: now })),
      );
      await sql.update(
        'sessions',
        'uid',
        blamed.map(({ uid, crashes }) => ({ uid, crashes: crashes - 1 })),
      );
    });
    this.announce({ due: true });
  }

  now(): Promise<number> {
    return storeTime(this.database);
  }

  pulse(uids: readonly string[]): Promise<Pulse[]> {
    return this.database.all('select uid, epoch, seq, delivered, status from perdure.sessions where uid in (?)', [
      uids,
    ]);
  }

  find(tenant: string, id: string): Promise<SessionRow | undefined> {
    return this.#reads.find(tenant, id);
  }

  inbox(uid: string, { all = false }: { all?: boolean } = {}): Promise<Inbox> {
    return this.#reads.inbox(uid, all);
  }

  read(session: History, after: number, limit: number): Promise<EventRow[]> {
    return this.#logs.rows(session, after, limit);
  }

  readParsed(session: History, after: number, limit: number): Promise<ParsedPage> {
    return this.#logs.parsed(session, after, limit);
  }

  snapshot(session: History): Promise<Snapshot | undefined> {
    return this.#reads.snapshot(session);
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
    await Promise.all([...this.#queues, ...this.#quickQueues].map((queue) => queue.idle()));
    this.#unsubscribe?.();
    await this.database.close();
  }

  #tell(hint: Hint): void {
    for (const listener of this.#listeners) listener(hint);
  }
}

/** Mail to a session keeps to one queue, so that it stays in order. A session has one commit under way at a time. */
function queueOf(queues: Queues, uid: string): GroupCommit {
  return queues[uid.charCodeAt(uid.length - 1) % 2 === 0 ? 0 : 1];
}
