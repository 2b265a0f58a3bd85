import type { Usage } from '../../kernel/events.js';
import { addUsage, noUsage } from '../../kernel/journal.js';
import { metadataOf, userOf } from '../../kernel/served.js';
import type { SessionRow } from '../../kernel/store.js';
import type { Core } from '../../runtime/core.js';
import type { RequestRow } from '../../store/catalog.js';
import { concurrencyKeyOf, priorityOf } from '../../store/sessions/rows.js';
import { branchMarkOf } from '../chat/branches.js';
import { withInheritedSummary } from '../forks/fork.js';
import { holdsOf } from '../holds/holds.js';
import type { TenantScope } from '../operation.js';
import { FAILED, isUsersToAnswer, requestForUser, shownIn } from '../users/shown.js';
import type { SessionState } from './api.js';

export function toState(row: SessionRow, requestsOfTree: readonly RequestRow[], unreported?: Usage): SessionState {
  const { id, harness: agent, status, seq, wakeAt, createdAt, updatedAt, summary } = row;
  // New input sets the status at once, before a worker has replaced the last turn's ending.
  const {
    output = null,
    stopReason = null,
    error = null,
  } = status === 'running' || status === 'waiting' ? {} : summary;
  const requests = requestsOfTree
    .filter(({ root, uid }) => root === row.uid || uid === row.uid)
    .map(({ request }) => request);
  const { title } = row.settings.own;
  const [user, metadata] = [userOf(row), metadataOf(row)];
  const [concurrencyKey, priority] = [concurrencyKeyOf(row), priorityOf(row)];
  return {
    id,
    agent,
    ...(user !== undefined && { user }),
    ...(Object.keys(metadata).length > 0 && { metadata }),
    ...(concurrencyKey !== undefined && { concurrencyKey }),
    ...(priority !== 0 && { priority }),
    ...(typeof title === 'string' && { title }),
    status,
    seq,
    output,
    stopReason,
    error,
    requests,
    wakeAt,
    usage: addUsage(summary.usage, unreported),
    createdAt,
    updatedAt,
  };
}

/** The state as the caller may see it. */
export async function stateFor({ core, user }: TenantScope, row: SessionRow): Promise<SessionState> {
  const state = await stateOf(core, row);
  if (!user) return state;
  const shown = shownIn(core, row);
  const { chatId: id = row.id, chatCreatedAt: createdAt = row.createdAt } = branchMarkOf(row) ?? {};
  const { agent, title, status, seq, output, stopReason, error, requests, wakeAt, usage, updatedAt } = state;
  // Each field is named, so that one which is added to the state stays with operators until someone decides otherwise.
  return {
    id,
    agent,
    user: user.name,
    title,
    status,
    seq,
    output,
    stopReason,
    error: error && (shown.traces ? error : FAILED),
    requests: requests.filter(isUsersToAnswer).map((request) => requestForUser(request, id, shown)),
    wakeAt,
    usage: shown.costs ? usage : noUsage(),
    createdAt,
    updatedAt,
  };
}

export async function stateOf(core: Core, stored: SessionRow): Promise<SessionState> {
  const { catalog } = core;
  const row = await withInheritedSummary(core, stored);
  const [requests, unreported, held] = await Promise.all([
    catalog.requestsOfTree(row.root),
    catalog.unreportedUsage(row.uid),
    holdsOf(core).of(row),
  ]);
  const state = toState(row, requests, unreported);
  return held ? { ...state, held } : state;
}
