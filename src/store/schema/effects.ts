import type { Dialect } from '../database.js';

/**
 * `once` keys and budgets of units.
 *
 * - `effects` has a row for each key, and for each call without one that holds units or is in doubt. `uid` is set only
 *   while that session's turn has the call open. `spends` are held in their budgets until `charged_at`, and spent after.
 * - A budget counts units only if its `spent_units` is not null.
 */
export function effectTables({ key, integer }: Dialect): string {
  return `
    create table perdure.effects (
      key ${key} primary key,
      tenant ${key} not null,
      name text,
      state text not null,
      holder text not null,
      stamp text not null,
      uid ${key},
      end_user ${key},
      taker text not null,
      spends text,
      outcome text,
      waited integer not null,
      taken_at ${integer} not null,
      charged_at ${integer},
      expires_at ${integer} not null
    );
    create index effects_of_tenant on perdure.effects (tenant, expires_at);
    create index effects_open on perdure.effects (uid) where uid is not null;
    create index effects_orphans on perdure.effects (tenant) where state = 'orphan';

    alter table perdure.budgets add column cap_units ${integer};
    alter table perdure.budgets add column spent_units ${integer};
    alter table perdure.budgets add column held_units ${integer} not null default 0;`;
}
