import { Argument, type Command } from 'commander';
import type { SwitchKind, SwitchOptions } from '../../features/switches/api.js';
import type { SwitchesHandle } from '../../handles/switches.js';
import { PerdureError } from '../../kernel/errors.js';
import { type AddCommand, byFlag, type Globals } from '../flags.js';
import { refuseUrl, withRuntime, withTenant } from '../open.js';
import { note, print, printJson } from '../output.js';
import { oneLine, table } from '../text.js';

type Flags = SwitchOptions & { allTenants?: boolean };

export const switches: AddCommand = (program, globals) => {
  addTurn(program, globals, 'off').description('Turn a tool, an agent or a tenant off, on every worker');
  addTurn(program, globals, 'on').description('Turn a tool, an agent or a tenant on again');
  program
    .command('switches')
    .description('List what is off')
    .option('--all-tenants', 'in any tenant')
    .action(async ({ allTenants }: Flags) => {
      const all = await withSwitches(globals, allTenants, (found) => found.list());
      if (globals.json) return printJson(all);
      if (all.length === 0) return note('Nothing is off.');
      const rows = all.map(({ kind, name, tenant, time, by, reason }) =>
        [kind, name, tenant, new Date(time).toISOString(), by ?? '', reason ?? ''].map((cell) => oneLine(cell, 80)),
      );
      print(table([['KIND', 'NAME', 'TENANT', 'OFF SINCE', 'BY', 'REASON'], ...rows]));
    });
};

function addTurn(program: Command, globals: Globals, to: 'off' | 'on'): Command {
  return program
    .command(to)
    .addArgument(new Argument('<kind>', 'what it is').choices(['tool', 'agent', 'tenant']))
    .argument('<name>')
    .option('--reason <text>', 'why, for the audit')
    .option('--all-tenants', 'for a tool or an agent: in every tenant, not only in --tenant')
    .addOption(byFlag())
    .action(async (kind: SwitchKind, name: string, { allTenants, ...options }: Flags) => {
      if (kind === 'tenant' && allTenants)
        throw new PerdureError('invalid_input', '--all-tenants is for a tool or an agent. Leave it out.');
      const scope = kind === 'tenant' ? { ...globals, tenant: name } : globals;
      const changed = await withSwitches(scope, allTenants, (found) => found[to](kind, name, options));
      if (globals.json) printJson({ kind, name, off: to === 'off', changed });
      else print(oneLine(`The ${kind} "${name}" ${changed ? 'is now' : 'was already'} ${to}.`));
    });
}

function withSwitches<Result>(
  globals: Globals,
  allTenants: boolean | undefined,
  use: (found: SwitchesHandle) => Promise<Result>,
): Promise<Result> {
  if (allTenants) refuseUrl(globals, '--all-tenants reaches every tenant, and a key only its own');
  if (allTenants) return withRuntime(globals, { worker: false }, (_tenant, runtime) => use(runtime.globalSwitches));
  return withTenant(globals, (tenant) => use(tenant.switches));
}
