import type { ToolRule } from '../adapter.js';
import type { Place } from './place.js';

export function ruleOf({ run: { rules } }: Place, tool: string): ToolRule | undefined {
  return Object.hasOwn(rules, tool) ? rules[tool] : rules['*'];
}

/**
 * The user's rules as the gate gets them. They override what a call declares, so a predicate that said no would waive
 * ADK's own confirmation. A predicate comes with each call instead.
 */
export function withoutPredicates(rules: Readonly<Record<string, ToolRule>>): Record<string, ToolRule> {
  const entries = Object.entries(rules).map(([name, rule]) => {
    if (typeof rule?.approval !== 'function') return [name, rule];
    const { approval: _approval, ...rest } = rule;
    return [name, rest];
  });
  return Object.fromEntries(entries);
}
