import type { EndStatus } from '../../kernel/events.js';

/** What to do at a slot while an earlier run is unfinished. */
export type Overlap = 'skip' | 'queue' | 'allow' | 'replace';
/** What to do about slots that passed while no worker ran. */
export type Missed = 'latest' | 'skip' | 'all';

export type ScheduledRun = { sessionId: string; slot: number; status: 'running' | EndStatus };

export interface ScheduleState {
  name: string;
  sessionId: string;
  /**
   * `starting`: a worker has yet to read its timing. `overdue`: a slot passed over a minute ago, so no running worker
   * has this schedule.
   */
  status: 'starting' | 'active' | 'paused' | 'overdue';
  cron: string | null;
  timezone: string | null;
  everyMs: number | null;
  overlap: Overlap;
  missed: Missed;
  nextAt: number | null;
  /** The latest runs, newest first. */
  runs: ScheduledRun[];
  started: number;
  /** Missed slots in a row count as one. */
  skipped: number;
  queued: number;
  /** Why the latest slot could not start, if it could not. */
  error: string | null;
}

export interface ScheduleCommandOptions {
  /** A second command with the same id does nothing. */
  id?: string;
  by?: string;
}

/** A tenant's schedules, in a store or on a server. A command resolves once it is on disk. */
export interface Schedules {
  list(): Promise<ScheduleState[]>;
  get(name: string): Promise<ScheduleState>;
  /** Needed only outside the default tenant, where a worker starts its schedules by itself. */
  start(name: string): Promise<void>;
  pause(name: string, options?: ScheduleCommandOptions): Promise<void>;
  /** Slots that passed during the pause are not made up for. */
  resume(name: string, options?: ScheduleCommandOptions): Promise<void>;
  /** One run outside the slots, even while paused. The overlap policy applies. */
  run(name: string, options?: ScheduleCommandOptions): Promise<void>;
}
