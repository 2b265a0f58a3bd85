import type { Request } from '../../kernel/events.js';
import type { Core } from '../../runtime/core.js';
import type { SessionFilter } from '../../store/catalog.js';
import { chatIdOf, latestBranch } from '../chat/branches.js';
import type { TenantScope } from '../operation.js';
import { pagedWhere } from '../paging.js';
import type { Page, PageOptions, SessionState } from '../sessions/api.js';
import { stateFor } from '../sessions/state.js';
import { isUsersToAnswer, requestForUser, shownIn } from './shown.js';

/** A user's own sessions. A chat is listed once, in the state of its latest branch. */
export function ownSessions(
  scope: TenantScope,
  owner: string,
  { status, ...filter }: Omit<SessionFilter, 'after' | 'limit'>,
  page: PageOptions,
): Promise<Page<SessionState>> {
  const { core } = scope;
  return pagedWhere(
    page,
    (limit, after) => core.catalog.sessions({ ...filter, owner, limit, after }),
    (row) => [row.createdAt, row.uid],
    async (row) => {
      const latest = await latestBranch(core, row);
      return status === undefined || latest.status === status ? stateFor(scope, latest) : undefined;
    },
  );
}

/** The open requests that are a user's to answer. */
export function ownRequests(core: Core, tenant: string, owner: string, page: PageOptions): Promise<Page<Request>> {
  return pagedWhere(
    page,
    (limit, after) => core.catalog.requestsOfOwner(tenant, owner, limit, after),
    (row) => row.position,
    async ({ request, root }) => {
      const session = isUsersToAnswer(request) ? await core.catalog.byUid(root) : undefined;
      return session && requestForUser(request, chatIdOf(session), shownIn(core, session));
    },
  );
}
