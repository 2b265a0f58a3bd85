import type { Dialect } from '../database.js';

/**
 * What a deploy and an outage need. A release that knows none of it can still use the store.
 *
 * - `sessions.held` names what a held session waits for, so that all with one cause are found together.
 * - `workers` is what each live worker advertises. A row lapses at `alive_until`.
 * - `reserved_trees` keeps a tree of sessions, by its root's `uid`, for one worker: while that worker lives, or, if
 *   `lasting`, until another reserves it.
 */
export function fleetTables({ key, integer }: Dialect): string {
  return `
    alter table perdure.sessions add column held ${key};
    create index sessions_held on perdure.sessions (held, due_at) where held is not null;

    create table perdure.workers (
      id ${key} primary key,
      agents text not null,
      on_demand integer not null,
      alive_until ${integer} not null
    );

    create table perdure.reserved_trees (
      uid ${key} primary key,
      worker ${key} not null,
      lasting integer not null
    );`;
}
