import type { Definition } from '../../definition/definition.js';
import { asText } from '../../kernel/json.js';
import type { FinishedStep } from './plan.js';

export function planningInstructions(executors: ReadonlyMap<string, Definition>, own: string | undefined): string {
  return [
    'Break the goal into as few steps as will reach it. Do not carry them out.',
    'An executor sees only the goal, its own task and the results of the steps in "dependsOn". Steps that do not depend on each other run at the same time.',
    'End with one step that gives the final answer.',
    `Executors (the first is the default):\n${[...executors].map(([name, { description = '' }]) => `- ${name}: ${description}`).join('\n')}`,
    own ?? '',
  ]
    .join('\n\n')
    .trim();
}

export function executionInstructions(own: string | undefined): string {
  const base =
    'Carry out one step of a plan, and reply with its result. If you find that the plan rests on something untrue, call report_surprise instead.';
  return own ? `${base}\n\n${own}` : base;
}

export function planRequest(goal: string, finished: Iterable<FinishedStep>, setbacks: readonly string[]): string {
  if (setbacks.length === 0) return goal;
  return [
    goal,
    ...[...finished].map(({ id, task, result }) => `Step "${id}" (${task}) is finished:\n${asText(result)}`),
    ...setbacks,
    'Plan only the work that remains. New steps may depend on finished ones.',
  ].join('\n\n');
}

export function repairRequest(request: string, plan: unknown, problem: string): string {
  return `${request}\n\nThis plan was refused:\n${asText(plan)}\n\n${problem} Write it again without that fault.`;
}
