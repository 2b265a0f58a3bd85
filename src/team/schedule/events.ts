import { eventTypesOf } from '../../kernel/events.js';
import type { Missed, Overlap } from './api.js';
import type { Timing } from './slots.js';

export type BudgetCaps = { usd?: number; tokens?: number; per?: 'day' | 'month' };

/** What the log keeps of a definition, so that a worker of the previous release does not undo a change. */
export type Settings = { timing: Timing; overlap: Overlap; missed: Missed; budget?: string | BudgetCaps };

export type Position = {
  settings?: Settings;
  /** When the timing was last changed. */
  since: number;
  paused: boolean;
  nextAt: number | null;
  /** The last slot that was dealt with. None at or before it runs again. */
  lastSlot: number;
  /** The slot for which a message is on its way. */
  armedAt: number | null;
  /** The last turn whose input has been applied. */
  handled: number;
};

export interface ScheduleEvents {
  'schedule.changed': Partial<Position>;
  'slot.due': { slot: number };
  /** With `until`, every slot from `slot` to just before that time. */
  'slot.skipped': { slot: number; until?: number; reason: string };
  'slot.taken': { slot: number; sessionId: string };
  'slot.refused': { slot: number; message: string };
}

const scheduleEvent = eventTypesOf<ScheduleEvents>();
export const ScheduleChanged = scheduleEvent('schedule.changed');
export const SlotDue = scheduleEvent('slot.due');
export const SlotSkipped = scheduleEvent('slot.skipped');
export const SlotTaken = scheduleEvent('slot.taken');
export const SlotRefused = scheduleEvent('slot.refused');
