import { Option } from 'commander';
import type { SpendOptions } from '../../features/budgets/api.js';
import { type AddCommand, wholeNumber } from '../flags.js';
import { withTenant } from '../open.js';
import { note, print, printJson, warn } from '../output.js';
import { dollars, oneLine, table } from '../text.js';

export const spend: AddCommand = (program, globals) => {
  program
    .command('spend')
    .description('Show what the tenant has spent on models in each of the latest days or hours, by agent and model')
    .addOption(new Option('--per <period>', 'the length of a period, in UTC (default: day)').choices(['hour', 'day']))
    .option('--periods <n>', 'how many, counting the present one (default: 14)', wholeNumber)
    .action(async (options: SpendOptions) => {
      const spent = await withTenant(globals, (tenant) => tenant.spend(options));
      if (!spent.complete) warn('Only the sessions that were active last are counted. Ask for fewer periods.');
      if (globals.json) return printJson(spent);
      if (spent.lines.length === 0) return note('No model was called in that time.');
      const rows = spent.lines.map(({ start, agent, model, steps, inputTokens, outputTokens, usd }) => [
        new Date(start).toISOString().slice(0, options.per === 'hour' ? 16 : 10),
        oneLine(agent),
        oneLine(model),
        ...[steps, inputTokens, outputTokens].map(String),
        dollars(usd),
      ]);
      print(table([['FROM', 'AGENT', 'MODEL', 'STEPS', 'TOKENS IN', 'TOKENS OUT', 'COST'], ...rows]));
      note(`In all: ${dollars(spent.lines.reduce((sum, { usd }) => sum + usd, 0))}.`);
    });
};
