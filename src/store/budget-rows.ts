export type Period = 'day' | 'month';

/** A row of `budgets`. */
export type BudgetColumns = {
  key: string;
  tenant: string;
  name: string;
  cap_nanos: number | null;
  cap_tokens: number | null;
  period: Period | null;
  resets_at: number | null;
  spent_nanos: number;
  spent_tokens: number;
  held_nanos: number;
  held_tokens: number;
  cap_units: number | null;
  /** Null unless it has been given `units`, if only as no cap. */
  spent_units: number | null;
  held_units: number;
};

/** Whole billionths of a dollar add up exactly. */
export function toNanos(usd: number): number {
  return Math.round(usd * 1e9);
}

export function toUsd(nanos: number): number {
  return nanos / 1e9;
}

/** The start of the next day or month, in UTC. */
export function periodEnd(period: Period, now: number): number {
  const date = new Date(now);
  const [year, month] = [date.getUTCFullYear(), date.getUTCMonth()];
  return period === 'day' ? Date.UTC(year, month, date.getUTCDate() + 1) : Date.UTC(year, month + 1);
}

/** The budget as of `now`. A new period forgets what was spent; calls still in flight count toward it. */
export function current(budget: BudgetColumns, now: number): BudgetColumns {
  if (budget.period === null || now < (budget.resets_at ?? 0)) return budget;
  const spent_units = budget.spent_units === null ? null : 0;
  return { ...budget, spent_nanos: 0, spent_tokens: 0, spent_units, resets_at: periodEnd(budget.period, now) };
}
