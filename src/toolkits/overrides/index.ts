// Gives a toolkit's tools the rules in its `overrides`.
import type { Spends } from '../../kernel/events.js';
import { misconfigured } from '../../kernel/options.js';
import { checkApprovals, type Tool, type Toolkit } from '../../tool/tool.js';
import { checkTemplates } from './check.js';
import { isCounted, type Overrides, type ToolOverride } from './options.js';
import { recheckBy } from './recheck.js';
import { renderAmount, renderText } from './template.js';

/** Liquid loads late, so templates cannot be checked where they are given. */
export interface Templated {
  checkTemplates?(): Promise<unknown>;
}

export interface Overriding {
  subject: string;
  /** The key in `overrides`. */
  name: string;
  override: ToolOverride;
  /** The toolkit's own option, and whether it includes this tool. */
  approval: unknown;
  asks: boolean;
  /** It is a write for all that its effect says, as a POST is. */
  writes?: boolean;
  /** Finds the tool that a `recheck` names. It throws if there can be none. */
  reader(name: string, option: string): Tool | undefined;
}

export function overridden(tool: Tool, given: Overriding): Tool & Templated {
  const { subject, name, override } = given;
  const { once, spends, recheck, approvals } = override;
  const option = `overrides.${name}`;
  checkApprovals(`${subject}, in "${option}"`, approvals);
  // Otherwise the call would run with no one asked. An outright `false` leaves the asking to a policy.
  if (approvals !== undefined && !given.asks && given.approval !== false)
    throw misconfigured(subject, `"${option}.approvals" needs "approval" to include "${tool.name}".`);
  let checking: Promise<void> | undefined;
  return {
    ...tool,
    // The gate takes it that a read which was cut off has done nothing.
    effect: tool.effect === 'read' && isCounted(override, given.writes ?? false) ? 'unsafe' : tool.effect,
    approvals,
    once: typeof once === 'string' ? (args) => renderText(once.trim(), args) : once,
    spends: typeof spends === 'object' ? (args) => amountsOf(spends, args) : spends,
    recheck:
      typeof recheck === 'object'
        ? recheckBy(subject, `${option}.recheck`, recheck, given.reader(recheck.tool, `${option}.recheck.tool`))
        : recheck,
    checkTemplates: () => (checking ??= checkTemplates(subject, option, override, tool.schema.json)),
  };
}

async function amountsOf(spends: Readonly<Record<string, string | number>>, args: unknown): Promise<Spends> {
  const amounts = Object.entries(spends).map(async ([budget, amount]) => [
    budget,
    typeof amount === 'number' ? amount : await renderAmount(amount, args),
  ]);
  return Object.fromEntries(await Promise.all(amounts));
}

/**
 * A toolkit that offers no tool before its templates are checked. `known` is the tools that it has without starting or
 * calling anything.
 */
export function withCheckedTemplates(
  toolkit: Toolkit,
  given: readonly [subject: string, overrides: Overrides | undefined][],
  known: readonly Tool[] = [],
): Toolkit & Templated {
  const all = given.flatMap(([subject, overrides = {}]) =>
    Object.entries(overrides).map(([name, override]) => ({ subject, name, override })),
  );
  if (all.length === 0) return toolkit;
  async function checked(tools: readonly (Tool & Templated)[]): Promise<readonly Tool[]> {
    for (const tool of tools) await tool.checkTemplates?.();
    return tools;
  }
  async function check(): Promise<void> {
    for (const { subject, name, override } of all) await checkTemplates(subject, `overrides.${name}`, override);
    await checked(known);
  }
  return {
    ...toolkit,
    checkTemplates: check,
    checkInstalled: check,
    tools: async (context) => checked(await toolkit.tools(context)),
  };
}
