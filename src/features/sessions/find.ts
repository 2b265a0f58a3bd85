import { PerdureError } from '../../kernel/errors.js';
import type { SessionRow } from '../../kernel/store.js';
import { ownerOf } from '../../store/sessions/rows.js';
import { isStorable } from '../accept.js';
import { latestBranch } from '../chat/branches.js';
import type { TenantScope } from '../operation.js';

/** The `find` of every operation on one session. A user finds only its own, and gets the branch in which it goes on. */
export async function findSession(scope: TenantScope, { id }: { id: string }): Promise<SessionRow> {
  const row = await sessionIfAny(scope, id);
  if (row) return scope.user ? latestBranch(scope.core, row) : row;
  throw noSuchSession(id);
}

/** As `findSession`, but whoever asks gets the branch in which the chat goes on. */
export async function findChat(scope: TenantScope, params: { id: string }): Promise<SessionRow> {
  const row = await findSession(scope, params);
  return scope.user ? row : latestBranch(scope.core, row);
}

/** Undefined if the id is free. Rejects, as if there were none, if it is taken by a session that the caller may not see. */
export async function sessionIfAny({ core, tenant, user }: TenantScope, id: string): Promise<SessionRow | undefined> {
  const row = isStorable(id) ? await core.store.find(tenant, id) : undefined;
  if (row && user && (ownerOf(row) !== user.name || row.lineage.length > 0)) throw noSuchSession(id);
  return row;
}

export function noSuchSession(id: string): PerdureError {
  return new PerdureError('not_found', `There is no session "${String(id).slice(0, 200)}".`);
}
