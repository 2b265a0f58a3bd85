import { onTestFinished } from 'vitest';
import { mintUid } from '../../src/kernel/ids.js';
import { noUsage } from '../../src/kernel/journal.js';
import type { ClaimQuery, Commit, Mail, NewSession, Store } from '../../src/kernel/store.js';
import { openDatabase, openStore } from '../../src/store/open.js';
import { MIGRATIONS, migrate } from '../../src/store/schema/migrations.js';

export const HOUR_MS = 3_600_000;

/** A connection that is closed when the test ends. */
export async function connect(db: string) {
  const store = await openStore(db);
  onTestFinished(() => store.close());
  return store;
}

/** Makes `db` an empty store as Perdure 0.1.0 would: at format 6, without the later migrations. */
export async function olderStore(db: string) {
  const database = await openDatabase(db);
  await migrate(database, MIGRATIONS.slice(0, 6));
  await database.close();
  return db;
}

export function newSession(fields: Partial<NewSession> = {}): NewSession {
  const uid = mintUid();
  const place = { root: uid, parent: null, depth: 0, lineage: [], head: '' };
  return { uid, tenant: 't', id: uid, harness: 'h', ...place, settings: { inherited: {}, own: {} }, ...fields };
}

export function message(id: string, fields: Partial<Mail> = {}): Mail {
  return { id, body: { kind: 'message', input: id }, ...fields };
}

/** Stores a session that is due, with one message. */
export async function start(store: Store, fields: Partial<NewSession> = {}) {
  const session = newSession(fields);
  await store.create(session, [message('start')]);
  return session;
}

export async function claim(store: Store, query: Partial<ClaimQuery> = {}) {
  return (await store.claim({ owner: 'w', harnesses: ['h'], limit: 100, leaseMs: HOUR_MS, ...query })).claimed;
}

/** Claims one session, and numbers its commits as a worker would. A lease of 0 ms has run out at once. */
export async function lease(store: Store, session: NewSession, query: Partial<ClaimQuery> = {}) {
  const claimed = (await claim(store, { roots: [session.root], ...query })).find(({ uid }) => uid === session.uid);
  if (!claimed) throw new Error('The session was not due.');
  let [number, seq] = [0, claimed.session.seq];
  /** The next commit, with one event for each of `texts`. */
  const next = (texts: string[] = [], fields: Partial<Commit> = {}): Commit => ({
    uid: claimed.uid,
    epoch: claimed.epoch,
    number: ++number,
    after: seq,
    summary: { usage: noUsage() },
    events: texts.map((text) => ({
      seq: ++seq,
      type: 'note',
      time: 1e12,
      data: JSON.stringify(text),
      hash: `h${seq}`,
    })),
    ...{ consume: [], sends: [], opened: [], closed: [], settle: [], reserve: [] },
    ...fields,
  });
  return {
    ...claimed,
    next,
    commit: (texts?: string[], fields?: Partial<Commit>) => store.commit(next(texts, fields)),
  };
}

/** Starts a session and claims it. */
export async function running(store: Store, fields: Partial<NewSession> = {}) {
  return lease(store, await start(store, fields));
}

export async function textsOf(store: Store, session: NewSession, after = 0, limit = 1000) {
  return (await store.read(session, after, limit)).map(({ data }) => JSON.parse(data));
}

export async function mailOf(store: Store, uid: string, options?: { all?: boolean }) {
  return (await store.inbox(uid, options)).items.map(({ id }) => id);
}

export function approval(id: string): Commit['opened'][number] {
  return { id, sessionId: 's', kind: 'approval', tool: 'pay', args: { id }, message: 'Well?', key: `k-${id}`, turn: 1 };
}

export function answer(id: string, answers: string): Mail {
  return { id, answers, body: { kind: 'event', type: 'request.answered', data: {} } };
}

export function rest(status: 'waiting' | 'completed' | 'failed', seen = 1, wakeAt: number | null = null) {
  return { release: { status, wakeAt, seen } };
}
