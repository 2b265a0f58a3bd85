import type { Commit, Refusal, Reservation } from '../../kernel/store.js';
import { type BudgetColumns, current, toNanos, toUsd } from '../budget-rows.js';
import { type Dialect, pairKey, type Sql } from '../database.js';

type HoldColumns = { key: string; uid: string; budgets: string; nanos: number; tokens: number };
type Holder = { uid: string; tenant: string; holds: number };

/** The budget counters that one batch of commits moves. */
export class BatchBudgets {
  readonly #budgets = new Map<string, BudgetColumns>();
  readonly #holds = new Map<string, HoldColumns>();
  readonly #changedHolds = new Set<string>();
  #unitsMoved = false;

  /** Call it with the sessions locked: budgets are locked after them, in sorted order, so that no two batches deadlock. */
  async load(
    sql: Sql,
    dialect: Dialect,
    now: number,
    commits: readonly { commit: Commit; session: Holder }[],
    ofUnits: readonly string[],
  ): Promise<void> {
    const holders = commits.filter(({ session }) => session.holds > 0).map(({ session }) => session.uid);
    const holds =
      holders.length > 0 ? await sql.all<HoldColumns>('select * from perdure.holds where uid in (?)', [holders]) : [];
    const keys = [
      ...ofUnits,
      ...holds.flatMap((hold): string[] => JSON.parse(hold.budgets)),
      ...commits.flatMap(({ commit, session }) =>
        commit.reserve.flatMap(({ budgets }) => budgets.map((name) => pairKey(session.tenant, name))),
      ),
    ];
    for (const hold of holds) this.#holds.set(hold.key, hold);
    if (keys.length === 0) return;
    const query = `select * from perdure.budgets where key in (?) order by key ${dialect.lock}`;
    for (const budget of await sql.all<BudgetColumns>(query, [[...new Set(keys)]]))
      this.#budgets.set(budget.key, current(budget, now));
  }

  apply(commit: Commit, session: Holder): Refusal[] {
    for (const { key, spent } of commit.settle) {
      const hold = this.#holds.get(pairKey(session.uid, key));
      if (hold) this.#end(hold, session, spent ? { nanos: toNanos(spent.usd), tokens: spent.tokens } : hold);
    }

    if (commit.dropHolds && session.holds > 0) {
      for (const hold of this.#holds.values()) if (hold.uid === session.uid) this.#end(hold, session);
    }
    // Last, since the commit that ends one turn may also make the next turn's first reservation.
    return commit.reserve.flatMap((reservation) => this.#reserve(reservation, session) ?? []);
  }

  /** The answer to a commit that has already been applied. A reservation without a hold was refused, and may be tried again. */
  repeat(commit: Commit): Refusal[] {
    return commit.reserve
      .filter(({ key }) => !this.#holds.has(pairKey(commit.uid, key)))
      .map(({ key, budgets }) => ({
        key,
        budget: budgets[0] ?? '',
        reason: 'contended',
        unit: 'usd',
        cap: 0,
        spent: 0,
      }));
  }

  /** A locked budget, whose units the caller may move. */
  ofUnits(key: string): BudgetColumns | undefined {
    this.#unitsMoved = true;
    return this.#budgets.get(key);
  }

  async save(sql: Sql): Promise<void> {
    if (this.#changedHolds.size === 0 && !this.#unitsMoved) return;
    const keys = [...this.#changedHolds];
    if (keys.length > 0) await sql.all('delete from perdure.holds where key in (?)', [keys]);
    await sql.insert(
      'holds',
      keys.flatMap((key) => this.#holds.get(key) ?? []),
    );
    await sql.update('budgets', 'key', [...this.#budgets.values()]);
  }

  #reserve(reservation: Reservation, session: Holder): Refusal | undefined {
    const key = pairKey(session.uid, reservation.key);
    const earlier = this.#holds.get(key);
    if (earlier) this.#end(earlier, session);

    const names = [...new Set(reservation.budgets)];
    // A budget that has not been made allows nothing, or a misspelt name would lift the cap.
    const unmade = names.find((name) => !this.#budgets.has(pairKey(session.tenant, name)));
    if (unmade !== undefined)
      return { key: reservation.key, budget: unmade, reason: 'missing', unit: 'usd', cap: 0, spent: 0 };
    const budgets = names.flatMap((name) => this.#budgets.get(pairKey(session.tenant, name)) ?? []);
    const refusals = budgets.flatMap((budget) => refusalsOf(budget, reservation));
    if (refusals.length > 0) return refusals.find(({ reason }) => reason !== 'contended') ?? refusals[0];

    const { usd = 0, tokens = 0 } = reservation.amount;
    const hold = {
      key,
      uid: session.uid,
      budgets: JSON.stringify(budgets.map((budget) => budget.key)),
      nanos: toNanos(usd),
      tokens,
    };
    for (const budget of budgets) {
      budget.held_nanos += hold.nanos;
      budget.held_tokens += hold.tokens;
    }
    this.#holds.set(key, hold);
    this.#changedHolds.add(key);
    session.holds += 1;
    return undefined;
  }

  #end(hold: HoldColumns, session: Holder, spent: { nanos: number; tokens: number } = { nanos: 0, tokens: 0 }): void {
    const keys: string[] = JSON.parse(hold.budgets);
    for (const budget of keys.flatMap((key) => this.#budgets.get(key) ?? [])) {
      budget.held_nanos = Math.max(0, budget.held_nanos - hold.nanos);
      budget.held_tokens = Math.max(0, budget.held_tokens - hold.tokens);
      budget.spent_nanos += spent.nanos;
      budget.spent_tokens += spent.tokens;
    }
    this.#holds.delete(hold.key);
    this.#changedHolds.add(hold.key);
    session.holds -= 1;
  }
}

function refusalsOf(budget: BudgetColumns, { key, amount }: Reservation): Refusal[] {
  const nanos = amount.usd === undefined ? undefined : toNanos(amount.usd);
  const meters = [
    {
      unit: 'usd',
      cap: budget.cap_nanos,
      spent: budget.spent_nanos,
      held: budget.held_nanos,
      wanted: nanos,
      shown: toUsd,
    },
    {
      unit: 'tokens',
      cap: budget.cap_tokens,
      spent: budget.spent_tokens,
      held: budget.held_tokens,
      wanted: amount.tokens,
      shown: Number,
    },
  ] as const;
  return meters.flatMap(({ unit, cap, spent, held, wanted, shown }) => {
    if (cap === null || (wanted !== undefined && spent + held + wanted <= cap)) return [];
    const reason = wanted === undefined ? 'unbounded' : spent + wanted > cap ? 'exhausted' : 'contended';
    return {
      key,
      budget: budget.name,
      reason,
      unit,
      cap: shown(cap),
      spent: shown(spent),
      resetsAt: budget.resets_at ?? undefined,
    };
  });
}
