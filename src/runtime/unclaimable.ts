import { PerdureError } from '../kernel/errors.js';
import { EVERY_TENANT } from '../store/controls.js';
import type { Parts } from './parts.js';

/** The error for a session that no worker will run, by this process's copy of the switches. */
export function whyOff({ controls }: Pick<Parts, 'controls'>, tenant: string, agent: string): PerdureError | undefined {
  const kind = controls.get(tenant, 'tenant') ? 'tenant' : 'agent';
  const key = kind === 'tenant' ? kind : (`agent:${agent}` as const);
  const off = controls.get(tenant, key);
  if (!off) return undefined;
  const name = kind === 'tenant' ? tenant : agent;
  return new PerdureError(
    'forbidden',
    `The ${kind} "${name}" has been turned off.${off.reason ? ` Reason: ${off.reason}` : ''}\nTo turn it on: perdure on ${kind} ${name}${controls.get(EVERY_TENANT, key) ? ' --all-tenants' : ''}`,
  );
}

/** A switch on any of an agent's names binds it, so that a rename does not turn it back on. */
export function offAs(
  parts: Pick<Parts, 'controls' | 'registry'>,
  tenant: string,
  agent: string,
): { name: string; error: PerdureError } | undefined {
  for (const name of parts.registry.namesOf(parts.registry.find(agent)?.name ?? agent)) {
    const error = whyOff(parts, tenant, name);
    if (error) return { name, error };
  }
  return undefined;
}

export function unknownAgent(name: string): string {
  return `No worker has "${name}". Start one that does, or, if it was renamed, list "${name}" in its "aliases".`;
}
