import type { Dialect } from '../database.js';

/**
 * The core tables.
 *
 * - `sessions` has one row for each session. It is the lock that writers take first, the lease, the entry in the queue
 *   of due work, and a cache of the session's state. While a worker owns it, `due_at` is the end of the lease, so a
 *   crashed worker's sessions come due like any others.
 * - `events` is the logs. A fork stores only its own events, and `inherits` says whose it shares.
 * - `inbox` is the mail. A consumed item keeps its row, without its body, so that its id stays used.
 * - `requests` lists what people were asked, by the root of the tree that asked. An answer claims its row.
 * - `snapshots` holds each session's latest fold, and can be emptied at any time.
 * - `budgets` count spend in billionths of a dollar, and `holds` are the reservations of calls in flight.
 * - `tenants` is what claims are shared out by. `records` is small JSON settings of any other kind.
 *
 * Times are milliseconds since 1970, and JSON is stored as text.
 */
export function coreTables({ key, integer }: Dialect): string {
  return `
    create table perdure.sessions (
      uid ${key} primary key,
      tenant ${key} not null,
      id ${key} not null,
      harness ${key} not null,
      root ${key} not null,
      parent ${key},
      depth integer not null,
      lineage text not null,
      settings text not null,
      seq ${integer} not null,
      head text not null,
      status ${key} not null,
      summary text not null,
      due_at ${integer},
      owner text,
      epoch ${integer} not null,
      commits ${integer} not null,
      crashes integer not null,
      delivered ${integer} not null,
      unread integer not null,
      holds integer not null,
      created_at ${integer} not null,
      updated_at ${integer} not null,
      unique (tenant, id)
    );
    create index sessions_due on perdure.sessions (tenant, due_at) where due_at is not null;
    create index sessions_tree on perdure.sessions (root, status);
    create index sessions_newest on perdure.sessions (tenant, depth, created_at, uid);

    create table perdure.events (
      uid ${key} not null,
      seq ${integer} not null,
      type text not null,
      time ${integer} not null,
      hash text not null,
      data text not null,
      primary key (uid, seq)
    );

    create table perdure.inherits (
      uid ${key} not null,
      source ${key} not null,
      seq ${integer} not null,
      primary key (uid, source)
    );
    create index inherits_source on perdure.inherits (source);

    create table perdure.inbox (
      key ${key} primary key,
      uid ${key} not null,
      number ${integer} not null,
      kind text not null,
      due_at ${integer} not null,
      body text
    );
    create index inbox_pending on perdure.inbox (uid, number) where body is not null;

    create table perdure.requests (
      key ${key} primary key,
      tenant ${key} not null,
      root ${key} not null,
      uid ${key} not null,
      open integer not null,
      opened_at ${integer} not null,
      seq ${integer} not null,
      body text not null
    );
    create index requests_of_tree on perdure.requests (root) where open = 1;
    create index requests_of_tenant on perdure.requests (tenant, opened_at, key) where open = 1;

    create table perdure.snapshots (
      uid ${key} primary key,
      seq ${integer} not null,
      version text not null,
      data text not null
    );

    create table perdure.budgets (
      key ${key} primary key,
      tenant ${key} not null,
      name ${key} not null,
      cap_nanos ${integer},
      cap_tokens ${integer},
      period text,
      resets_at ${integer},
      spent_nanos ${integer} not null,
      spent_tokens ${integer} not null,
      held_nanos ${integer} not null,
      held_tokens ${integer} not null
    );

    create table perdure.holds (
      key ${key} primary key,
      uid ${key} not null,
      budgets text not null,
      nanos ${integer} not null,
      tokens ${integer} not null
    );
    create index holds_of_session on perdure.holds (uid);

    create table perdure.tenants (
      name ${key} primary key,
      max_running integer
    );

    create table perdure.records (
      kind ${key} not null,
      tenant ${key} not null,
      key ${key} not null,
      value text not null,
      primary key (kind, tenant, key)
    );`;
}
