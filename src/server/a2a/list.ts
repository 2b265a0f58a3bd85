import { type ListTasksRequest, type ListTasksResponse, TaskState } from '@a2a-js/sdk';
import type { TaskRecord } from '../../features/a2a/records.js';
import { acceptCount, acceptTime, invalid } from '../../features/accept.js';
import { paged } from '../../features/paging.js';
import type { StoredRecord } from '../../store/records.js';
import type { Tasks } from './tasks.js';

type Entry = { id: string; key: string; state: TaskState; time: number };

/** A user's tasks are listed from this many of its newest sessions. */
const MOST_CONTEXTS = 1000;

/** A page of tasks, the latest to change first. */
export async function listTasks(
  tasks: Tasks,
  request: ListTasksRequest,
  historyLength: number | undefined,
): Promise<ListTasksResponse> {
  const { contextId, status, pageToken, includeArtifacts } = request;
  const pageSize = acceptCount('pageSize', request.pageSize ?? 50, 1, 100);
  const since = acceptTime('statusTimestampAfter', request.statusTimestampAfter || undefined) ?? 0;
  if (status === TaskState.UNRECOGNIZED) throw invalid('"status" must be a state, such as TASK_STATE_WORKING.');

  const stored = await recordsOf(tasks, contextId);
  const entries: Entry[] = [];
  for (const each of stored) {
    const entry = each.value.agent === tasks.agent ? await entryOf(tasks, each) : undefined;
    if (entry && entry.time >= since && (!status || entry.state === status)) entries.push(entry);
  }
  entries.sort((a, b) => b.time - a.time || (a.key < b.key ? 1 : -1));

  const page = await paged(
    { limit: pageSize, cursor: pageToken || undefined },
    async (limit, after) =>
      entries
        .filter(({ time, key }) => !after || time < after[0] || (time === after[0] && key < after[1]))
        .slice(0, limit),
    ({ time, key }) => [time, key],
  );
  const listed = await Promise.all(page.items.map(async ({ id }) => (await tasks.find(id)).toTask(historyLength)));
  return {
    tasks: listed.map((task) => (includeArtifacts ? task : { ...task, artifacts: [] })),
    nextPageToken: page.next ?? '',
    pageSize,
    totalSize: entries.length,
  };
}

/** Those of one context, or of all that the caller may see. */
async function recordsOf(tasks: Tasks, contextId: string): Promise<StoredRecord<TaskRecord>[]> {
  const { core, tenant, user } = tasks.tenant.scope;
  if (!contextId && !user) return tasks.records.tasks.list(tenant);
  const contexts = contextId
    ? [await tasks.context(contextId)]
    : await core.catalog.sessions({ tenant, owner: user?.name, limit: MOST_CONTEXTS });
  const lists = contexts.map((row) =>
    row?.settings.own.face === 'a2a' ? tasks.records.tasks.list(tenant, `${row.uid}/`) : [],
  );
  return (await Promise.all(lists)).flat();
}

async function entryOf(tasks: Tasks, { tenant, key, value }: StoredRecord<TaskRecord>): Promise<Entry | undefined> {
  const id = `${value.key}.${value.contextId}`;
  if (value.ended) return { id, key, ...value.ended };
  const row = await tasks.context(value.contextId);
  if (!row || !key.startsWith(row.uid)) return undefined;
  const { state, time, ending } = await tasks.view(row, value).catchUp();
  if (ending) await tasks.records.tasks.put(tenant, key, { ...value, ended: { state, time } });
  return { id, key, state, time };
}
