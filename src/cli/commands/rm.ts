import type { PruneOptions, Removal } from '../../features/data/api.js';
import { type AddCommand, byFlag, type Globals } from '../flags.js';
import { withTenant } from '../open.js';
import { note, print, printJson } from '../output.js';
import { count, oneLine } from '../text.js';
import { age } from '../time-flags.js';

export const rm: AddCommand = (program, globals) => {
  program
    .command('rm')
    .description('Remove a session and its children for good. Its forks keep their history')
    .argument('<session>')
    .option('--force', 'even if it is unfinished')
    .addOption(byFlag())
    .action(async (id: string, flags: { force?: boolean; by?: string }) =>
      report(globals, 'Removed', await withTenant(globals, (sessions) => sessions.remove(id, flags))),
    );
};

export const prune: AddCommand = (program, globals) => {
  program
    .command('prune')
    .description('Remove the finished sessions that have not changed for some time')
    .requiredOption('--older-than <age>', 'as in 30d. The units are s, m, h, d and w', age)
    .option('--dry-run', 'only list them')
    .addOption(byFlag())
    .action(async (options: PruneOptions) => {
      const removal = await withTenant(globals, (sessions) => sessions.prune(options));
      report(globals, options.dryRun ? 'Would remove' : 'Removed', removal);
    });
};

function report(globals: Globals, verb: string, removal: Removal): void {
  if (globals.json) return void printJson(removal);
  for (const id of removal.removed) print(oneLine(id));
  note(`${verb} ${count(removal.removed.length, 'session')}.`);
  if (removal.freedBytes) note(`Freed ${count(removal.freedBytes, 'byte')} of workspace files.`);
}
