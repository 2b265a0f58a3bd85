import type { Segment, SessionRow } from '../../kernel/store.js';
import type { Sql } from '../../store/database.js';
import type { Task } from './api.js';
import type { Ledger } from './state.js';

export type Filed = { task: Task; seq: number };

/** Finds a board's finished tasks in its log. The index holds only where each one ended. */
export class Archive {
  readonly #sql: Sql;
  /** A fork shares its ancestors' tasks, as far as it shares their logs. Oldest first. */
  readonly #segments: Segment[];

  private constructor(sql: Sql, { uid, lineage }: Pick<SessionRow, 'uid' | 'lineage'>) {
    this.#sql = sql;
    this.#segments = [...lineage, { uid, seq: Number.MAX_SAFE_INTEGER }];
  }

  /** The index is a cache of the log. A board that was imported has none, so it is built again. */
  static async open(sql: Sql, session: SessionRow, { counts, unfiled }: Ledger): Promise<Archive> {
    const archive = new Archive(sql, session);
    if (counts.done + counts.failed + counts.cancelled === unfiled.length) return archive;
    for (const { uid, seq } of archive.#segments) {
      if ((await sql.all('select seq from perdure.finished_tasks where uid = ? limit 1', [uid])).length > 0) continue;
      const query = "select seq, data from perdure.events where uid = ? and seq <= ? and type = 'task.ended'";
      const ended = (await sql.all<Stored>(query, [uid, seq])).map(toFiled);
      if (ended.length > 0) await archive.file(ended.map(({ task, seq }) => ({ id: task.id, seq })));
    }
    return archive;
  }

  /** The events must have been committed. Filing one twice changes nothing. */
  async file(ended: readonly { id: string; seq: number }[]): Promise<void> {
    const rows = ended.map(({ id, seq }) => ({ uid: this.#ownerOf(seq), id, seq }));
    await this.#sql.insert('finished_tasks', rows, 'on conflict do nothing');
  }

  async find(ids: readonly string[]): Promise<Task[]> {
    if (ids.length === 0) return [];
    // With a bound on `seq` in the query, SQLite walks that index through every finished task.
    const found = this.#segments.map(async ({ uid, seq }) =>
      (await this.#select('and t.id in (?)', [uid, ids])).filter((filed) => filed.seq <= seq),
    );
    return (await Promise.all(found)).flat().map(({ task }) => task);
  }

  async newest(limit: number, beforeSeq: number): Promise<Filed[]> {
    const found = this.#segments.map(({ uid, seq }) =>
      this.#select('and t.seq <= ? order by t.seq desc limit ?', [uid, Math.min(seq, beforeSeq - 1), limit]),
    );
    return (await Promise.all(found)).reverse().flat().slice(0, limit);
  }

  /** Reads tasks that have ended but may not be in the index yet. */
  async at(ended: readonly { seq: number }[]): Promise<Filed[]> {
    const query = 'select seq, data from perdure.events where uid = ? and seq = ?';
    const rows = await Promise.all(ended.map(({ seq }) => this.#sql.all<Stored>(query, [this.#ownerOf(seq), seq])));
    return rows.flat().map(toFiled);
  }

  #ownerOf(seq: number): string {
    return this.#segments.find((segment) => seq <= segment.seq)?.uid ?? '';
  }

  async #select(rest: string, parameters: Parameters<Sql['all']>[1]): Promise<Filed[]> {
    const query = `select t.seq, e.data from perdure.finished_tasks t
      join perdure.events e on e.uid = t.uid and e.seq = t.seq where t.uid = ? ${rest}`;
    return (await this.#sql.all<Stored>(query, parameters)).map(toFiled);
  }
}

type Stored = { seq: number; data: string };

function toFiled({ seq, data }: Stored): Filed {
  return { seq, task: JSON.parse(data).task };
}
