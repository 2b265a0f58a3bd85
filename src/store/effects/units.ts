import type { Cap } from '../../kernel/effects.js';
import type { Spends } from '../../kernel/events.js';
import { type BudgetColumns, periodEnd } from '../budget-rows.js';
import type { BatchBudgets } from '../commit/budgets.js';
import { pairKey } from '../database.js';
import { causeOf, type EffectColumns, spendsOf } from './rows.js';

export type NoRoom = { is: 'missing'; budget: string } | { is: 'contended' | 'exhausted'; cause: string; cap: Cap };

/** Moves units in budgets that a transaction has locked. */
export class Units {
  /** The causes of the sessions that wait for budgets to which units have gone back. */
  readonly freed = new Set<string>();
  readonly #budgets: BatchBudgets;

  constructor(budgets: BatchBudgets) {
    this.#budgets = budgets;
  }

  /** Why these units cannot be had, if they cannot. A cap on dollars or tokens alone would let any number through. */
  refusal(tenant: string, spends: Spends = {}): NoRoom | undefined {
    const refusals = Object.entries(spends).flatMap(([name, needed]): NoRoom | [] => {
      const budget = this.#budgets.ofUnits(pairKey(tenant, name));
      if (!budget || budget.spent_units === null) return { is: 'missing', budget: name };
      const { cap_units: cap, spent_units: spent, held_units: reserved } = budget;
      if (cap === null || needed === 0 || spent + reserved + needed <= cap) return [];
      return {
        is: spent + needed > cap ? 'exhausted' : 'contended',
        cause: causeOf(budget.key),
        cap: { budget: name, cap, spent, reserved, needed, resetsAt: budget.resets_at ?? undefined },
      };
    });
    return refusals.find(({ is }) => is === 'missing') ?? refusals.find(({ is }) => is === 'exhausted') ?? refusals[0];
  }

  hold(row: EffectColumns): void {
    for (const [budget, amount] of this.#of(row)) budget.held_units = sum(budget.held_units, amount);
  }

  /** Counts a call's units as spent, unless they are already. */
  charge(row: EffectColumns): void {
    if (row.charged_at !== null) return;
    for (const [budget, amount] of this.#of(row)) {
      budget.held_units = sum(budget.held_units, -amount);
      budget.spent_units = sum(budget.spent_units, amount);
    }
  }

  /** What was spent in an earlier period is not given to this one. */
  giveBack(row: EffectColumns): void {
    for (const [budget, amount] of this.#of(row)) {
      if (row.charged_at === null) budget.held_units = sum(budget.held_units, -amount);
      else if (isThisPeriod(budget, row.charged_at)) budget.spent_units = sum(budget.spent_units, -amount);
      this.freed.add(causeOf(budget.key));
    }
  }

  /** The units of a call that were counted in an earlier period, and so do not cover an attempt in this one. */
  lapsed(row: EffectColumns): Spends | undefined {
    const { charged_at } = row;
    const lapsed = charged_at === null ? [] : this.#of(row).filter(([budget]) => !isThisPeriod(budget, charged_at));
    return lapsed.length > 0 ? Object.fromEntries(lapsed.map(([{ name }, amount]) => [name, amount])) : undefined;
  }

  #of(row: EffectColumns): [BudgetColumns, number][] {
    return Object.entries(spendsOf(row)).flatMap(([name, amount]): [BudgetColumns, number][] => {
      const budget = this.#budgets.ofUnits(pairKey(row.tenant, name));
      return budget && budget.spent_units !== null ? [[budget, amount]] : [];
    });
  }
}

function isThisPeriod({ period, resets_at }: BudgetColumns, time: number): boolean {
  return period === null || periodEnd(period, time) === resets_at;
}

function sum(count: number | null, change: number): number {
  return Math.min(Number.MAX_SAFE_INTEGER, Math.max(0, (count ?? 0) + change));
}
