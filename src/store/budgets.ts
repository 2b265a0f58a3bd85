import { type BudgetColumns, current, type Period, periodEnd, toNanos, toUsd } from './budget-rows.js';
import { type Database, pairKey, type Sql } from './database.js';

/** A part that is left out stays as it is, and `null` removes it. */
export interface Caps {
  usd?: number | null;
  tokens?: number | null;
  /** What tools draw on with `spends`. Once it has been given, null counts them without a cap. */
  units?: number | null;
  /** Starts the count afresh each day or month, in UTC. */
  per?: Period | null;
}

export interface Budget {
  name: string;
  usd: number | null;
  spentUsd: number;
  /** Held for model calls in flight. */
  reservedUsd: number;
  tokens: number | null;
  spentTokens: number;
  reservedTokens: number;
  /** These three are given for a budget that counts units. */
  units?: number | null;
  spentUnits?: number;
  /** Held for calls that are under way or in doubt. */
  reservedUnits?: number;
  per: Period | null;
  resetsAt: number | null;
}

/** Sets and reads caps. The counters move only in commits. */
export class Budgets {
  readonly #database: Database;

  constructor(database: Database) {
    this.#database = database;
  }

  /** `alongside` runs last, in the same transaction. */
  set(
    tenant: string,
    name: string,
    { usd, tokens, units, per }: Caps,
    alongside?: (sql: Sql, now: number, budget: Budget) => Promise<void>,
  ): Promise<Budget> {
    const key = pairKey(tenant, name);
    const { lock } = this.#database.dialect;
    return this.#database.transaction(async (sql, now) => {
      const caps = { cap_nanos: null, cap_tokens: null, cap_units: null, period: null, resets_at: null };
      const fresh: BudgetColumns = {
        key,
        tenant,
        name,
        ...caps,
        spent_nanos: 0,
        spent_tokens: 0,
        held_nanos: 0,
        held_tokens: 0,
        spent_units: null,
        held_units: 0,
      };
      await sql.insert('budgets', [fresh], 'on conflict do nothing');
      const [stored = fresh] = await sql.all<BudgetColumns>(`select * from perdure.budgets where key = ? ${lock}`, [
        key,
      ]);
      const budget = current(stored, now);
      if (usd !== undefined) budget.cap_nanos = usd === null ? null : toNanos(usd);
      if (tokens !== undefined) budget.cap_tokens = tokens;
      if (units !== undefined) Object.assign(budget, { cap_units: units, spent_units: budget.spent_units ?? 0 });
      if (per !== undefined) Object.assign(budget, { period: per, resets_at: per && periodEnd(per, now) });
      await sql.update('budgets', 'key', [budget]);
      await alongside?.(sql, now, toBudget(budget));
      return toBudget(budget);
    });
  }

  async get(tenant: string, name: string): Promise<Budget | undefined> {
    return (await this.#select('key = ?', pairKey(tenant, name)))[0];
  }

  list(tenant: string): Promise<Budget[]> {
    return this.#select('tenant = ? order by name', tenant);
  }

  async #select(where: string, parameter: string): Promise<Budget[]> {
    const query = `select *, NOW_MS as now from perdure.budgets where ${where}`;
    const rows = await this.#database.all<BudgetColumns & { now: number }>(query, [parameter]);
    return rows.map((row) => toBudget(current(row, row.now)));
  }
}

function toBudget(row: BudgetColumns): Budget {
  return {
    name: row.name,
    usd: row.cap_nanos === null ? null : toUsd(row.cap_nanos),
    spentUsd: toUsd(row.spent_nanos),
    reservedUsd: toUsd(row.held_nanos),
    tokens: row.cap_tokens,
    spentTokens: row.spent_tokens,
    reservedTokens: row.held_tokens,
    ...(row.spent_units !== null && {
      units: row.cap_units,
      spentUnits: row.spent_units,
      reservedUnits: row.held_units,
    }),
    per: row.period,
    resetsAt: row.resets_at,
  };
}
