import { pairKey, type Sql } from './database.js';
import { Records, type StoredRecord } from './records.js';

/** Stands for every tenant. */
export const EVERY_TENANT = '*';

/**
 * `tenant`, `agent:NAME` and `tool:NAME` turn something off. `capped` says that the tenant has a budget of its own,
 * and `users-capped` that some of its users may have one.
 */
export type ControlKey = 'tenant' | 'capped' | 'users-capped' | `agent:${string}` | `tool:${string}`;

export interface Control {
  by?: string;
  reason?: string;
  time: number;
  /** It was set with a tenant's key, and not at the store. */
  remote?: boolean;
}

const KIND = 'control';

/** The SQL condition that a switch is off, given expressions for its tenant and key. */
export function switchedOff(tenant: string, key: string): string {
  return `exists (select 1 from perdure.records off where off.kind = '${KIND}' and off.tenant in (${tenant}, '${EVERY_TENANT}') and off.key = ${key})`;
}

/** Sets a control that is not set, or removes one that is. False if that changed nothing. */
export function changeControl(
  sql: Sql,
  tenant: string,
  key: ControlKey,
  control: Control | undefined,
): Promise<boolean> {
  const records = new Records<Control>(sql, KIND);
  return control ? records.add(tenant, key, control) : records.delete(tenant, key);
}

/** Settings that every call must consult, so each process keeps a copy and refreshes it. */
export class Controls {
  readonly #records: Records<Control>;
  #copy = new Map<string, Control>();
  #refreshes = 0;
  #applied = 0;

  constructor(sql: Sql) {
    this.#records = new Records(sql, KIND);
  }

  /** From this process's copy. */
  get(tenant: string, key: ControlKey): Control | undefined {
    if (this.#copy.size === 0) return undefined;
    return this.#copy.get(pairKey(tenant, key)) ?? this.#copy.get(pairKey(EVERY_TENANT, key));
  }

  async refresh(): Promise<StoredRecord<Control>[]> {
    const refresh = ++this.#refreshes;
    const controls = await this.#records.all();
    // A slow read must not undo a later one.
    if (refresh < this.#applied) return controls;
    this.#applied = refresh;
    this.#copy = new Map(controls.map(({ tenant, key, value }) => [pairKey(tenant, key), value]));
    return controls;
  }
}
