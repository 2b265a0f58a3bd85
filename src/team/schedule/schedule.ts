import { type Definition, isDefinition } from '../../definition/definition.js';
import { type Duration, toMs } from '../../kernel/duration.js';
import type { Harness } from '../../kernel/harness.js';
import { type Json, toJson } from '../../kernel/json.js';
import { checkChoice, checkKeys, checkName, checkPositive, misconfigured } from '../../kernel/options.js';
import { Budgets } from '../../store/budgets.js';
import type { Standing } from '../standing.js';
import type { Missed, Overlap } from './api.js';
import { commandSchema, MISSED, OVERLAPS } from './commands.js';
import type { Settings } from './events.js';
import { runSchedule } from './run.js';
import { type Timing, timingProblem } from './slots.js';
import { type Timetable, timetableFold } from './state.js';

export interface ScheduleOptions {
  name: string;
  description?: string;
  /** Minute, hour, day, month and weekday, as in `0 9 * * 1-5`. Give this or `every`. */
  cron?: string;
  /** For `cron`, as in `Europe/Paris`. Default `UTC`, whatever the machine's is. */
  timezone?: string;
  /** Counted from when the schedule first starts. */
  every?: Duration;
  /** What each run is a session of. */
  agent: Definition;
  /** By default, a sentence that names the slot. */
  input?: Json | ((slot: Date) => unknown);
  /** Default `skip`, or `queue` if `missed` is `all`. */
  overlap?: Overlap;
  /** Default `latest`. */
  missed?: Missed;
  /** The name of a budget, or caps for one named `schedule:NAME`. All runs share it. */
  budget?: string | { usd?: number; tokens?: number; per?: 'day' | 'month' };
}

const OPTIONS: readonly (keyof ScheduleOptions)[] = [
  'name',
  'description',
  'cron',
  'timezone',
  'every',
  'agent',
  'input',
  'overlap',
  'missed',
  'budget',
];

/** Defines a schedule, which runs an agent once in each slot. Among a worker's `agents`, it starts by itself. */
export function schedule(options: ScheduleOptions): Definition {
  const subject = `Schedule "${options?.name}"`;
  checkKeys(subject, options, OPTIONS);
  const { name, description, agent, input } = options;
  checkName('schedule', name);
  if (!isDefinition(agent)) throw misconfigured(subject, '"agent" must be an agent, a workflow, a planner or a board.');
  const settings = settingsOf(subject, options);
  const inputFor = (slot: Date): unknown =>
    typeof input === 'function' ? input(slot) : (input ?? `This is the run of "${name}" for ${slot.toISOString()}.`);
  const definition: Standing = {
    kind: 'schedule',
    name,
    description,
    members: [agent],
    opening: toJson({ schedule: 'start', settings }) ?? null,
    harness({ database, nameOf }): Harness<Timetable> {
      const budgets = new Budgets(database);
      const setup = { name, agent: nameOf(agent), settings, inputFor, budgets, commands: commandSchema() };
      return {
        name,
        replays: false,
        takesSignal: () => false,
        fold: timetableFold,
        run: (turn) => runSchedule(turn, setup),
      };
    },
  };
  return definition;
}

function settingsOf(subject: string, options: ScheduleOptions): Settings {
  const { missed = 'latest', overlap = missed === 'all' ? 'queue' : 'skip', budget } = options;
  checkChoice(subject, 'overlap', overlap, OVERLAPS);
  checkChoice(subject, 'missed', missed, MISSED);
  if (budget !== undefined && typeof budget !== 'string') {
    checkKeys(`${subject}, in "budget"`, budget, ['usd', 'tokens', 'per']);
    checkPositive(subject, { usd: budget.usd, tokens: budget.tokens });
    checkChoice(subject, 'per', budget.per, ['day', 'month']);
    if (!budget.usd && !budget.tokens) throw misconfigured(subject, 'its "budget" needs "usd" or "tokens".');
  }
  const timing = timingOf(subject, options);
  const problem = timingProblem(timing);
  if (problem) throw misconfigured(subject, problem);
  return { timing, overlap, missed, budget };
}

function timingOf(subject: string, { cron, every, timezone }: ScheduleOptions): Timing {
  if (cron !== undefined && every === undefined) return { cron, timezone: timezone ?? 'UTC' };
  if (cron !== undefined || every === undefined) throw misconfigured(subject, 'give it either "cron" or "every".');
  if (timezone !== undefined)
    throw misconfigured(subject, 'an interval has no "timezone". For a time of day, use "cron".');
  return { everyMs: toMs(every) };
}
