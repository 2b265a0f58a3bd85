import type { Recorder } from './actions.js';
import type { Database, Sql } from './database.js';
import { Records } from './records.js';

/** Null means that the tenant has no limit of its own. */
export interface TenantLimits {
  /** Sessions on workers at once, across all workers. */
  maxRunning: number | null;
  /** Requests to each server. */
  requestsPerSecond: number | null;
  /** Event streams and long polls open on each server. */
  maxStreams: number | null;
}

// `maxRunning` is a column instead, since claims read it under a lock.
function serverLimits(sql: Sql): Records<Omit<TenantLimits, 'maxRunning'>> {
  return new Records(sql, 'tenant-limits');
}

export async function tenantNames(sql: Sql): Promise<string[]> {
  return (await sql.all<{ name: string }>('select name from perdure.tenants order by name')).map(({ name }) => name);
}

export async function readTenantLimits(sql: Sql, tenant: string): Promise<TenantLimits> {
  const query = 'select max_running from perdure.tenants where name = ?';
  const [row] = await sql.all<{ max_running: number | null }>(query, [tenant]);
  const stored = await serverLimits(sql).get(tenant, 'server');
  return { maxRunning: row?.max_running ?? null, requestsPerSecond: null, maxStreams: null, ...stored };
}

/** Changes the limits that are given, and keeps the rest. */
export function setTenantLimits(
  database: Database,
  tenant: string,
  changes: Partial<TenantLimits>,
  audit?: Recorder,
): Promise<TenantLimits> {
  const given = Object.fromEntries(Object.entries(changes).filter(([, value]) => value !== undefined));
  return database.transaction(async (sql, now) => {
    // The update locks the row, so that two changes at once both take effect.
    await sql.insert('tenants', [{ name: tenant }], 'on conflict (name) do update set name = excluded.name');
    const limits = { ...(await readTenantLimits(sql, tenant)), ...given };
    const { maxRunning, ...rest } = limits;
    await sql.update('tenants', 'name', [{ name: tenant, max_running: maxRunning }]);
    await serverLimits(sql).put(tenant, 'server', rest);
    await audit?.(sql, now, { args: limits });
    return limits;
  });
}
