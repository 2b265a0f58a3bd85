import { z } from 'zod';
import { PerdureError } from '../../kernel/errors.js';
import { isRecord } from '../../kernel/json.js';
import { answerMail } from '../../kernel/request.js';
import { didYouMean } from '../../kernel/suggest.js';
import { TENANT_BUDGET } from '../../runtime/services.js';
import type { Budget, Caps } from '../../store/budgets.js';
import type { Position } from '../../store/catalog.js';
import { changeControl } from '../../store/controls.js';
import { EACH_USER, followDefault, following, isCapped, ownCaps, userOfBudget } from '../../store/user-budgets.js';
import { acceptChoice, acceptCount, acceptName, acceptUser, invalid, isStorable } from '../accept.js';
import type { Context, TenantScope } from '../operation.js';

// Sums of billionths of a dollar stay exact up to about nine million dollars.
const LARGEST_USD = 9_000_000;

export const Per = z.enum(['day', 'month']).nullable();

/** Makes a budget or changes its caps, and resumes the sessions that were waiting on it. */
export async function setCaps(context: Context, name: string, given: Caps): Promise<Budget> {
  const { core, tenant, by, audit } = context;
  const user = userOfBudget(name);
  const ofUsers = name === EACH_USER || user !== undefined;
  const control = name === TENANT_BUDGET ? 'capped' : ofUsers && 'users-capped';
  if (user !== undefined) acceptUser(core, user);
  if (!control) acceptName('budget', name);
  const caps = acceptCaps(given);
  if (ofUsers && caps.units !== undefined)
    throw invalid(
      `"${name}" caps what users spend on models, so it takes no "units". Give those to a budget of another name.`,
    );
  // What is left out stays as it is, which for a user is as `@user` has it.
  if (user !== undefined) await followDefault(core.budgets, core.store.database, tenant, user);
  const budget = await core.budgets.set(tenant, name, caps, async (sql, now, made) => {
    if (control) await changeControl(sql, tenant, control, { time: Math.floor(now) });
    if (user !== undefined)
      await (isCapped(made) ? ownCaps(sql).put(tenant, user, true) : ownCaps(sql).delete(tenant, user));
    await audit(sql, now, { args: { name, ...caps } });
  });
  if (control) await core.controls.refresh();
  await resumeWaiting(context, name, by ?? 'budget');
  return user === undefined ? budget : findBudget(context, name);
}

export async function allBudgets({ core, tenant }: TenantScope): Promise<Budget[]> {
  const [budgets, apart] = await Promise.all([core.budgets.list(tenant), ownCaps(core.store.database).list(tenant)]);
  const each = budgets.find(({ name }) => name === EACH_USER);
  const own = new Set(apart.map(({ key }) => key));
  return budgets.map((budget) => {
    const user = userOfBudget(budget.name);
    return (user !== undefined && !own.has(user) && following(each, budget.name, budget)) || budget;
  });
}

async function budgetIfAny({ core, tenant }: TenantScope, name: string): Promise<Budget | undefined> {
  const stored = await core.budgets.get(tenant, name);
  const user = userOfBudget(String(name));
  if (!user || (await ownCaps(core.store.database).get(tenant, user))) return stored;
  return following(await core.budgets.get(tenant, EACH_USER), name, stored);
}

export async function findBudget(scope: TenantScope, name: string): Promise<Budget> {
  const budget = isStorable(name) ? await budgetIfAny(scope, name) : undefined;
  if (budget) return budget;
  const names = (await scope.core.budgets.list(scope.tenant)).map((known) => known.name);
  const hint = didYouMean(String(name), names) || ` Make it with: perdure budget set ${name} --usd 10`;
  throw new PerdureError('not_found', `There is no budget "${name}".${hint}`);
}

/** Each session tries again, and asks anew if there is still no room. */
async function resumeWaiting(
  { core: { catalog, store }, tenant }: TenantScope,
  name: string,
  by: string,
): Promise<void> {
  const concerns = (budget: unknown): boolean =>
    budget === name || (name === EACH_USER && userOfBudget(String(budget)) !== undefined);
  const waiting = [];
  let after: Position | undefined;
  do {
    const page = await catalog.requestsOfTenant(tenant, 1000, after);
    waiting.push(
      ...page.filter(({ request: { kind, args } }) => kind === 'budget' && isRecord(args) && concerns(args.budget)),
    );
    after = page.at(-1)?.position;
  } while (after);
  const answer = { decision: 'retry', by, reason: 'The cap changed.' } as const;
  await Promise.all(
    waiting.map(({ uid, key, turn, request }) => store.deliver(uid, answerMail({ id: request.id, key, turn }, answer))),
  );
}

export function acceptCaps(caps: Caps): Caps {
  const stray = Object.keys(caps ?? {}).find((field) => !['usd', 'tokens', 'units', 'per'].includes(field));
  const { usd, tokens, units, per } = caps ?? {};
  if (stray !== undefined || [usd, tokens, units, per].every((given) => given === undefined)) {
    throw invalid(
      `A budget takes "usd", "tokens", "units" and "per"${stray === undefined ? ', and needs at least one' : `, but not "${stray}"`}.`,
    );
  }
  if (usd !== undefined && usd !== null && !(typeof usd === 'number' && usd >= 0 && usd <= LARGEST_USD)) {
    throw invalid(`"usd" is ${String(usd)}, but must be a number from 0 to ${LARGEST_USD}.`);
  }
  if (tokens !== undefined && tokens !== null) acceptCount('tokens', tokens, 0);
  if (units !== undefined && units !== null) acceptCount('units', units, 0);
  if (per !== undefined && per !== null) acceptChoice('per', per, ['day', 'month']);
  return { usd, tokens, units, per };
}
