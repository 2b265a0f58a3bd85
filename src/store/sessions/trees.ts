import type { SessionRow } from '../../kernel/store.js';
import type { Dialect, Sql } from '../database.js';
import { type SessionColumns, toSessionRow } from './rows.js';

const PAGE_ROOTS = 500;

/** Locks a root and all of its descendants, and returns them with parents before their children. */
export async function lockTree(sql: Sql, dialect: Dialect, root: string): Promise<SessionRow[]> {
  const query = `select * from perdure.sessions where root = ? order by uid ${dialect.lock}`;
  // A commit that held one of the locks may have made a child, which only the next look sees.
  for (let known = -1; ; ) {
    const rows = await sql.all<SessionColumns>(query, [root]);
    if (rows.length === known) return rows.map(toSessionRow).sort((a, b) => a.depth - b.depth);
    known = rows.length;
  }
}

/**
 * Makes a tenant's removals and imports take turns. Otherwise two removals could each leave a shared history for the
 * other's fork, and an import could lean on one that is being freed.
 */
export async function lockHistories(sql: Sql, dialect: Dialect, tenant: string): Promise<void> {
  await sql.insert('tenants', [{ name: tenant }], 'on conflict do nothing');
  await sql.all(`select name from perdure.tenants where name = ? ${dialect.lock}`, [tenant]);
}

/** The `uid`s of a tenant's roots that were made before a time, oldest first. */
export async function* rootsOf(
  sql: Sql,
  tenant: string,
  before: number = Number.MAX_SAFE_INTEGER,
): AsyncGenerator<string> {
  const query = `select uid, created_at from perdure.sessions
    where tenant = ? and depth = 0 and created_at < ? and (created_at, uid) > (?, ?) order by created_at, uid limit ${PAGE_ROOTS}`;
  for (let last = { uid: '', created_at: -1 }; ; ) {
    const rows = await sql.all<typeof last>(query, [tenant, before, last.created_at, last.uid]);
    if (rows.length === 0) return;
    for (last of rows) yield last.uid;
  }
}

// One that is between turns counts if it has a message on its way, as a schedule does.
const UNFINISHED = `(status in ('running', 'waiting') or due_at is not null) and (? = '' or tenant = ?)`;

/** Of one tenant, or of all, children included. */
export async function countUnfinished(sql: Sql, tenant = ''): Promise<number> {
  const query = `select count(*) as count from perdure.sessions where ${UNFINISHED} and harness not like 'perdure.%'`;
  return (await sql.all<{ count: number }>(query, [tenant, tenant]))[0]?.count ?? 0;
}

/** A page of those sessions, in order of `uid`. */
export async function unfinishedAfter(
  sql: Sql,
  tenant: string | undefined,
  uid: string,
  limit: number,
): Promise<SessionRow[]> {
  const query = `select * from perdure.sessions where uid > ? and ${UNFINISHED} order by uid limit ?`;
  return (await sql.all<SessionColumns>(query, [uid, tenant ?? '', tenant ?? '', limit])).map(toSessionRow);
}

/** Every session that is in a turn, the soonest due first. It reads them all, so it is for small stores such as a test's. */
export function liveSessions(sql: Sql): Promise<{ status: string; due_at: number | null }[]> {
  return sql.all("select status, due_at from perdure.sessions where status in ('running', 'waiting') order by due_at");
}

/** The names of the budgets that a session draws on. */
export function budgetsOf({ settings }: Pick<SessionRow, 'settings'>): string[] {
  const { budgets } = settings.inherited;
  return Array.isArray(budgets) ? budgets.map(String) : [];
}
