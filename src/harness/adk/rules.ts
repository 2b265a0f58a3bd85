// Whoever decides about a call must see the arguments that the tool will really get, after its schema has read them.
import { isDeepStrictEqual } from 'node:util';
import { type BaseTool, isFunctionTool } from '@google/adk';
import { type ToolRule, toJson } from '../adapter.js';
import type { Place } from './place.js';

export function ruleOf({ run: { rules } }: Place, tool: string): ToolRule | undefined {
  return Object.hasOwn(rules, tool) ? rules[tool] : rules['*'];
}

/** The user's rules as the gate gets them. A predicate comes with each call instead, where the tool's schema is known. */
export function withoutPredicates(rules: Readonly<Record<string, ToolRule>>): Record<string, ToolRule> {
  const entries = Object.entries(rules).map(([name, rule]) => {
    if (typeof rule?.approval !== 'function') return [name, rule];
    const { approval: _approval, ...rest } = rule;
    return [name, rest];
  });
  return Object.fromEntries(entries);
}

export function approvalOf(place: Place, name: string, tool?: BaseTool): ToolRule['approval'] {
  const approval = ruleOf(place, name)?.approval;
  return typeof approval === 'function' ? (args) => approval(parsed(tool, args) ?? args) : undefined;
}

/**
 * The arguments for policies, guardrails and people. The tool parses what the gate admits once more, so a transform that
 * would then apply twice, as from dollars to cents, is left to the tool.
 */
export function normalised(tool: BaseTool, args: unknown): unknown {
  const once = parsed(tool, args);
  return once !== undefined && isDeepStrictEqual(parsed(tool, toJson(once)), once) ? once : args;
}

/** Undefined if the tool has no Zod schema, or if that refuses the arguments, which the tool will say itself. */
function parsed(tool: BaseTool | undefined, args: unknown): Record<string, unknown> | undefined {
  if (!isFunctionTool(tool)) return undefined;
  try {
    return Reflect.get(tool, 'parameters')?.parse?.(args);
  } catch {
    return undefined;
  }
}
