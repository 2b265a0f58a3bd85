import type { Commit } from '../../kernel/store.js';
import type { Database, Sql } from '../database.js';

/** By `uid`, the count of deliveries of each session whose commit was written. */
export type Appended = Map<string, number>;

type EventColumns = { uid: string; seq: number; type: string; time: number; hash: string; data: string };

/** Most commits only add events to their own log, so there is nothing to look up or decide before writing them. */
export function onlyAppends(commit: Commit): boolean {
  const { consume, sends, opened, closed, settle, reserve } = commit;
  const others = consume.length + sends.length + opened.length + closed.length + settle.length + reserve.length;
  return (
    others === 0 && !commit.release && !commit.dropHolds && !commit.snapshot && !commit.recovered && !commit.effects
  );
}

/**
 * Writes each of these commits that follows the last one under a lease that is still held. The rest are left untouched,
 * for a batch to decide about: they may be repeats, or fenced.
 */
export function append(database: Database, commits: readonly Commit[]): Promise<Appended> {
  return database.append?.(commits) ?? database.transaction((sql, now) => appendEach(sql, commits, now));
}

// SQLite's form. PostgreSQL's is in postgres/append.ts.
const ADVANCE = `update perdure.sessions
  set seq = ?, head = coalesce(?, head), commits = commits + 1, crashes = crashes * ?, summary = ?, updated_at = ?
  where uid = ? and epoch = ? and owner is not null and commits + 1 = ? and seq = ?`;
// `returning` would take longer than both statements do.
const IF_ADVANCED = 'select delivered from perdure.sessions where uid = ? and changes() = 1';

async function appendEach(sql: Sql, commits: readonly Commit[], now: number): Promise<Appended> {
  const appended: Appended = new Map();
  const written: Commit[] = [];
  for (const commit of commits) {
    const { uid, epoch, number, after, events, progress, summary } = commit;
    const head = events.at(-1)?.hash ?? null;
    const values = [
      after + events.length,
      head,
      progress ? 0 : 1,
      JSON.stringify(summary),
      now,
      uid,
      epoch,
      number,
      after,
    ];
    await sql.all(ADVANCE, values);
    const row = (await sql.all<{ delivered: number }>(IF_ADVANCED, [uid]))[0];
    if (!row) continue;
    appended.set(uid, row.delivered);
    written.push(commit);
  }
  await sql.insert('events', eventRows(written));
  return appended;
}

export function eventRows(commits: readonly Commit[]): EventColumns[] {
  const rows: EventColumns[] = [];
  for (const { uid, events } of commits)
    for (const { seq, type, time, hash, data } of events) rows.push({ uid, seq, type, time, hash, data });
  return rows;
}
