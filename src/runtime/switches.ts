import { PerdureError } from '../kernel/errors.js';
import { checkKeys } from '../kernel/options.js';
import { appendAction } from '../store/actions.js';
import { type Control, type ControlKey, changeControl, EVERY_TENANT } from '../store/controls.js';
import { acceptChoice, acceptId, acceptText, invalid } from './accept.js';
import type { Parts } from './parts.js';

export const SWITCH_KINDS = ['tool', 'agent', 'tenant'] as const;
export type SwitchKind = (typeof SWITCH_KINDS)[number];

/** Something that is off. */
export interface Switch {
  kind: SwitchKind;
  name: string;
  /** Where it is off: one tenant, or `*` for all. */
  tenant: string;
  by: string | null;
  reason: string | null;
  time: number;
}

export interface SwitchOptions {
  by?: string;
  reason?: string;
}

/** Turns tools, agents and tenants off and on. Every worker follows within a poll. */
export class Switches {
  readonly #parts: Parts;
  readonly #tenant: string;
  readonly #remote: boolean;

  /** @internal `remote` is for callers who hold a tenant's key, and not the store itself. */
  constructor(parts: Parts, tenant: string, remote = false) {
    this.#parts = parts;
    this.#tenant = tenant;
    this.#remote = remote;
  }

  /** Resolves to false if it was off already. */
  off(kind: SwitchKind, name: string, options: SwitchOptions = {}): Promise<boolean> {
    return this.#turn('off', kind, name, options);
  }

  /** Resolves to false if it was not off. */
  on(kind: SwitchKind, name: string, options: SwitchOptions = {}): Promise<boolean> {
    return this.#turn('on', kind, name, options);
  }

  /** All that is off here, including what is off for every tenant. */
  async list(): Promise<Switch[]> {
    const controls = await this.#parts.controls.refresh();
    return controls.flatMap(({ tenant, key, value: { by = null, reason = null, time } }) => {
      const kind = SWITCH_KINDS.find((each) => each === key.split(':')[0]);
      if (!kind || !(this.#tenant === EVERY_TENANT || tenant === EVERY_TENANT || tenant === this.#tenant)) return [];
      return { kind, name: kind === 'tenant' ? tenant : key.slice(kind.length + 1), tenant, by, reason, time };
    });
  }

  async #turn(to: 'off' | 'on', kind: SwitchKind, name: string, options: SwitchOptions): Promise<boolean> {
    const { store, controls } = this.#parts;
    const tenant = this.#tenant;
    const key = this.#keyOf(kind, name);
    checkKeys(`switches.${to}`, options, ['by', 'reason']);
    const by = acceptText(this.#parts, 'by', options.by);
    const reason = acceptText(this.#parts, 'reason', options.reason);
    await controls.refresh();
    if (to === 'on') this.#checkMayLift(key, name);
    const changed = await store.database.transaction(async (sql, now) => {
      const control: Control = { by, reason, time: Math.floor(now), remote: this.#remote || undefined };
      if (!(await changeControl(sql, tenant, key, to === 'off' ? control : undefined))) return false;
      const tool = kind === 'tool' ? name : undefined;
      await appendAction(sql, now, tenant, { type: `switch.${to}`, by, tool, args: { kind, name, reason } });
      return true;
    });
    await controls.refresh();
    if (to === 'on') store.announce({ due: true });
    return changed;
  }

  #keyOf(given: SwitchKind, name: string): ControlKey {
    const kind = acceptChoice('kind', given, SWITCH_KINDS);
    acceptId(this.#parts, `${kind} name`, name);
    if (kind !== 'tenant') return `${kind}:${name}`;
    if (name === this.#tenant) return kind;
    throw invalid(`These switches belong to the tenant "${this.#tenant}", so they cannot reach "${name}".`);
  }

  #checkMayLift(key: ControlKey, name: string): void {
    const { controls } = this.#parts;
    if (this.#tenant !== EVERY_TENANT && controls.get(EVERY_TENANT, key))
      throw new PerdureError('conflict', `"${name}" is off for every tenant. Turn it on there first: --all-tenants.`);
    // Or a suspended tenant's own admin could end the suspension.
    const suspension = key === 'tenant' && this.#remote ? controls.get(this.#tenant, key) : undefined;
    if (suspension && !suspension.remote)
      throw new PerdureError(
        'forbidden',
        `The tenant "${name}" was turned off at the store, and only there can it be turned on.`,
      );
  }
}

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
