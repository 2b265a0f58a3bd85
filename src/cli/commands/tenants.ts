import { InvalidArgumentError } from 'commander';
import { recorder } from '../../store/actions.js';
import { setTenantLimits, type TenantLimits, tenantNames } from '../../store/tenant-limits.js';
import { type AddCommand, byFlag, type Globals } from '../flags.js';
import { clientOf, refuseUrl, withRuntime } from '../open.js';
import { print, printJson } from '../output.js';
import { table } from '../text.js';

type Limit = number | 'none';

export const tenants: AddCommand = (program, globals) => {
  const command = program.command('tenants').description("Show and set tenants' limits");
  command
    .command('ls')
    .alias('list')
    .description("List the tenants that have sessions or limits; with --url, only the key's own")
    .action(async () => {
      const all = await listTenants(globals);
      if (globals.json) printJson(all);
      else show(all);
    });
  command
    .command('set')
    .description('Set a tenant\'s limits; "none" removes one. Servers follow within a second')
    .argument('<name>')
    .option('--max-running <n>', 'sessions running at once, across all workers', limit)
    .option('--rate <n>', 'requests a second, on each server', limit)
    .option('--max-streams <n>', 'open streams, on each server', limit)
    .addOption(byFlag())
    .action((name: string, flags: { maxRunning?: Limit; rate?: Limit; maxStreams?: Limit; by?: string }) => {
      refuseUrl(globals, "a tenant's own key must not lift its limits");
      return withRuntime({ ...globals, tenant: name }, { worker: false, create: true }, async ({ core }) => {
        const [maxRunning, requestsPerSecond, maxStreams] = [flags.maxRunning, flags.rate, flags.maxStreams].map(
          (value) => (value === 'none' ? null : value),
        );
        const limits = await setTenantLimits(
          core.store.database,
          name,
          { maxRunning, requestsPerSecond, maxStreams },
          recorder(name, 'tenant.limited', flags.by),
        );
        if (globals.json) printJson({ name, ...limits });
        else show([{ name, ...limits }]);
      });
    });
};

async function listTenants(globals: Globals): Promise<(TenantLimits & { name: string })[]> {
  const client = await clientOf(globals);
  if (client) return [{ name: (await client.me()).tenant, ...(await client.limits()) }];
  return withRuntime(globals, { worker: false }, async (_tenant, runtime) => {
    const names = await tenantNames(runtime.core.store.database);
    return Promise.all(names.map(async (name) => ({ name, ...(await runtime.tenant(name).limits()) })));
  });
}

function limit(text: string): Limit {
  if (text === 'none') return text;
  if (/^[1-9]\d{0,8}$/.test(text)) return Number(text);
  throw new InvalidArgumentError('It must be a whole number above 0, or "none".');
}

function show(all: readonly (TenantLimits & { name: string })[]): void {
  const rows = all.map(({ name, maxRunning, requestsPerSecond, maxStreams }) =>
    [name, maxRunning, requestsPerSecond, maxStreams].map((value) => String(value ?? '-')),
  );
  print(table([['TENANT', 'MAX RUNNING', 'RATE', 'MAX STREAMS'], ...rows]));
}
