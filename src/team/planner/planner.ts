import { agent, agentHarness } from '../../agent/agent.js';
import { inputProblem } from '../../agent/input.js';
import type { Limits, ToolSource } from '../../agent/options.js';
import { blueprintOf, flattenTools } from '../../agent/setup.js';
import { type Definition, isDefinition, type ModelChoice } from '../../definition/definition.js';
import { type ForUsers, shownOf } from '../../definition/for-users.js';
import { checkAliases, checkKeys, checkName, checkPositive, misconfigured } from '../../kernel/options.js';
import { tool } from '../../tool/tool.js';
import { PLAN_SCHEMA } from './plan.js';
import { executionInstructions, planningInstructions } from './prompts.js';
import { PlannerRun } from './run.js';

export interface PlannerOptions {
  name: string;
  /** Its earlier names, so that the sessions started under them go on. */
  aliases?: readonly string[];
  description?: string;
  /** Callers with the role `user` may start it, as for an agent. */
  forUsers?: ForUsers;
  /** Who writes the plan. The model is `{ role: 'planning' }` by default. */
  planning?: { model?: ModelChoice; instructions?: string };
  /** The built-in executor, whose model is `{ role: 'execution' }` by default. With `false` there are only `executors`. */
  execution?: { model?: ModelChoice; instructions?: string; tools?: readonly ToolSource[]; limits?: Limits } | false;
  /** Others to whom the plan may give a step, by name. */
  executors?: readonly Definition[];
  /** A person approves or edits each plan before it runs. */
  approval?: boolean;
  /** New plans after a failure or a surprise. Default 2. */
  replans?: number;
  /** How often a faulty plan is sent back. Default 2. */
  repairs?: number;
  /** In one plan. Default 20. */
  maxSteps?: number;
  /** Steps that run at once. Default 8. */
  concurrency?: number;
}

const GENERAL = 'general';
const OPTIONS: readonly (keyof PlannerOptions)[] = [
  'name',
  'aliases',
  'description',
  'forUsers',
  'planning',
  'execution',
  'executors',
  'approval',
  'replans',
  'repairs',
  'maxSteps',
  'concurrency',
];

/** Defines a planner: a strong model writes a plan for each goal, and executors carry out its steps as child sessions. */
export function planner(options: PlannerOptions): Definition {
  const subject = `Planner "${options?.name}"`;
  checkKeys(subject, options, OPTIONS);
  const { name, aliases, description, planning = {}, approval = false } = options;
  const { replans = 2, repairs = 2, maxSteps = 20, concurrency = 8 } = options;
  checkName('planner', name);
  checkAliases(subject, aliases);
  checkPart(`${subject}, in "planning"`, planning, ['model', 'instructions']);
  checkPositive(subject, { maxSteps, concurrency });
  if (![replans, repairs].every((count) => Number.isInteger(count) && count >= 0))
    throw misconfigured(subject, '"replans" and "repairs" must be whole numbers, 0 or more.');
  const executors = executorsOf(subject, options);
  if (typeof approval !== 'boolean') throw misconfigured(subject, '"approval" must be true or false.');
  const model = planning.model ?? { role: 'planning' };
  const instructions = planningInstructions(executors, planning.instructions);
  const author = part('plan', agent({ name, model, instructions, output: PLAN_SCHEMA }));
  const setup = { author, executors, approval, replans, repairs, maxSteps, concurrency };
  return {
    kind: 'planner',
    name,
    aliases,
    description,
    forUsers: shownOf(subject, options.forUsers),
    members: [author, ...executors.values()],
    harness: ({ nameOf }) => ({
      name,
      takesSignal: () => false,
      run: (turn) => new PlannerRun(turn, { ...setup, nameOf }).run(),
    }),
    checkInput: inputProblem,
  };
}

function executorsOf(
  subject: string,
  { name, execution = {}, executors = [] }: PlannerOptions,
): Map<string, Definition> {
  if (!Array.isArray(executors) || !executors.every(isDefinition))
    throw misconfigured(subject, '"executors" must be an array of agents or workflows.');
  const named = executors.map((executor): [string, Definition] => [executor.name, executor]);
  const ids = [...(execution === false ? [] : [GENERAL]), ...named.map(([id]) => id)];
  const repeated = ids.find((id, at) => ids.indexOf(id) < at);
  if (repeated) throw misconfigured(subject, `two executors are named "${repeated}", and a plan could name only one.`);
  if (execution === false) {
    if (named.length === 0) throw misconfigured(subject, 'without "execution", it needs "executors".');
    return new Map(named);
  }
  checkPart(`${subject}, in "execution"`, execution, ['model', 'instructions', 'tools', 'limits']);
  const { model = { role: 'execution' }, tools = [], limits } = execution;
  const surprise = tool<{ finding: string }>({
    name: 'report_surprise',
    description: 'Give up this step and have the plan rewritten, because of something that its author did not know.',
    input: { type: 'object', properties: { finding: { type: 'string' } }, required: ['finding'] },
    effect: 'read',
    returnDirect: true,
    execute: ({ finding }) => ({ surprise: finding }),
  });
  if (!Array.isArray(tools)) throw misconfigured(subject, '"execution.tools" must be an array.');
  const names = flattenTools(subject, tools).flatMap((source) => ('name' in source ? source.name : []));
  const description = `Does any step.${names.length > 0 ? ` Its tools: ${names.join(', ')}.` : ''}`;
  const instructions = executionInstructions(execution.instructions);
  const general = agent({ name, description, model, instructions, tools: [tools, surprise], limits });
  return new Map([[GENERAL, part('step', general)], ...named]);
}

/** Its instructions are joined to the planner's own, so a prompt or a function cannot stand for them. */
function checkPart(subject: string, options: { instructions?: string }, known: readonly string[]): void {
  checkKeys(subject, options, known);
  if (typeof (options.instructions ?? '') !== 'string') throw misconfigured(subject, '"instructions" must be text.');
}

/** Renames an agent as a part of its planner. Users' names hold no dot, so this one can clash with none. */
function part(role: string, definition: Definition): Definition {
  const name = `${definition.name}.${role}`;
  const original = blueprintOf(definition);
  const blueprint = { ...original, options: { ...original.options, name } };
  return { ...definition, name, harness: (services) => agentHarness(blueprint, services) };
}
