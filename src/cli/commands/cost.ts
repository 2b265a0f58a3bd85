import type { Usage } from '../../kernel/events.js';
import type { AddCommand } from '../flags.js';
import { withTenant } from '../open.js';
import { note, print, printJson } from '../output.js';
import { dollars, hitRate, oneLine, table } from '../text.js';

export const cost: AddCommand = (program, globals) => {
  program
    .command('cost')
    .description('Show what a session and its children have spent, by role, model and agent')
    .argument('<session>')
    .action(async (id: string) => {
      const spent = await withTenant(globals, (tenant) => tenant.cost(id));
      if (globals.json) return printJson(spent);
      print(
        table([
          ['', '', 'STEPS', 'TOKENS IN', 'TOKENS OUT', 'COST', 'CACHED IN', 'HIT RATE'],
          ...spent.byRole.flatMap((line) => (line.role === null ? [] : [row('role', line.role, line)])),
          ...spent.byModel.map((line) => row('model', line.model, line)),
          ...spent.byAgent.map((line) => row('agent', line.agent, line)),
          row('total', '', spent.total),
        ]),
      );
      if (spent.estimatedUsd > 0) note(`${dollars(spent.estimatedUsd)} of that is estimated: its usage never arrived.`);
    });
};

function row(group: string, name: string, usage: Usage): string[] {
  const { steps, inputTokens, cachedInputTokens = 0, outputTokens, usd } = usage;
  const cache = [String(cachedInputTokens), hitRate(usage)];
  return [group, oneLine(name), ...[steps, inputTokens, outputTokens].map(String), dollars(usd), ...cache];
}
