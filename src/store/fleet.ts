import type { Database, Sql } from './database.js';

/** What a live worker says of itself. */
export interface Advertisement {
  id: string;
  agents: string[];
  /** It runs only the trees that it is asked for. */
  onDemand: boolean;
}

// Long enough that a worker which was only paused finds its reservations again.
const FORGET_AFTER_MS = 3_600_000;

/** The SQL condition that a session's tree is kept for another worker than the one in its parameter. */
export const RESERVED_FOR_OTHER = `exists (select 1 from perdure.reserved_trees kept where kept.uid = sessions.root and kept.worker <> ?
  and (kept.lasting = 1 or exists (select 1 from perdure.workers where workers.id = kept.worker and alive_until > NOW_MS)))`;

export function advertise(database: Database, { id, agents, onDemand }: Advertisement, forMs: number): Promise<void> {
  return database.transaction((sql, now) =>
    sql.insert(
      'workers',
      [{ id, agents: JSON.stringify(agents), on_demand: Number(onDemand), alive_until: now + Math.ceil(forMs) }],
      'on conflict (id) do update set alive_until = excluded.alive_until',
    ),
  );
}

/** Removes a worker that is stopping, and those that died long ago, with the reservations that last no longer. */
export function withdraw(database: Database, id: string): Promise<void> {
  return database.transaction(async (sql, now) => {
    const query = 'delete from perdure.workers where id = ? or alive_until < ? returning id';
    const gone = await sql.all<{ id: string }>(query, [id, now - FORGET_AFTER_MS]);
    await sql.all('delete from perdure.reserved_trees where lasting = 0 and worker in (?)', [
      gone.map((each) => each.id),
    ]);
  });
}

export async function liveWorkers(sql: Sql): Promise<Advertisement[]> {
  const rows = await sql.all<{ id: string; agents: string; on_demand: number }>(
    'select id, agents, on_demand from perdure.workers where alive_until > NOW_MS',
  );
  return rows.map(({ id, agents, on_demand }) => ({ id, agents: JSON.parse(agents), onDemand: on_demand === 1 }));
}

/** A reservation that was lasting stays so. */
export function reserveTrees(
  database: Database,
  worker: string,
  roots: readonly string[],
  lasting: boolean,
): Promise<void> {
  const rows = [...new Set(roots)].sort().map((uid) => ({ uid, worker, lasting: Number(lasting) }));
  const update = `on conflict (uid) do update set worker = excluded.worker${lasting ? ', lasting = 1' : ''}`;
  return database.transaction((sql) => sql.insert('reserved_trees', rows, update));
}

export async function unreserveTrees(sql: Sql, roots: readonly string[]): Promise<void> {
  await sql.all('delete from perdure.reserved_trees where uid in (?)', [roots]);
}
