import type { Sql } from '../database.js';

/** How long until the last lease on a session of this tree runs out, unless it is renewed. 0 if there is none. */
export async function leasedForMs(sql: Sql, root: string): Promise<number> {
  const rows = await sql.all<{ left_ms: number }>(
    'select due_at - NOW_MS as left_ms from perdure.sessions where root = ? and owner is not null order by due_at desc limit 1',
    [root],
  );
  return Math.max(0, Number(rows[0]?.left_ms ?? 0));
}

/** Makes every lease run out now, so that a test of crashes need not wait. The next claim still fences its holder. */
export async function expireLeases(sql: Sql): Promise<void> {
  await sql.all('update perdure.sessions set due_at = 0 where owner is not null');
}
