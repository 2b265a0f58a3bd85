import type { SessionRow } from '../../kernel/store.js';
import { concurrencyKeyOf } from '../../store/sessions/rows.js';
import type { SqlStore } from '../../store/sql-store.js';
import { hasOpenTurn } from '../a2a/queries.js';

/** The session's concurrency key, if it has input and must wait for that key. */
export async function awaitedKeyOf(store: SqlStore, session: SessionRow): Promise<string | undefined> {
  const key = concurrencyKeyOf(session);
  if (key === undefined || session.status !== 'running') return undefined;
  const { admitted } = await store.inbox(session.uid);
  return admitted === null && !(await hasOpenTurn(store.database, session.uid)) ? key : undefined;
}
