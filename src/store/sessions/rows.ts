import type { Status } from '../../kernel/events.js';
import { digest } from '../../kernel/ids.js';
import { noUsage } from '../../kernel/journal.js';
import { isRecord } from '../../kernel/json.js';
import type { NewSession, SessionRow } from '../../kernel/store.js';

/** A row of `sessions`. */
export type SessionColumns = {
  uid: string;
  tenant: string;
  id: string;
  harness: string;
  root: string;
  parent: string | null;
  depth: number;
  lineage: string;
  settings: string;
  seq: number;
  head: string;
  status: Status;
  summary: string;
  due_at: number | null;
  owner: string | null;
  epoch: number;
  commits: number;
  crashes: number;
  delivered: number;
  unread: number;
  holds: number;
  held: string | null;
  end_user: string | null;
  queue: string | null;
  priority: number;
  created_at: number;
  updated_at: number;
};

/**
 * The user whose own session this is, if it is anyone's. The mark is the session's `uid`, so a fork that copies the
 * settings, as any release does, is not marked.
 */
export function ownerOf({ uid, settings: { own } }: Pick<NewSession, 'uid' | 'settings'>): string | undefined {
  return own.owned === uid && typeof own.user === 'string' ? own.user : undefined;
}

/** It is marked with the session's `uid` in the same way, so that a fork does not join the queue. */
export function concurrencyKeyOf({ uid, settings: { own } }: Pick<NewSession, 'uid' | 'settings'>): string | undefined {
  return isRecord(own.queue) && own.queue.uid === uid && typeof own.queue.key === 'string' ? own.queue.key : undefined;
}

/** An imported session's settings may be anything. */
export function priorityOf({ settings: { inherited } }: Pick<NewSession, 'settings'>): number {
  return typeof inherited.priority === 'number' ? inherited.priority | 0 : 0;
}

/** The key of the session's row in `turn_queues`. */
export function queueOf(session: Pick<NewSession, 'uid' | 'tenant' | 'settings'>): string | null {
  const key = concurrencyKeyOf(session);
  return key === undefined ? null : digest(session.tenant, key);
}

/** A new session is at rest until its first mail wakes it. */
export function newColumns(session: NewSession, now: number): SessionColumns {
  const { uid, tenant, id, harness, root, parent, depth, lineage, settings, head } = session;
  return {
    uid,
    tenant,
    id,
    harness,
    root,
    parent,
    depth,
    lineage: JSON.stringify(lineage),
    settings: JSON.stringify(settings),
    seq: lineage.at(-1)?.seq ?? 0,
    head,
    status: 'completed',
    summary: JSON.stringify({ usage: noUsage() }),
    due_at: null,
    owner: null,
    epoch: 0,
    commits: 0,
    crashes: 0,
    delivered: 0,
    unread: 0,
    holds: 0,
    held: null,
    end_user: ownerOf(session) ?? null,
    queue: queueOf(session),
    priority: priorityOf(session),
    created_at: now,
    updated_at: now,
  };
}

export function toSessionRow(columns: SessionColumns): SessionRow {
  const { uid, tenant, id, harness, root, parent, depth, seq, head, status } = columns;
  return {
    uid,
    tenant,
    id,
    harness,
    root,
    parent,
    depth,
    seq,
    head,
    status,
    lineage: JSON.parse(columns.lineage),
    settings: JSON.parse(columns.settings),
    summary: JSON.parse(columns.summary),
    wakeAt: status === 'running' ? null : columns.due_at,
    createdAt: columns.created_at,
    updatedAt: columns.updated_at,
  };
}
