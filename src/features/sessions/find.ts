import { PerdureError } from '../../kernel/errors.js';
import type { SessionRow } from '../../kernel/store.js';
import { isStorable } from '../accept.js';
import type { TenantScope } from '../operation.js';

/** The `find` of every operation on one session. */
export async function findSession({ core, tenant }: TenantScope, { id }: { id: string }): Promise<SessionRow> {
  const row = isStorable(id) ? await core.store.find(tenant, id) : undefined;
  if (row) return row;
  throw noSuchSession(id);
}

export function noSuchSession(id: string): PerdureError {
  return new PerdureError('not_found', `There is no session "${String(id).slice(0, 200)}".`);
}
