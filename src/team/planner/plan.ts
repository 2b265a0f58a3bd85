import type { Json } from '../../kernel/json.js';
import { type Checked, compileSchema, type JsonSchema } from '../../tool/schema.js';
import { unknownName } from '../assignment.js';
import { findCycle, findRepeat } from '../graph.js';

export type PlanStep = { id: string; task: string; dependsOn: string[]; executor: string };
export type Plan = { steps: PlanStep[] };
export type FinishedStep = PlanStep & { result: Json };

export interface PlanRules {
  /** The first is the default. */
  executors: readonly string[];
  maxSteps: number;
  finished: ReadonlyMap<string, FinishedStep>;
}

export const PLAN_SCHEMA: JsonSchema = {
  type: 'object',
  properties: {
    steps: {
      type: 'array',
      items: {
        type: 'object',
        properties: {
          id: { type: 'string', pattern: '^[\\w-]{1,64}$', description: 'A short name, unique in the plan.' },
          task: { type: 'string', minLength: 1, description: 'What to do, with all that is needed to do it.' },
          dependsOn: { type: 'array', items: { type: 'string' }, description: 'The steps whose results it needs.' },
          executor: { type: 'string', description: 'Who carries it out.' },
        },
        required: ['id', 'task'],
        additionalProperties: false,
      },
    },
  },
  required: ['steps'],
  additionalProperties: false,
};

type Draft = { steps: (Pick<PlanStep, 'id' | 'task'> & Partial<PlanStep>)[] };

/** The steps that remain to be done, or why the plan cannot be carried out. */
export async function checkPlan(given: unknown, rules: PlanRules): Promise<Checked<Plan>> {
  const draft = await compileSchema<Draft>('A plan', PLAN_SCHEMA).check(given);
  if ('problem' in draft) return draft;
  const [usual = ''] = rules.executors;
  const steps = draft.value.steps
    .map(({ id, task, dependsOn = [], executor }) => ({ id, task, dependsOn, executor: executor || usual }))
    // Models like to write the whole plan again, and what is finished must not run twice.
    .filter(({ id, task }) => rules.finished.get(id)?.task !== task);
  const problem = problemOf(steps, rules);
  return problem === undefined ? { value: { steps } } : { problem };
}

function problemOf(steps: readonly PlanStep[], { executors, maxSteps, finished }: PlanRules): string | undefined {
  if (steps.length === 0 && finished.size === 0) return 'The plan has no steps.';
  if (steps.length > maxSteps) return `The plan has ${steps.length} steps, over the limit of ${maxSteps}.`;
  const repeated = findRepeat([...finished.values(), ...steps]);
  if (repeated) return `Two steps have the id "${repeated}". Finished steps keep theirs.`;
  const ids = [...finished.keys(), ...steps.map(({ id }) => id)];
  for (const { id, dependsOn, executor } of steps) {
    if (!executors.includes(executor)) return `Step "${id}": ${unknownName('executor', executor, executors)}`;
    const missing = dependsOn.find((other) => !ids.includes(other));
    if (missing !== undefined) return `Step "${id}" has an unknown dependency. ${unknownName('step', missing, ids)}`;
  }
  const cycle = findCycle(steps);
  return cycle && `The steps depend on each other in a cycle: ${cycle}.`;
}
