import type { ScheduleCommandOptions, ScheduleState } from '../../team/schedule/api.js';
import { type AddCommand, byFlag } from '../flags.js';
import { withTenant } from '../open.js';
import { note, print, printJson, warn } from '../output.js';
import { duration, oneLine, paintFor, table } from '../text.js';

const COMMANDS = [
  ['pause', 'Start no more slots; runs under way go on'],
  ['resume', 'Go on from the next slot'],
  ['run', 'Run once now, even if paused'],
] as const;

export const schedule: AddCommand = (program, globals) => {
  const group = program.command('schedule').description('List, pause, resume and run schedules');
  group
    .command('ls', { isDefault: true })
    .alias('list')
    .description('List the schedules')
    .action(async () => {
      const states = await withTenant(globals, ({ schedules }) => schedules.list());
      if (globals.json) printJson(states);
      else if (states.length === 0) note('There are no schedules. One starts when a worker that has it does.');
      else printSchedules(states);
    });
  group
    .command('show')
    .description('Show a schedule and its latest runs')
    .argument('<schedule>')
    .action(async (name: string) => {
      const state = await withTenant(globals, ({ schedules }) => schedules.get(name));
      if (globals.json) return printJson(state);
      printSchedules([state]);
      const runs = state.runs.map(({ slot, sessionId, status }) => [timeText(slot), oneLine(sessionId), status]);
      if (runs.length > 0)
        print(`\n${table([['SLOT', 'SESSION', 'STATUS'].map(paintFor(process.stdout).dim), ...runs])}`);
    });
  for (const [command, description] of COMMANDS) {
    group
      .command(command)
      .description(description)
      .argument('<schedule>')
      .option('--id <id>', 'a second command with the same id is ignored')
      .addOption(byFlag())
      .action(async (name: string, options: ScheduleCommandOptions) => {
        await withTenant(globals, ({ schedules }) => schedules[command](name, options));
        if (globals.json) printJson({ name, command });
        else print(oneLine(`"${command}" is in the inbox of ${name}. It takes effect when a worker reads it.`));
      });
  }
};

function printSchedules(states: readonly ScheduleState[]): void {
  const head = ['SCHEDULE', 'WHEN', 'STATUS', 'NEXT', 'RUNS', 'SKIPPED', 'LAST RUN'].map(paintFor(process.stdout).dim);
  const row = ({ name, cron, timezone, everyMs, status, nextAt, started, skipped, runs }: ScheduleState): string[] => {
    const when = cron ? `${cron} ${timezone}` : everyMs ? `every ${duration(everyMs)}` : '-';
    return [name, when, status, timeText(nextAt), started, skipped, runs[0]?.status ?? '-'].map((cell) =>
      oneLine(cell),
    );
  };
  print(table([head, ...states.map(row)]));
  for (const { name, error } of states) if (error) warn(`The last slot of ${name} could not start. ${error}`);
}

function timeText(ms: number | null): string {
  return ms === null ? '-' : new Date(ms).toISOString().replace(/\.\d+Z$/, 'Z');
}
