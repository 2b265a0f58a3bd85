import type { SessionRow } from '../../kernel/store.js';
import { rootsOf } from '../../store/sessions/trees.js';
import type { TenantScope } from '../operation.js';
import { findSession } from '../sessions/find.js';
import { subtreeOf } from '../sessions/own-events.js';

/** The sessions that an audit covers, a tree at a time and oldest first: one with its descendants, or else all. */
export async function* auditedTrees(scope: TenantScope, id: string | undefined): AsyncGenerator<SessionRow[]> {
  const { core, tenant } = scope;
  if (id !== undefined) yield await subtreeOf(core, await findSession(scope, { id }));
  else for await (const root of rootsOf(core.store.database, tenant)) yield await core.catalog.tree(root);
}
