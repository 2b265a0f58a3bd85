import { pairKey, type Sql } from '../../store/database.js';

/** Whether any of these sessions has ever been sent mail with this id, read or not. */
export async function wasDelivered(sql: Sql, uids: readonly string[], mailId: string): Promise<boolean> {
  const keys = uids.map((uid) => pairKey(uid, mailId));
  return (await sql.all('select key from perdure.inbox where key in (?)', [keys])).length > 0;
}
