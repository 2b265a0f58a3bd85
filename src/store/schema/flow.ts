import type { Dialect } from '../database.js';

/**
 * Concurrency keys and priorities.
 *
 * - `turn_queues` has a row for each concurrency key that is in use. It is the lock on the key's queue, and says which
 *   session has the key, and for which mail.
 * - The queue itself is the unread mail in `inbox` that has the same `queue`, in order of `place`.
 */
export function flowTables({ key, integer }: Dialect): string {
  return `
    create table perdure.turn_queues (
      key ${key} primary key,
      holder ${key},
      mail ${key},
      last_place ${integer} not null
    );

    alter table perdure.inbox add column queue ${key};
    alter table perdure.inbox add column place ${integer};
    create index inbox_queued on perdure.inbox (queue, place) where queue is not null and body is not null;

    alter table perdure.sessions add column queue ${key};
    alter table perdure.sessions add column priority integer not null default 0;
    create index sessions_priority on perdure.sessions (tenant, priority desc, due_at) where priority <> 0 and due_at is not null;`;
}
