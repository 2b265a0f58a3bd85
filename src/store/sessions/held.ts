import { CODE_CAUSE } from '../../kernel/store.js';
import type { Database, Dialect, Sql } from '../database.js';

/** Of the sessions that one outage holds, one wakes this often to see whether it is over. */
const PROBE_SPACING_MS = 1000;
/** How many sessions each one that gets through wakes, so that a service which has just come back is not rushed. */
const WOKEN_BY_EACH = 16;

/** The queue in which the sessions that an outage holds take turns to probe. No one leads it, so no one can be missed. */
export class ProbeQueues {
  readonly #ends = new Map<string, number>();

  async load(sql: Sql, causes: Iterable<string>): Promise<void> {
    for (const cause of new Set(causes)) {
      const [last] = await sql.all<{ due_at: number }>(
        `select due_at from perdure.sessions where held = ? and due_at is not null and status = 'waiting'
         order by due_at desc limit 1`,
        [cause],
      );
      if (last) this.#ends.set(cause, last.due_at);
    }
  }

  /** The time of the next free place, within the bounds. */
  join(cause: string, { from, until }: { from: number; until: number }): number {
    const end = this.#ends.get(cause) ?? 0;
    const at = Math.ceil(Math.min(until, Math.max(from, end + PROBE_SPACING_MS)));
    this.#ends.set(cause, Math.max(end, at));
    return at;
  }
}

/** Wakes some of the sessions that an outage held, and returns how many. */
export async function wakeAfterOutage(
  sql: Sql,
  dialect: Dialect,
  cause: string,
  recoveries: number,
  now: number,
): Promise<number> {
  const waiting = await sql.all<{ uid: string }>(
    `select uid from perdure.sessions where held = ? and status = 'waiting' order by due_at limit ? ${dialect.lockOrSkip}`,
    [cause, recoveries * WOKEN_BY_EACH],
  );
  await wake(sql, waiting, now);
  return waiting.length;
}

/** Wakes the sessions that wait for these causes. It passes over any that is locked, which looks again by itself in time. */
export async function wakeWaiters(sql: Sql, dialect: Dialect, causes: readonly string[], now: number): Promise<number> {
  if (causes.length === 0) return 0;
  const waiting = await sql.all<{ uid: string }>(
    `select uid from perdure.sessions where held in (?) and status = 'waiting' ${dialect.lockOrSkip}`,
    [causes],
  );
  await wake(sql, waiting, now);
  return waiting.length;
}

/** Wakes the sessions that are held because code changed: those of these agents, or of one tree. Returns how many. */
export async function offerAgain(database: Database, which: { agents: string[] } | { root: string }): Promise<number> {
  const query = `select uid from perdure.sessions where held = '${CODE_CAUSE}' and status = 'waiting'
    and ${'root' in which ? 'root = ?' : 'harness in (?)'}`;
  const parameters = ['root' in which ? which.root : which.agents];
  if ((await database.all(`${query} limit 1`, parameters)).length === 0) return 0;
  return database.transaction(async (sql, now) => {
    const held = await sql.all<{ uid: string }>(`${query} order by uid ${database.dialect.lock}`, parameters);
    await wake(sql, held, now);
    return held.length;
  });
}

function wake(sql: Sql, sessions: readonly { uid: string }[], now: number): Promise<void> {
  return sql.update(
    'sessions',
    'uid',
    sessions.map(({ uid }) => ({ uid, status: 'running', due_at: now })),
  );
}
