import { SUSPECT_CRASHES } from '../../kernel/store.js';
import type { Sql } from '../database.js';
import type { SessionColumns } from './rows.js';

/** Added to the dead owner of the half of a group that waits while the other half is tried. */
const SECOND_HALF = ' (second half)';

/** A session that is due while it still has an owner was not let go: that is one more crash. */
export function crashesOf({ crashes, owner }: SessionColumns): number {
  return crashes + (owner === null ? 0 : 1);
}

/**
 * Finds the session that kills its workers by bisection. `group` is the suspects that were on one worker when it died.
 * Half of them run next, and later the other half; the half that crashes is a group again. Only a crash that a session
 * has alone counts toward giving up on it. Returns those that run now, each with its count of crashes.
 */
export async function bisect(sql: Sql, group: readonly SessionColumns[], most: number): Promise<SessionColumns[]> {
  const owner = group[0]?.owner ?? null;
  const untried = owner === null || owner.endsWith(SECOND_HALF);
  const count = Math.min(most, untried ? group.length : Math.ceil(group.length / 2));
  const later = untried ? [] : group.slice(count);
  await sql.update(
    'sessions',
    'uid',
    later.map(({ uid }) => ({ uid, owner: owner + SECOND_HALF })),
  );
  const alone = group.length === 1 && !untried;
  return group.slice(0, count).map((session) => ({
    ...session,
    crashes: alone ? crashesOf(session) : Math.max(session.crashes, SUSPECT_CRASHES),
  }));
}
