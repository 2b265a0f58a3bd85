import { chainHash } from '../kernel/ids.js';
import type { EventRow } from '../kernel/store.js';
import type { Dialect, Sql } from './database.js';

/** Something that an operator did, outside any session's log. `type` is as in `budget.set`. */
export interface Action {
  type: string;
  by: string | undefined;
  /** The session or tool that it concerned, by which an audit finds it. */
  session?: string;
  tool?: string;
  args: object;
}

export interface ChainHead {
  seq: number;
  hash: string;
}

/** `actions` is one hash-chained log for each tenant. Its row in `action_heads` is the lock, and shows a lost tail. */
export function actionTables({ key, integer }: Dialect): string {
  return `
    create table perdure.actions (
      tenant ${key} not null,
      seq ${integer} not null,
      type text not null,
      time ${integer} not null,
      hash text not null,
      data text not null,
      primary key (tenant, seq)
    );

    create table perdure.action_heads (
      tenant ${key} primary key,
      seq ${integer} not null,
      hash text not null
    );`;
}

/** Writes an audit entry inside the transaction that makes the change, so that neither is stored without the other. */
export type Recorder = (sql: Sql, now: number, entry: Omit<Action, 'type' | 'by'> & { type?: string }) => Promise<void>;

/** Records what `by` does in a tenant. An entry has this `type`, unless it names its own. */
export function recorder(tenant: string, type: string, by: string | undefined): Recorder {
  return (sql, now, entry) => appendAction(sql, now, tenant, { type, by, ...entry });
}

async function appendAction(sql: Sql, now: number, tenant: string, { type, ...data }: Action): Promise<void> {
  // The update locks the row, so that two actions at once take two places.
  const lock = 'on conflict (tenant) do update set tenant = excluded.tenant';
  await sql.insert('action_heads', [{ tenant, seq: 0, hash: '' }], lock);
  const head = await actionHead(sql, tenant);
  const row = { seq: head.seq + 1, type, time: Math.floor(now), data: JSON.stringify(data) };
  const hash = chainHash(head.hash, row);
  await sql.insert('actions', [{ tenant, ...row, hash }]);
  await sql.update('action_heads', 'tenant', [{ tenant, seq: row.seq, hash }]);
}

export async function actionHead(sql: Sql, tenant: string): Promise<ChainHead> {
  const [head] = await sql.all<ChainHead>('select seq, hash from perdure.action_heads where tenant = ?', [tenant]);
  return head ?? { seq: 0, hash: '' };
}

export function readActions(sql: Sql, tenant: string, after: number, limit: number): Promise<EventRow[]> {
  return sql.all<EventRow>(
    'select seq, type, time, data, hash from perdure.actions where tenant = ? and seq > ? and seq <= ? order by seq',
    [tenant, after, after + limit],
  );
}
