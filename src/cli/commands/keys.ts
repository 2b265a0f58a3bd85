import { Option } from 'commander';
import { PerdureError } from '../../kernel/errors.js';
import { recorder } from '../../store/actions.js';
import { ALL_ROLES, type ApiKey, Keys, type Role } from '../../store/keys.js';
import { type AddCommand, bindFlag, byFlag, type Globals, metaFlag, wholeNumber } from '../flags.js';
import { refuseUrl, withRuntime, withTenant } from '../open.js';
import { note, print, printJson } from '../output.js';
import { oneLine, table } from '../text.js';

interface CreateFlags {
  role: Role;
  name?: string;
  fromEnv?: string;
  by?: string;
}

interface TokenFlags {
  seconds?: number;
  bind?: Record<string, string>;
  meta?: Record<string, string>;
  by?: string;
}

export const keys: AddCommand = (program, globals) => {
  const command = program.command('keys').description('Make, list and revoke API keys');
  command
    .command('create')
    .description('Make a key for --tenant. From then on, servers on this store need keys')
    .addOption(new Option('--role <role>', 'what its holder may do').choices(ALL_ROLES).makeOptionMandatory())
    .option('--name <name>', 'who holds it, for the log; with the role user, whose sessions it reaches')
    .option('--from-env <variable>', 'store the key in this variable instead of making one; safe to repeat')
    .addOption(byFlag())
    .action(async (flags: CreateFlags) => {
      const { key, ...record } = await create(globals, flags);
      if (globals.json) return printJson({ key, ...record });
      if (key) print(key);
      note(`Key ${record.id}: ${record.role} of ${record.tenant}. Only its hash is kept, so it cannot be shown again.`);
    });
  command
    .command('token')
    .description('Make a short-lived token with the role user, for a page')
    .argument('<user>')
    .option('--seconds <n>', 'how long it lasts (default: 900)', wholeNumber)
    .addOption(bindFlag())
    .addOption(metaFlag())
    .addOption(byFlag())
    .action(async (user: string, { meta: metadata, ...flags }: TokenFlags) => {
      const made = await withTenant(globals, ({ keys }) => keys.token({ user, metadata, ...flags }), { create: true });
      if (globals.json) printJson(made);
      else print(made.token);
    });
  command
    .command('ls')
    .alias('list')
    .description("List every tenant's keys, or those of --tenant")
    .action(async () => {
      const all = await listKeys(globals);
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
      // On a store, the id alone is enough: the key may be any tenant's.
      const tenant = globals.url ? globals.tenant : (await listKeys(globals)).find((key) => key.id === id)?.tenant;
      const revoked = await withTenant({ ...globals, tenant: globals.tenant ?? tenant }, ({ keys }) =>
        keys.revoke(id, { by: byAtStore(globals, by) }),
      );
      if (globals.json) printJson(revoked);
      else print(`Revoked ${revoked.id} (${oneLine(revoked.name)}).`);
    });
};

/** A server takes the name from the caller's key, and one of 0.1.0 refuses the field. */
function byAtStore({ url }: Globals, by: string | undefined): string | undefined {
  return url === undefined ? by : undefined;
}

function listKeys(globals: Globals): Promise<ApiKey[]> {
  if (globals.url !== undefined || globals.tenant !== undefined) return withTenant(globals, ({ keys }) => keys.list());
  return withRuntime(globals, { worker: false }, ({ core }) => new Keys(core.store.database).list());
}

async function create(globals: Globals, { role, name, fromEnv, by }: CreateFlags): Promise<ApiKey & { key?: string }> {
  // Checked before the store is made.
  (await import('../../features/accept.js')).acceptKeyName(role, name);
  if (fromEnv === undefined)
    return withTenant(globals, ({ keys }) => keys.create({ role, name, by: byAtStore(globals, by) }), { create: true });
  refuseUrl(globals, 'a server only makes its own keys');
  const key = givenKey(fromEnv);
  const record = await withRuntime(globals, { worker: false, create: true }, ({ core, name: tenant }) =>
    new Keys(core.store.database).add(key, { tenant, role, name }, recorder(tenant, 'key.created', by)),
  );
  if (record.revokedAt === null && record.role === role && record.tenant === (globals.tenant ?? 'default'))
    return record;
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
