// What ties a button to the one request for which it was posted.
import { digest } from '../../../kernel/ids.js';
import type { SessionRow } from '../../../kernel/store.js';
import type { RequestRow } from '../../../store/catalog.js';
import { isStorable } from '../../accept.js';
import type { TenantScope } from '../../operation.js';
import type { Notice } from '../notify.js';

/** The decision of each `action_id`. Messages keep these for good. */
export const ACTIONS = { 'perdure.approve': 'approve', 'perdure.deny': 'deny' } as const;

/**
 * A session's public id can be used again, so the value has its internal one. Even that, with the request's id, can come
 * to name another call once a store is restored from a backup, so the value also has a hash of what was asked, and when.
 */
export function buttonValue({ root, request, openedAt }: Pick<Notice, 'root' | 'request' | 'openedAt'>): string {
  return `${root} ${request.id} ${digest(openedAt, JSON.stringify(request))}`;
}

/** The request that a button was posted for, with the root of its tree. Undefined if it is gone, or another tenant's. */
export async function findByButton(
  { core: { catalog }, tenant }: TenantScope,
  value: string,
): Promise<{ root: SessionRow; row: RequestRow } | undefined> {
  if (!isStorable(value)) return undefined;
  const [uid = '', id = ''] = value.split(' ');
  const [root, row] = await Promise.all([catalog.byUid(uid), catalog.request(uid, id)]);
  if (root?.tenant !== tenant || !row) return undefined;
  return buttonValue({ ...row, openedAt: row.position[0] }) === value ? { root, row } : undefined;
}
