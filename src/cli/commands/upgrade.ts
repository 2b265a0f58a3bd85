import { PerdureError } from '../../kernel/errors.js';
import type { AddCommand } from '../flags.js';
import { storeOf } from '../open.js';
import { print, printJson } from '../output.js';
import { oneLine } from '../text.js';

export const upgrade: AddCommand = (program, globals) => {
  program
    .command('upgrade')
    .description("Move a store to this release's format, once older processes have stopped. It cannot be undone")
    .option('--force', 'even if a worker of an older release still has a lease')
    .action(async (flags: { force?: boolean }) => {
      const db = await storeOf(globals);
      const { isBlankFile, openDatabase } = await import('../../store/open.js');
      const { FORMAT } = await import('../../store/schema/format.js');
      const { upgradeStore } = await import('../../store/schema/upgrade.js');
      if (isBlankFile(db)) throw new PerdureError('not_found', `There is no store at ${db}. Check --db.`);
      const database = await openDatabase(db);
      try {
        const before = await upgradeStore(database, flags);
        const store = oneLine(database.location);
        if (globals.json) return printJson({ store: database.location, before, version: FORMAT });
        if (before === FORMAT) return print(`${store} already has format ${FORMAT}.`);
        print(`Upgraded ${store} from format ${before} to ${FORMAT}. This cannot be undone.`);
        print('Older releases now refuse to open it. One that is still running does not notice, so stop it.');
      } finally {
        await database.close();
      }
    });
};
