import type { Request, Status, Usage } from '../kernel/events.js';
import type { SessionRow, Summary } from '../kernel/store.js';
import { type Parameter, pairKey, type Sql } from './database.js';
import { type SessionColumns, toSessionRow } from './session-rows.js';
import { unreportedUsage } from './tree-usage.js';

/** A place in a listing: the time and the key of the last row seen. */
export type Position = readonly [time: number, key: string];

export interface SessionFilter {
  tenant: string;
  status?: Status;
  agent?: string;
  /** Created at or after this time. */
  since?: number;
  /** Created before this time. */
  until?: number;
  /** Text that the id holds. */
  search?: string;
  after?: Position;
  limit: number;
}

/** A request with what is needed to answer it. */
export interface RequestRow {
  request: Request;
  /** The session that asks, and the key and turn in which it does. */
  uid: string;
  key: string;
  turn: number;
  root: string;
  open: boolean;
  position: Position;
}

type RequestColumns = { key: string; root: string; uid: string; open: number; opened_at: number; body: string };

/** Read-only questions about sessions and requests. */
export class Catalog {
  readonly #sql: Sql;

  constructor(sql: Sql) {
    this.#sql = sql;
  }

  async now(): Promise<number> {
    const [row] = await this.#sql.all<{ now: number }>('select NOW_MS as now');
    return row?.now ?? 0;
  }

  async byUid(uid: string): Promise<SessionRow | undefined> {
    return (await this.#sessions('uid = ?', [uid]))[0];
  }

  /** Sessions that are no one's child, newest first. */
  sessions({ tenant, status, agent, since, until, search, after, limit }: SessionFilter): Promise<SessionRow[]> {
    const conditions: [string, ...(Parameter | undefined)[]][] = [
      ['tenant = ? and depth = 0', tenant],
      ['status = ?', status],
      ['harness = ?', agent],
      ['created_at >= ?', since],
      ['created_at < ?', until],
      ["lower(id) like lower(?) escape '!'", search === undefined ? undefined : `%${search.replace(/[!%_]/g, '!$&')}%`],
      ['(created_at, uid) < (?, ?)', after?.[0], after?.[1]],
    ];
    const given = conditions.filter(
      (condition): condition is [string, ...Parameter[]] => !condition.includes(undefined),
    );
    const where = `${given.map(([text]) => text).join(' and ')} order by created_at desc, uid desc limit ?`;
    return this.#sessions(where, [...given.flatMap(([, ...parameters]) => parameters), limit]);
  }

  /** A root and all of its descendants, oldest first. */
  tree(root: string): Promise<SessionRow[]> {
    return this.#sessions('root = ? order by created_at, uid', [root]);
  }

  /** Sessions that inherit events from `uid`: its forks and theirs. */
  heirs(uid: string): Promise<SessionRow[]> {
    return this.#sessions('uid in (select uid from perdure.inherits where source = ?) order by created_at, uid', [uid]);
  }

  /** The roots of the trees in which some session is running or waiting. */
  unfinished(tenant: string): Promise<SessionRow[]> {
    const roots = "select root from perdure.sessions where tenant = ? and status in ('running', 'waiting')";
    return this.#sessions(`uid in (${roots}) order by created_at, uid`, [tenant]);
  }

  /** Whether a tree has nothing left to do by itself: all its input is handled, or it needs someone outside. */
  async atRest(root: string): Promise<boolean> {
    const needsOutsider: keyof Summary = 'outside';
    const live = 'select 1 from perdure.sessions where root = ? and status =';
    const rows = await this.#sql.all(
      `select 1 as rests where not exists (${live} 'running') and (
         not exists (${live} 'waiting')
         or exists (select 1 from perdure.requests where root = ? and open = 1)
         or exists (${live} 'waiting' and summary like '%,"${needsOutsider}":true}'))`,
      [root, root, root, root],
    );
    return rows.length > 0;
  }

  unreportedUsage(roots: readonly string[]): Promise<Map<string, Usage>> {
    return unreportedUsage(this.#sql, roots);
  }

  async request(root: string, id: string): Promise<RequestRow | undefined> {
    return (await this.#requests('key = ?', [pairKey(root, id)]))[0];
  }

  /** The open requests of these trees, oldest first. */
  requestsOfTrees(roots: readonly string[]): Promise<RequestRow[]> {
    return this.#requests('root in (?) and open = 1 order by opened_at, uid, seq', [roots]);
  }

  /** A tenant's open requests, oldest first. */
  requestsOfTenant(tenant: string, limit: number, after: Position = [0, '']): Promise<RequestRow[]> {
    return this.#requests('tenant = ? and open = 1 and (opened_at, key) > (?, ?) order by opened_at, key limit ?', [
      tenant,
      ...after,
      limit,
    ]);
  }

  async #sessions(where: string, parameters: readonly Parameter[]): Promise<SessionRow[]> {
    return (await this.#sql.all<SessionColumns>(`select * from perdure.sessions where ${where}`, parameters)).map(
      toSessionRow,
    );
  }

  async #requests(where: string, parameters: readonly Parameter[]): Promise<RequestRow[]> {
    const rows = await this.#sql.all<RequestColumns>(`select * from perdure.requests where ${where}`, parameters);
    return rows.map((row) => {
      const { key, turn, ...request }: Request & { key: string; turn: number } = JSON.parse(row.body);
      return {
        request,
        key,
        turn,
        uid: row.uid,
        root: row.root,
        open: row.open === 1,
        position: [row.opened_at, row.key],
      };
    });
  }
}
