import {
  ChildCompleted,
  type ChildResult,
  SessionCancelled,
  SessionForked,
  TurnEnded,
  TurnStarted,
} from '../../kernel/events.js';
import type { Fold } from '../../kernel/harness.js';
import { isRecord } from '../../kernel/json.js';
import type { ScheduledRun } from './api.js';
import { type Position, ScheduleChanged, SlotDue, SlotRefused, SlotSkipped, SlotTaken } from './events.js';

export interface Timetable extends Position {
  queue: number[];
  running: ScheduledRun[];
  recent: ScheduledRun[];
  started: number;
  skipped: number;
  /** Why the latest slot could not start. */
  error?: string;
  /** The result of this turn's run, in a session that is not the schedule's own. */
  once?: ChildResult;
}

/** A slot that is noticed later than this was missed. */
export const GRACE_MS = 60_000;
const RECENT_RUNS = 10;
const END_STATUSES = ['completed', 'stopped', 'failed', 'cancelled'] as const;

export const timetableFold: Fold<Timetable> = {
  version: 1,
  initial: () => ({
    since: 0,
    paused: false,
    nextAt: null,
    lastSlot: 0,
    armedAt: null,
    handled: 0,
    queue: [],
    running: [],
    recent: [],
    started: 0,
    skipped: 0,
  }),
  apply(state, event) {
    if (ScheduleChanged.is(event)) Object.assign(state, event.data);
    else if (SlotDue.is(event)) state.queue.push(event.data.slot);
    else if (SlotSkipped.is(event)) state.skipped += 1;
    else if (SlotTaken.is(event)) {
      state.queue.shift();
      state.running.push({ ...event.data, status: 'running' });
      state.started += 1;
      state.error = undefined;
    } else if (SlotRefused.is(event)) {
      state.queue.shift();
      state.error = event.data.message;
    } else if (ChildCompleted.is(event)) state.once = event.data;
    else if (TurnEnded.is(event)) state.once = undefined;
    else if (TurnStarted.is(event) && event.data.child && isRecord(event.data.input)) {
      const { sessionId, status } = event.data.input;
      const ended = state.running.filter((run) => run.sessionId === sessionId);
      end(state, ended, END_STATUSES.find((each) => each === status) ?? 'failed');
    } else if (SessionCancelled.is(event) || SessionForked.is(event)) {
      // Neither keeps the message for the next slot, nor the runs.
      end(state, state.running, 'cancelled');
      Object.assign(state, { paused: true, nextAt: null, armedAt: null, queue: [] });
    }
  },
};

function end(state: Timetable, runs: readonly ScheduledRun[], status: ScheduledRun['status']): void {
  state.recent = [...runs.map((run) => ({ ...run, status })), ...state.recent].slice(0, RECENT_RUNS);
  state.running = state.running.filter((run) => !runs.includes(run));
}
