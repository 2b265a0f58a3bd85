import { PerdureError } from '../../kernel/errors.js';
import { TOOL_CAUSE } from '../../kernel/store.js';
import { type Control, type ControlKey, changeControl, EVERY_TENANT } from '../../store/controls.js';
import { wakeWaiters } from '../../store/sessions/held.js';
import { acceptId, acceptText, invalid } from '../accept.js';
import type { Context, TenantScope } from '../operation.js';
import { SWITCH_KINDS, type Switch, type SwitchKind } from './api.js';

/** All that is off in a tenant, including what is off for every tenant. */
export async function switchesOff({ core, tenant: own }: TenantScope): Promise<Switch[]> {
  const controls = await core.controls.refresh();
  return controls.flatMap(({ tenant, key, value: { by = null, reason = null, time } }) => {
    const kind = SWITCH_KINDS.find((each) => each === key.split(':')[0]);
    if (!kind || !(own === EVERY_TENANT || tenant === EVERY_TENANT || tenant === own)) return [];
    return { kind, name: kind === 'tenant' ? tenant : key.slice(kind.length + 1), tenant, by, reason, time };
  });
}

/** Resolves to false if it stood that way already. */
export async function turnSwitch(
  context: Context,
  to: 'off' | 'on',
  { kind, name, ...given }: { kind: SwitchKind; name: string; reason?: string },
): Promise<boolean> {
  const { core, tenant, by, remote, audit } = context;
  const key = keyOf(context, kind, name);
  const reason = acceptText(core, 'reason', given.reason);
  await core.controls.refresh();
  if (to === 'on') checkMayLift(context, key, name);
  const changed = await core.store.database.transaction(async (sql, now) => {
    const control: Control = { by, reason, time: Math.floor(now), remote: remote || undefined };
    if (!(await changeControl(sql, tenant, key, to === 'off' ? control : undefined))) return false;
    if (to === 'on' && kind === 'tool') await wakeWaiters(sql, core.store.database.dialect, [TOOL_CAUSE + name], now);
    await audit(sql, now, { tool: kind === 'tool' ? name : undefined, args: { kind, name, reason } });
    return true;
  });
  await core.controls.refresh();
  if (to === 'on') core.store.announce({ due: true });
  return changed;
}

function keyOf({ core, tenant }: TenantScope, kind: SwitchKind, name: string): ControlKey {
  acceptId(core, `${kind} name`, name);
  if (kind !== 'tenant') return `${kind}:${name}`;
  if (name === tenant) return kind;
  throw invalid(`These switches belong to the tenant "${tenant}", so they cannot reach "${name}".`);
}

function checkMayLift({ core: { controls }, tenant, remote }: Context, key: ControlKey, name: string): void {
  if (tenant !== EVERY_TENANT && controls.get(EVERY_TENANT, key))
    throw new PerdureError('conflict', `"${name}" is off for every tenant. Turn it on there first: --all-tenants.`);
  // Otherwise a suspended tenant's own admin could end the suspension.
  const suspension = key === 'tenant' && remote ? controls.get(tenant, key) : undefined;
  if (suspension && !suspension.remote)
    throw new PerdureError(
      'forbidden',
      `The tenant "${name}" was turned off at the store, and only there can it be turned on.`,
    );
}
