import type { ModelChoice, Services } from '../definition/definition.js';
import { misconfigured } from '../kernel/options.js';
import { AGENT_CAUSE } from '../kernel/store.js';
import { didYouMean } from '../kernel/suggest.js';
import type { ModelPolicy } from '../model/call.js';
import { callModel } from '../model/gate.js';
import { Outages } from '../model/outages.js';
import { resolveModel } from '../model/resolve.js';
import type { Model } from '../model/types.js';
import { StoredRateSlots } from '../store/rate-slots.js';
import type { ToolPolicy } from '../tool/call.js';
import { callTool } from '../tool/gate.js';
import { permitStep } from '../tool/step-permission.js';
import { witnessed } from '../trace/request-change.js';
import type { Extensions } from './extensions.js';
import { runtimeGuards } from './guards.js';
import { outageMsOf } from './options.js';
import type { Parts } from './parts.js';
import { offAs, unknownAgent } from './unclaimable.js';
import { userBudgetOf } from './user-budget.js';

/** The budget that every session of a tenant draws on, once it has been set. */
export const TENANT_BUDGET = '@tenant';

/** Hands the two gates what they need to know, and the gates to the harnesses. */
export function createServices(parts: Parts, { memory, rememberOnce, recorded }: Extensions): Services {
  const { options, store, controls, budgets, registry, limits, secrets } = parts;
  const hooks = options.hooks ? [options.hooks] : [];
  const models = new Map<ModelChoice, Model>();

  const guards = runtimeGuards(options, () => services);
  const toolPolicy: ToolPolicy = {
    hooks,
    guardrails: guards.guardrails,
    policies: guards.policies,
    maxResultBytes: limits.resultBytes,
    database: store.database,
    isOff: (tenant, tool) => controls.get(tenant, `tool:${tool}`) !== undefined,
    refreshSwitches: () => controls.refresh(),
    recorded,
  };
  const modelPolicy: ModelPolicy = {
    hooks,
    outages: new Outages(outageMsOf(options)),
    slots: new StoredRateSlots(store.database),
    holdBack: (text) => secrets.unfinished(text),
    budgetsOf(session) {
      const { tenant, settings } = session;
      const named = Array.isArray(settings.inherited.budgets) ? settings.inherited.budgets.map(String) : [];
      return [...named, ...userBudgetOf(session), ...(controls.get(tenant, 'capped') ? [TENANT_BUDGET] : [])];
    },
    capOf: (tenant, name, unit) => budgets.get(tenant, name).then((budget) => (budget ? budget[unit] : 0)),
  };

  function model(choice: ModelChoice): Model {
    if (typeof choice === 'object' && 'role' in choice) {
      const roles = options.models ?? {};
      const spec = Object.hasOwn(roles, choice.role) ? roles[choice.role] : undefined;
      if (spec) return model(spec);
      const hint =
        didYouMean(choice.role, Object.keys(roles)) ||
        ` Set it, as in createRuntime({ models: { ${choice.role}: 'openai/gpt-5' } }).`;
      throw misconfigured(`The model role "${choice.role}"`, `it has no model.${hint}`);
    }
    const resolved = models.get(choice) ?? resolveModel(choice);
    models.set(choice, resolved);
    if (typeof choice === 'object' && 'apiKey' in choice) secrets.add(choice.apiKey);
    return resolved;
  }

  const agentFor: Services['agentFor'] = (turn, given) => {
    const definition = registry.find(given);
    if (!definition)
      return turn.parts.hold({ reason: 'unknown_agent', message: unknownAgent(given), cause: AGENT_CAUSE + given });
    const name = registry.nameOf(given);
    const off = !turn.parts.rehearsing && offAs(parts, turn.session.tenant, name);
    if (off)
      return turn.parts.hold({ reason: 'switched_off', message: off.error.message, cause: AGENT_CAUSE + off.name });
    for (const each of registry.namesOf(name)) turn.parts.found(AGENT_CAUSE + each);
    return definition;
  };

  const services: Services = {
    agentFor,
    permitStep: (turn, step) => permitStep(turn, toolPolicy, step),
    notSecret: (name) => secrets.spare(name),
    guards,
    callModel: (turn, call) => callModel(turn, modelPolicy, witnessed(call, hooks)),
    isOff: ({ session }, tool) => toolPolicy.isOff(session.tenant, tool),
    budgeted: (turn) => modelPolicy.budgetsOf(turn.session).length > 0,
    callTool: (turn, call) => callTool(turn, toolPolicy, call),
    model,
    roles: Object.keys(options.models ?? {}),
    memory,
    rememberOnce,
    definition: (name) => registry.get(name),
    nameOf: (child) => registry.nameOf(child),
    database: store.database,
  };
  return services;
}
