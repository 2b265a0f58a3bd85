import type { SessionColumns } from './rows.js';

/** Finds a tenant's due sessions that meet one more condition, in an order. */
export type FindDue = (condition: string, order: string, limit: number) => Promise<SessionColumns[]>;

// Once a session has waited this long, higher priorities may pass it only this many times in a row.
const PATIENCE_MS = 2000;
const MOST_PASSES = 4;

/** By tenant, how many claims in a row have passed over a session that is out of patience. */
export type Passes = Map<string, number>;

/** A tenant's due sessions in the order of their claims, each with the count of passes that its claim would leave. */
export async function byPriority(
  find: FindDue,
  oldest: readonly SessionColumns[],
  { limit, now, passes }: { limit: number; now: number; passes: number },
): Promise<{ session: SessionColumns; passes: number }[]> {
  const ranked: SessionColumns[] = [];
  // One query for each index, since sessions without a priority are not in that of priorities.
  for (const [condition, order] of [
    ['priority <> 0 and priority > 0', 'priority desc, due_at'],
    ['priority = 0', 'due_at'],
    ['priority <> 0 and priority < 0', 'priority desc, due_at'],
  ] as const)
    if (ranked.length < limit) ranked.push(...(await find(condition, order, limit - ranked.length)));

  const ordered = new Map<string, { session: SessionColumns; passes: number }>();
  const first = (sessions: readonly SessionColumns[]): SessionColumns | undefined =>
    sessions.find(({ uid }) => !ordered.has(uid));
  for (let count = passes; ordered.size < limit; ) {
    const waiting = first(oldest);
    const impatient = waiting !== undefined && now - (waiting.due_at ?? now) >= PATIENCE_MS;
    const session = impatient && count >= MOST_PASSES ? waiting : (first(ranked) ?? waiting);
    if (!session) break;
    count = impatient && session.uid !== waiting.uid ? count + 1 : 0;
    ordered.set(session.uid, { session, passes: count });
  }
  return [...ordered.values()];
}
