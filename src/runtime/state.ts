import type { SessionRow } from '../kernel/store.js';
import type { Catalog, RequestRow } from '../store/catalog.js';
import type { SessionState } from './api.js';

export function toState(row: SessionRow, requestsOfTree: readonly RequestRow[]): SessionState {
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
  return {
    id,
    agent,
    status,
    seq,
    output,
    stopReason,
    error,
    requests,
    wakeAt,
    usage: summary.usage,
    createdAt,
    updatedAt,
  };
}

export async function statesOf(catalog: Catalog, rows: readonly SessionRow[]): Promise<SessionState[]> {
  const requests = rows.length > 0 ? await catalog.requestsOfTrees(rows.map(({ root }) => root)) : [];
  return rows.map((row) => toState(row, requests));
}
