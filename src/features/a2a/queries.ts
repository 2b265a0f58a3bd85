import type { KnownType } from '../../conversation/known-event.js';
import type { Sql } from '../../store/database.js';

export async function hasOpenTurn(sql: Sql, uid: string): Promise<boolean> {
  const [last] = await sql.all<{ type: KnownType }>(
    "select type from perdure.events where uid = ? and type in ('turn.started', 'turn.retried', 'turn.ended') order by seq desc limit 1",
    [uid],
  );
  return last !== undefined && last.type !== 'turn.ended';
}
