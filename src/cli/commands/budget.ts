import { InvalidArgumentError, Option } from 'commander';
import type { Period } from '../../store/budget-rows.js';
import type { Budget } from '../../store/budgets.js';
import { type AddCommand, byFlag, type Globals, wholeNumber } from '../flags.js';
import { withTenant } from '../open.js';
import { note, print, printJson } from '../output.js';
import { dollars, oneLine, table } from '../text.js';

interface SetFlags {
  usd?: number | 'none';
  tokens?: number | 'none';
  units?: number | 'none';
  per?: Period | 'none';
  by?: string;
}

export const budget: AddCommand = (program, globals) => {
  const command = program.command('budget').description('Set and show spending caps');
  command
    .command('set')
    .description('Make a budget or change it, and resume the sessions that wait on it; "none" removes a cap')
    .argument('<name>', 'or @tenant, for all sessions of the tenant; @user, for each user; @user:NAME, for one')
    .option('--usd <n>', 'the cap in dollars', usdCap)
    .option('--tokens <n>', 'the cap in tokens, input and output together', wholeCap)
    .option('--units <n>', 'the cap on what tools draw with "spends", such as cents refunded', wholeCap)
    .addOption(new Option('--per <period>', 'start afresh each period, in UTC').choices(['day', 'month', 'none']))
    .addOption(byFlag())
    .action(async (name: string, { usd, tokens, units, per, by }: SetFlags) => {
      const caps = { usd: orNull(usd), tokens: orNull(tokens), units: orNull(units), per: orNull(per) };
      show(globals, await withTenant(globals, ({ budgets }) => budgets.set(name, caps, { by }), { create: true }));
    });
  command
    .command('show')
    .description('Show what a budget allows, and what it has spent')
    .argument('<name>')
    .action(async (name: string) => show(globals, await withTenant(globals, ({ budgets }) => budgets.get(name))));
  command
    .command('ls')
    .alias('list')
    .description('List the named budgets')
    .action(async () => {
      const all = await withTenant(globals, ({ budgets }) => budgets.list());
      const named = all.filter(({ name }) => !name.startsWith('session:'));
      if (globals.json) printJson(named);
      else if (named.length === 0) note('There are no budgets. Make one with: perdure budget set NAME --usd 10');
      else print(tableOf(named));
    });
};

function orNull<Value>(value: Value | 'none'): Value | null {
  return value === 'none' ? null : value;
}

function usdCap(text: string): number | 'none' {
  if (text === 'none') return text;
  if (/^(\d+\.?\d*|\.\d+)$/.test(text)) return Number(text);
  throw new InvalidArgumentError('It must be a number of dollars, such as 2.50, or "none".');
}

function wholeCap(text: string): number | 'none' {
  return text === 'none' ? text : wholeNumber(text);
}

function show({ json }: Globals, found: Budget): void {
  if (json) printJson(found);
  else print(tableOf([found]));
}

function tableOf(budgets: readonly Budget[]): string {
  const counted = budgets.some(({ units }) => units !== undefined);
  const rows = budgets.map(({ name, usd, spentUsd, reservedUsd, tokens, spentTokens, per, resetsAt, ...rest }) => [
    oneLine(name),
    usd === null ? '-' : dollars(usd),
    dollars(spentUsd),
    dollars(reservedUsd),
    String(tokens ?? '-'),
    String(spentTokens),
    ...(counted ? [rest.units, rest.spentUnits, rest.reservedUnits].map((units) => String(units ?? '-')) : []),
    resetsAt === null ? '-' : `each ${per}, next on ${new Date(resetsAt).toISOString().slice(0, 10)}`,
  ]);
  const units = counted ? ['UNIT CAP', 'UNITS USED', 'UNITS RESERVED'] : [];
  return table([['BUDGET', 'CAP', 'SPENT', 'RESERVED', 'TOKEN CAP', 'TOKENS USED', ...units, 'RESETS'], ...rows]);
}
