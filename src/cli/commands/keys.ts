import { Option } from 'commander';
import { PerdureError } from '../../kernel/errors.js';
import { type ApiKey, Keys, mintKey, ROLES, type Role } from '../../store/keys.js';
import { type AddCommand, byFlag, type Globals } from '../flags.js';
import { clientOf, withRuntime } from '../open.js';
import { note, print, printJson } from '../output.js';
import { oneLine, table } from '../text.js';

interface CreateFlags {
  role: Role;
  name?: string;
  fromEnv?: string;
  by?: string;
}

export const keys: AddCommand = (program, globals) => {
  const command = program.command('keys').description('Make, list and revoke API keys');
  command
    .command('create')
    .description('Make a key for --tenant. From then on, servers on this store need keys')
    .addOption(new Option('--role <role>', 'what its holder may do').choices(ROLES).makeOptionMandatory())
    .option('--name <name>', 'who holds it, for the log')
    .option('--from-env <variable>', 'store the key in this variable instead of making one; safe to repeat')
    .addOption(byFlag())
    .action(async (flags: CreateFlags) => {
      const { key, ...record } = await create(globals, flags);
      if (globals.json) return printJson({ key, ...record });
      if (key) print(key);
      note(`Key ${record.id}: ${record.role} of ${record.tenant}. Only its hash is kept, so it cannot be shown again.`);
    });
  command
    .command('ls')
    .alias('list')
    .description("List every tenant's keys, or those of --tenant")
    .action(async () => {
      const all = await withKeys(globals, (keys) => keys.list(globals.tenant));
      if (globals.json) printJson(all);
      else if (all.length === 0) note('There are no keys. Make one with: perdure keys create --role admin');
      else print(table([['ID', 'NAME', 'TENANT', 'ROLE', 'CREATED', 'REVOKED'], ...all.map(row)]));
    });
  command
    .command('revoke')
    .description('Revoke a key on every server, and end its open streams')
    .argument('<id>')
    .addOption(byFlag())
    .action(async (id: string, { by }: { by?: string }) => {
      const revoked = await withKeys(globals, (keys) => keys.revoke(id, globals.tenant, by));
      // The id is not quoted, in case it is the key itself.
      if (!revoked) throw new PerdureError('not_found', 'There is no key with that id. See: perdure keys ls');
      if (globals.json) printJson(revoked);
      else print(`Revoked ${revoked.id} (${oneLine(revoked.name)}).`);
    });
};

async function withKeys<Result>(
  globals: Globals,
  use: (keys: Pick<Keys, 'list' | 'revoke'>) => Promise<Result>,
): Promise<Result> {
  const client = await clientOf(globals);
  if (client) return use(client.keys);
  return withRuntime(globals, { worker: false }, ({ core }) => use(new Keys(core.store.database)));
}

async function create(globals: Globals, { role, name, fromEnv, by }: CreateFlags): Promise<ApiKey & { key?: string }> {
  const client = fromEnv === undefined && (await clientOf(globals));
  if (client) return client.keys.create({ role, name });
  const key = fromEnv === undefined ? mintKey() : givenKey(fromEnv);
  const { acceptName } = await import('../../runtime/accept.js');
  if (name !== undefined) acceptName('key', name);
  const record = await withRuntime(globals, { worker: false, create: true }, (tenant) =>
    new Keys(tenant.core.store.database).add(key, { tenant: tenant.name, role, name, by }),
  );
  if (record.revokedAt === null && record.role === role && record.tenant === (globals.tenant ?? 'default'))
    return fromEnv === undefined ? { key, ...record } : record;
  throw new PerdureError('conflict', `That key is ${record.id}, which is revoked or has another role or tenant.`);
}

function givenKey(variable: string): string {
  const key = process.env[variable]?.trim() ?? '';
  // A dot would make it look like a JWT.
  if (/^[\w+/=-]{32,}$/.test(key)) return key;
  throw new PerdureError('invalid_input', `${variable} must hold 32 or more random characters, in hex or base64.`);
}

function row({ id, name, tenant, role, createdAt, revokedAt }: ApiKey): string[] {
  const day = (time: number): string => new Date(time).toISOString().slice(0, 10);
  return [id, oneLine(name), oneLine(tenant), role, day(createdAt), revokedAt === null ? '' : day(revokedAt)];
}
