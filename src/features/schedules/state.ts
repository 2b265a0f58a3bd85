import type { SessionRow } from '../../kernel/store.js';
import type { Core } from '../../runtime/core.js';
import type { ScheduleState } from '../../team/schedule/api.js';
import { GRACE_MS, timetableFold } from '../../team/schedule/state.js';
import { readFold } from '../standing.js';

export async function scheduleState(core: Core, row: SessionRow): Promise<ScheduleState> {
  const state = await readFold(core, row, timetableFold);
  const { settings, paused, nextAt, started, skipped, error = null } = state;
  const overdue = nextAt !== null && nextAt + GRACE_MS < (await core.catalog.now());
  return {
    name: row.harness,
    sessionId: row.id,
    status: paused ? 'paused' : !settings ? 'starting' : overdue ? 'overdue' : 'active',
    ...{ cron: null, timezone: null, everyMs: null, ...settings?.timing },
    overlap: settings?.overlap ?? 'skip',
    missed: settings?.missed ?? 'latest',
    nextAt,
    runs: [...state.running.toReversed(), ...state.recent],
    started,
    skipped,
    queued: state.queue.length,
    error,
  };
}
