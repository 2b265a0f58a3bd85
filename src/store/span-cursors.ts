import type { Database, Dialect } from './database.js';

/** How far a session's spans have been exported. Its log is read again from `turn_seq`, where its open turn begins. */
export type SpanCursor = { uid: string; seq: number; turn_seq: number };

/** `busy_until` is a lease, so that two workers do not send the same spans. */
export function spanCursorsTable({ key, integer }: Dialect): string {
  return `
    create table perdure.span_cursors (
      uid ${key} primary key,
      seq ${integer} not null,
      turn_seq ${integer} not null,
      busy_until ${integer} not null
    );`;
}

/** Sessions that changed in the last `withinMs`, and have events past their cursors. */
export async function sessionsBehind(database: Database, withinMs: number): Promise<string[]> {
  const rows = await database.all<{ uid: string }>(
    `select sessions.uid from perdure.sessions left join perdure.span_cursors on span_cursors.uid = sessions.uid
     where updated_at + ? > NOW_MS and sessions.seq > coalesce(span_cursors.seq, 0)`,
    [withinMs],
  );
  return rows.map(({ uid }) => uid);
}

/** Leases those of the sessions' cursors that no one else holds. */
export function takeCursors(database: Database, uids: readonly string[], leaseMs: number): Promise<SpanCursor[]> {
  return database.transaction(async (sql, time) => {
    const now = Math.floor(time);
    const fresh = uids.toSorted().map((uid) => ({ uid, seq: 0, turn_seq: 0, busy_until: 0 }));
    await sql.insert('span_cursors', fresh, 'on conflict (uid) do nothing');
    const free = await sql.all<SpanCursor>(
      `select uid, seq, turn_seq from perdure.span_cursors where uid in (?) and busy_until <= ? ${database.dialect.lockOrSkip}`,
      [uids, now],
    );
    await sql.update(
      'span_cursors',
      'uid',
      free.map(({ uid }) => ({ uid, busy_until: now + leaseMs })),
    );
    return free;
  });
}

export function releaseCursors(database: Database, cursors: readonly SpanCursor[]): Promise<void> {
  const rows = cursors.map((cursor) => ({ ...cursor, busy_until: 0 }));
  return database.transaction((sql) => sql.update('span_cursors', 'uid', rows));
}
