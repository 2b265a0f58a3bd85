import { PerdureError } from '../../kernel/errors.js';
import type { AddCommand, Globals } from '../flags.js';
import { isMissingStore, refuseUrl, storeOf } from '../open.js';
import { note, print, printJson } from '../output.js';
import { count, oneLine } from '../text.js';

export const migrate: AddCommand = (program, globals) => {
  program
    .command('migrate')
    .description("Bring a store's tables up to date, or copy a whole store into an empty one")
    .option('--from <store>', 'the store to copy, with no worker on it')
    .option('--to <store>', 'the empty SQLite file or PostgreSQL database to copy into')
    .action(({ from, to }: { from?: string; to?: string }) => {
      refuseUrl(globals);
      if (from && to) return copy(globals, from, to);
      if (from === undefined && to === undefined) return bringUpToDate(globals);
      throw new PerdureError(
        'invalid_input',
        'To copy a store, give both: perdure migrate --from .perdure/perdure.db --to postgres://…',
      );
    });
};

async function bringUpToDate(globals: Globals): Promise<void> {
  const { openDatabase } = await import('../../store/open.js');
  const migrations = await import('../../store/schema/migrations.js');
  const { FORMAT } = await import('../../store/schema/format.js');
  const database = await openDatabase(await storeOf(globals));
  try {
    const { before, format, applied } = await migrations.migrate(database);
    if (globals.json) return printJson({ store: database.location, before, version: format, applied });
    const store = oneLine(database.location);
    if (before === 0) print(`Made a store in ${store}.`);
    else if (applied === 0) print(`${store} is up to date, at format ${format}.`);
    else print(`Applied ${count(applied, 'migration')} to ${store}, which has format ${format}.`);
    if (format < FORMAT)
      print('Older releases can still open it. To retry failed turns, stop them and run "perdure upgrade".');
  } finally {
    await database.close();
  }
}

async function copy(globals: Globals, from: string, to: string): Promise<void> {
  if (isMissingStore(from)) throw new PerdureError('not_found', `There is no store at ${from}. Check --from.`);
  const { copyStore } = await import('../../store/copy/copy.js');
  const copied = await copyStore(from, to, (table, rows) => {
    if (rows > 0 && !globals.json) note(`${rows.toLocaleString('en').padStart(12)} ${table}`);
  });
  if (globals.json) return printJson(copied);
  print(`Copied ${oneLine(copied.from)} to ${oneLine(copied.to)}, and checked every row.`);
  print('Run no more workers on the old store: its unfinished sessions would run in both.');
}
