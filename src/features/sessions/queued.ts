import type { SessionRow } from '../../kernel/store.js';
import { concurrencyKeyOf, queueOf } from '../../store/sessions/rows.js';
import type { SqlStore } from '../../store/sql-store.js';
import { hasOpenTurn } from '../a2a/queries.js';

/** The session's concurrency key, and the id of the session that has it, if this one has input and must wait for that key. */
export async function awaitedKeyOf(
  store: SqlStore,
  session: SessionRow,
): Promise<{ key: string; holder: string | undefined } | undefined> {
  const key = concurrencyKeyOf(session);
  if (key === undefined || session.status !== 'running') return undefined;
  const { admitted } = await store.inbox(session.uid);
  if (admitted !== null || (await hasOpenTurn(store.database, session.uid))) return undefined;
  const [holder] = await store.database.all<{ id: string }>(
    'select id from perdure.sessions where uid = (select holder from perdure.turn_queues where key = ?)',
    [queueOf(session)],
  );
  return { key, holder: holder?.id };
}
