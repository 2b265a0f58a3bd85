import type { Budget, Budgets, Caps } from './budgets.js';
import type { Sql } from './database.js';
import { Records } from './records.js';

/** The caps that each user gets. Nothing is spent from it: each has a budget `@user:NAME`, which follows it. */
export const EACH_USER = '@user';
const PREFIX = `${EACH_USER}:`;

export function budgetOfUser(user: string): string {
  return PREFIX + user;
}

/** Undefined unless the budget is one user's. */
export function userOfBudget(name: string): string | undefined {
  return name.startsWith(PREFIX) ? name.slice(PREFIX.length) : undefined;
}

/** The users who have caps of their own, and so do not follow `@user`. */
export function ownCaps(sql: Sql): Records<true> {
  return new Records(sql, 'own-caps');
}

export function isCapped(budget: Caps | undefined): boolean {
  return (budget?.usd ?? budget?.tokens ?? null) !== null;
}

/** A user's budget takes on the caps of `@user` only when it is next drawn on. This is how it will then be. */
export function following(each: Budget | undefined, name: string, own: Budget | undefined): Budget | undefined {
  const kept = own ?? (each && { ...each, name });
  return kept && { ...kept, ...capsOf(each), resetsAt: each?.resetsAt ?? null };
}

class OwnCapsWereSet extends Error {}

/** Gives a user's budget the caps of `@user`, unless it has its own. Resolves to whether any cap binds the user. */
export async function followDefault(budgets: Budgets, sql: Sql, tenant: string, user: string): Promise<boolean> {
  const name = budgetOfUser(user);
  const [each, own, apart] = await Promise.all([
    budgets.get(tenant, EACH_USER),
    budgets.get(tenant, name),
    ownCaps(sql).get(tenant, user),
  ]);
  if (apart || JSON.stringify(capsOf(each)) === JSON.stringify(capsOf(own))) return isCapped(own);
  try {
    // The budget's row is locked by then, so caps that an operator has just set are seen, and stand.
    await budgets.set(tenant, name, capsOf(each), async (inside) => {
      if (await ownCaps(inside).get(tenant, user)) throw new OwnCapsWereSet();
    });
    return isCapped(each);
  } catch (error) {
    if (error instanceof OwnCapsWereSet) return true;
    throw error;
  }
}

function capsOf(budget: Budget | undefined): Caps {
  return { usd: budget?.usd ?? null, tokens: budget?.tokens ?? null, per: budget?.per ?? null };
}
