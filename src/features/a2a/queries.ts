import type { KnownType } from '../../conversation/known-event.js';
import { pairKey, type Sql } from '../../store/database.js';

/** Whether a session has ever been sent mail with this id, read or not. */
export async function wasDelivered(sql: Sql, uid: string, mailId: string): Promise<boolean> {
  return (await sql.all('select key from perdure.inbox where key = ?', [pairKey(uid, mailId)])).length > 0;
}

export async function hasOpenTurn(sql: Sql, uid: string): Promise<boolean> {
  const [last] = await sql.all<{ type: KnownType }>(
    "select type from perdure.events where uid = ? and type in ('turn.started', 'turn.retried', 'turn.ended') order by seq desc limit 1",
    [uid],
  );
  return last !== undefined && last.type !== 'turn.ended';
}
