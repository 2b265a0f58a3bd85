import { matchesAny } from './glob.js';

export const STAGES = ['input', 'arguments', 'result', 'output'] as const;
export type Stage = (typeof STAGES)[number];

/** Where a guardrail applies. Without `tools`, it applies to all. */
export type Reach = { on: readonly Stage[]; tools?: readonly string[] };

export function reaching<Rule extends Reach>(rules: readonly Rule[], stage: Stage, tool?: string): Rule[] {
  return rules.filter(({ on, tools }) => on.includes(stage) && (!tools || !tool || matchesAny(tools, tool)));
}
