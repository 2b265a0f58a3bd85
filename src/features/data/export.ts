import { exportTrees } from '../../store/archive/export.js';
import { rootsOf } from '../../store/sessions/trees.js';
import { invalid } from '../accept.js';
import type { TenantScope } from '../operation.js';
import { findSession } from '../sessions/find.js';

/** These sessions, or all, each with its whole tree of children, as lines of JSON. */
export async function* exportSessions(scope: TenantScope, ids?: readonly string[]): AsyncGenerator<string> {
  const { store } = scope.core;
  if (ids !== undefined && !Array.isArray(ids)) throw invalid('export() takes a list of session ids.');
  const named = ids && (await Promise.all(ids.map((id) => findSession(scope, { id }))));
  yield* exportTrees(store, named ? new Set(named.map(({ root }) => root)) : rootsOf(store.database, scope.tenant));
}
