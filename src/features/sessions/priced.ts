import type { Blueprint } from '../../agent/setup.js';
import type { Definition, ModelChoice, Services } from '../../definition/definition.js';
import { PerdureError } from '../../kernel/errors.js';
import type { NewSession } from '../../kernel/store.js';
import { unpriced } from '../../model/budget.js';
import type { Core } from '../../runtime/core.js';
import { TENANT_BUDGET } from '../../runtime/services.js';
import type { Caps } from '../../store/budgets.js';
import { isStorable } from '../accept.js';

/** Refuses, before anything is stored, a session with a model whose cost could not be counted against its dollar cap. */
export async function checkPriced(core: Core, session: NewSession, budget: string | Caps | undefined): Promise<void> {
  const { services, registry } = core;
  const cap = await dollarCapOf(core, session.tenant, budget);
  if (cap === undefined) return;
  const own = registry.find(session.harness);
  const all = new Set<Definition & { blueprint?: Blueprint }>(own ? [own] : []);
  for (const { blueprint, members = [] } of all) {
    for (const member of members) all.add(member);
    for (const choice of blueprint ? [blueprint.options.model, ...(blueprint.options.fallbacks ?? [])] : []) {
      const id = await unpricedId(services, choice);
      if (id !== undefined) throw new PerdureError('invalid_config', unpriced(id, cap).message);
    }
  }
}

async function dollarCapOf(core: Core, tenant: string, budget: string | Caps | undefined): Promise<string | undefined> {
  if (typeof budget === 'object' && typeof budget?.usd === 'number') return 'the session';
  const names = [budget, core.controls.get(tenant, 'capped') && TENANT_BUDGET].filter(isStorable);
  for (const name of names)
    if (typeof (await core.budgets.get(tenant, name))?.usd === 'number') return `budget "${name}"`;
  return undefined;
}

async function unpricedId(services: Services, choice: ModelChoice): Promise<string | undefined> {
  try {
    const model = services.model(choice);
    await model.prepare();
    return model.highestCost(1, 1) === undefined ? model.id : undefined;
  } catch {
    // This process may lack the key or the role that the workers have. The gate checks again there.
    return undefined;
  }
}
