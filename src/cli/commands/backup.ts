import type { AddCommand } from '../flags.js';
import { refuseUrl, withRuntime } from '../open.js';
import { print, printJson } from '../output.js';
import { count, oneLine } from '../text.js';

export const backup: AddCommand = (program, globals) => {
  program
    .command('backup')
    .description('Copy a SQLite store, with all of its tenants, while it is in use')
    .argument('<file>')
    .option('--force', 'replace the file if it exists')
    .action(async (file: string, flags: { force?: boolean }) => {
      refuseUrl(globals, 'a backup holds every tenant. To save the sessions of one, try "perdure export"');
      const made = await withRuntime(globals, { worker: false }, (_tenant, runtime) => runtime.backup(file, flags));
      if (globals.json) printJson(made);
      else print(`Wrote ${oneLine(made.path)}, ${count(made.bytes, 'byte')}.`);
    });
};
