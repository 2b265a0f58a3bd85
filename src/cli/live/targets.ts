import type { GuardrailOptions } from '../../agent/guardrails/options.js';
import type { Blueprint } from '../../agent/setup.js';
import type { Definition, ModelChoice } from '../../definition/definition.js';
import { messageOf } from '../../kernel/errors.js';
import { canonical, toJson } from '../../kernel/json.js';
import { parseSpec } from '../../model/spec.js';
import type { ModelOptions, ModelSpec } from '../../model/types.js';
import type { Core } from '../../runtime/core.js';
import { isUsersName } from '../../runtime/registry.js';
import { fail, type NamedFinding, warning } from '../finding.js';
import { type Shapes, shapesOf } from './shapes.js';

/** One model with one set of options, and what the file asks of it. */
export interface Target {
  /** `provider/model`, with a number if the file has that model with other options too. */
  label: string;
  options: ModelOptions;
  /** In words, such as `support` and `fallback of billing`. */
  uses: Set<string>;
  /** It runs an agent. One that only judges or summarises is never given a tool. */
  runsAgent: boolean;
  shapes: Shapes[];
}

/** These call models only through agents, which are registered along with them. */
const MADE_OF_AGENTS = ['workflow', 'planner', 'board', 'schedule'];

/** Every distinct model that a runtime's agents and options name. `findings` tell of what cannot be checked. */
export async function targetsOf(core: Core): Promise<{ targets: Target[]; findings: NamedFinding[] }> {
  const { models: roles = {}, guardrails } = core.options;
  const list = new TargetList(core);
  const foreign: string[] = [];
  const definitions: Map<string, Definition & { blueprint?: Blueprint }> = core.registry.all;
  for (const [name, { kind, blueprint }] of definitions) {
    if (blueprint) await list.addAgent(name, blueprint);
    else if (isUsersName(name) && !MADE_OF_AGENTS.includes(kind)) foreign.push(name);
  }
  list.addJudges('every agent', guardrails);
  for (const role of Object.keys(roles)) list.add({ role }, `role ${role}`);

  const { targets, findings } = list;
  if (foreign.length > 0) {
    const message = `Not checked, because their own frameworks or services call their models: ${foreign.join(', ')}.`;
    findings.push({ name: 'models', ...warning(message) });
  } else if (targets.length === 0 && findings.length === 0)
    findings.push({ name: 'models', ...warning('The file names no model, so there is nothing to call.') });
  return { targets, findings };
}

class TargetList {
  readonly targets: Target[] = [];
  readonly findings: NamedFinding[] = [];
  readonly #core: Core;

  constructor(core: Core) {
    this.#core = core;
  }

  async addAgent(name: string, blueprint: Blueprint): Promise<void> {
    const { model, fallbacks = [], context, guardrails } = blueprint.options;
    const shapes = await shapesOf(this.#core, name, blueprint).catch((error) => {
      const message = `The tools of "${name}" could not be listed, so they are not checked. ${messageOf(error)}`;
      this.findings.push({ name: 'schemas', ...fail(message) });
      return undefined;
    });
    const targets = [this.add(model, name), ...fallbacks.map((each) => this.add(each, `fallback of ${name}`))];
    for (const target of new Set(targets)) {
      if (!target) continue;
      target.runsAgent = true;
      if (shapes) target.shapes.push(shapes);
    }
    if (context?.model && context.strategy !== 'trim') this.add(context.model, `summaries of ${name}`);
    this.addJudges(name, guardrails);
  }

  /** A judge without a model of its own uses its agent's, which is listed already. */
  addJudges(owner: string, guardrails: readonly GuardrailOptions[] = []): void {
    for (const guardrail of guardrails)
      if ('judge' in guardrail && guardrail.model) this.add(guardrail.model, `judge of ${owner}`);
  }

  add(choice: ModelChoice, use: string): Target | undefined {
    try {
      const target = this.#targetOf(this.#specOf(choice));
      target.uses.add(use);
      return target;
    } catch (error) {
      this.findings.push({ name: 'models', ...fail(`For ${use}: ${messageOf(error)}`) });
      return undefined;
    }
  }

  #specOf(choice: ModelChoice): ModelSpec {
    // This refuses a role that has no model, and makes the model's key a secret.
    const { id } = this.#core.services.model(choice);
    if (typeof choice !== 'object' || !('role' in choice)) return choice;
    return this.#core.options.models?.[choice.role] ?? id;
  }

  #targetOf(spec: ModelSpec): Target {
    const { id, options } = parseSpec(spec);
    const namesakes = this.targets.filter((target) => parseSpec(target.options).id === id);
    const known = namesakes.find((target) => isSame(target.options, options));
    if (known) return known;
    const label = namesakes.length > 0 ? `${id} (${namesakes.length + 1})` : id;
    const target: Target = { label, options, uses: new Set(), runsAgent: false, shapes: [] };
    this.targets.push(target);
    return target;
  }
}

/** A model object hides its key and its address, so it is the same only as itself. */
function isSame({ id: first, ...ofFirst }: ModelOptions, { id: second, ...ofSecond }: ModelOptions): boolean {
  return first === second && canonical(toJson(ofFirst)) === canonical(toJson(ofSecond));
}
