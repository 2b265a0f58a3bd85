import type { OnceKey } from '../../features/once/api.js';
import { type AddCommand, byFlag, wholeNumber } from '../flags.js';
import { type AnyTenant, withTenant } from '../open.js';
import { note, print, printJson } from '../output.js';
import { oneLine, table } from '../text.js';

const TABLE_ROWS = 50;
const PAGE_KEYS = 1000;

export const once: AddCommand = (program, globals) => {
  const command = program.command('once').description('List and release the keys that calls have taken with "once"');
  command
    .command('ls')
    .alias('list')
    .description('List the keys, newest first, each with the call that took it')
    .option('--open', 'only those that are under way or in doubt')
    .option('--limit <n>', `the most to list (default: ${TABLE_ROWS}, or all with --json)`, wholeNumber)
    .action(async ({ open, limit }: { open?: boolean; limit?: number }) => {
      const most = limit ?? (globals.json ? Number.POSITIVE_INFINITY : TABLE_ROWS);
      const found = await withTenant(globals, (tenant) => listKeys(tenant, open, most + 1));
      const keys = found.slice(0, most);
      if (globals.json) return printJson(keys);
      if (found.length === 0) return note('There are no keys to list.');
      const rows = keys.map(({ key, state, sessionId, tool, args, takenAt }) =>
        [key, state, sessionId, tool, JSON.stringify(args), iso(takenAt)].map((cell) => oneLine(cell, 60)),
      );
      print(table([['KEY', 'STATE', 'SESSION', 'TOOL', 'ARGUMENTS', 'TAKEN'], ...rows]));
      if (found.length > most) note('There are more. Raise --limit to see them.');
    });
  command
    .command('show')
    .description('Show the call that took a key')
    .argument('<key>')
    .action(async (key: string) => {
      const found = await withTenant(globals, (tenant) => tenant.once.get(key));
      if (globals.json) return printJson(found);
      const { takenAt, expiresAt, ...rest } = found;
      const fields = { ...rest, taken: iso(takenAt), expires: expiresAt && iso(expiresAt) };
      print(table(Object.entries(fields).map(([name, value]) => [name, oneLine(value ?? '-', 1000)])));
    });
  command
    .command('release')
    .description('Free a key, so that the next call with it runs')
    .argument('<key>')
    .option('--reason <text>', 'why, for the audit')
    .addOption(byFlag())
    .action(async (key: string, options: { reason?: string; by?: string }) => {
      const released = await withTenant(globals, (tenant) => tenant.once.release(key, options));
      if (globals.json) printJson(released);
      else print(oneLine(`Released "${key}", which session "${released.sessionId}" had taken.`));
    });
};

async function listKeys(tenant: AnyTenant, open: boolean | undefined, most: number): Promise<OnceKey[]> {
  const keys: OnceKey[] = [];
  let cursor: string | undefined;
  do {
    const page = await tenant.once.list({ open, cursor, limit: Math.min(PAGE_KEYS, most - keys.length) });
    keys.push(...page.items);
    cursor = page.next ?? undefined;
  } while (cursor !== undefined && keys.length < most);
  return keys;
}

function iso(time: number): string {
  return new Date(time).toISOString();
}
