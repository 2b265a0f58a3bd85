import { canonical } from '../../kernel/json.js';
import type { Turn } from '../../kernel/turn.js';
import { compileSchema, type Schema } from '../../tool/schema.js';
import { ScheduleChanged, type Settings, SlotDue, SlotSkipped } from './events.js';
import { latestSlot, slotsOf } from './slots.js';
import { GRACE_MS, type Timetable } from './state.js';

export type ScheduleCommand =
  | { schedule: 'start'; settings: Settings }
  | { schedule: 'tick'; slot: number }
  | { schedule: 'pause' | 'resume' | 'run' };

export const OVERLAPS = ['skip', 'queue', 'allow', 'replace'] as const;
export const MISSED = ['latest', 'skip', 'all'] as const;
const MOST_QUEUED = 100;

export function commandSchema(): Schema<ScheduleCommand> {
  const object = (properties: object): object => ({ type: 'object', properties, required: Object.keys(properties) });
  const text = { type: 'string' };
  const timing = { oneOf: [object({ cron: text, timezone: text }), object({ everyMs: { type: 'integer' } })] };
  const settings = object({ timing, overlap: { enum: OVERLAPS }, missed: { enum: MISSED } });
  const anyOf = [
    object({ schedule: { const: 'start' }, settings }),
    object({ schedule: { const: 'tick' }, slot: { type: 'integer' } }),
    object({ schedule: { enum: ['pause', 'resume', 'run'] } }),
  ];
  return compileSchema('A schedule', { anyOf });
}

/** Records all that a command changes. It never waits, so that all of it shares one commit. */
export function applyCommand(turn: Turn<Timetable>, command: ScheduleCommand): void {
  const { state } = turn;
  const now = Math.max(Math.floor(turn.now()), state.lastSlot);
  if (command.schedule === 'start') {
    const { settings } = command;
    if (canonical(settings) === canonical(state.settings)) return;
    const retimed = canonical(settings.timing) !== canonical(state.settings?.timing);
    const nextAt = state.paused ? null : slotsOf(settings.timing, now)(now);
    turn.record(ScheduleChanged({ settings, ...(retimed && { since: now, nextAt }) }));
    return;
  }
  const { settings } = state;
  if (!settings) return;
  if (command.schedule === 'pause') turn.record(ScheduleChanged({ paused: true, nextAt: null }));
  else if (command.schedule === 'run') offer(turn, settings, now);
  else if (command.schedule === 'resume' && state.paused)
    turn.record(ScheduleChanged({ paused: false, nextAt: slotsOf(settings.timing, state.since)(now) }));
  // Any other slot's message dates from before a pause or a change, or is a second one.
  else if (command.schedule === 'tick' && command.slot === state.nextAt) tick(turn, settings, command.slot, now);
}

function tick(turn: Turn<Timetable>, settings: Settings, first: number, now: number): void {
  const next = slotsOf(settings.timing, turn.state.since);
  const slot = settings.missed === 'all' ? first : latestSlot(next, first, now);
  if (slot > first) turn.record(SlotSkipped({ slot: first, until: slot, reason: 'missed' }));
  if (settings.missed === 'skip' && now - slot > GRACE_MS) turn.record(SlotSkipped({ slot, reason: 'missed' }));
  else offer(turn, settings, slot);
  turn.record(ScheduleChanged({ lastSlot: slot, nextAt: next(slot) }));
}

function offer(turn: Turn<Timetable>, { overlap }: Settings, slot: number): void {
  const { running, queue } = turn.state;
  if (overlap === 'skip' && running.length > 0) turn.record(SlotSkipped({ slot, reason: 'overlap' }));
  else if (queue.length >= MOST_QUEUED) turn.record(SlotSkipped({ slot, reason: 'queue_full' }));
  else turn.record(SlotDue({ slot }));
}
