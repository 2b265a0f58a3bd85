import { isRecord, type Json } from '../kernel/json.js';
import { checkKeys, misconfigured } from '../kernel/options.js';
import type { StepCall } from '../kernel/step.js';
import { didYouMean } from '../kernel/suggest.js';
import { APPROVAL_RULES, GATE_RULES, type Tool, type ToolOptions, tool } from '../tool/tool.js';
import { editSchemaOf } from './edit-schema.js';

/** What the tool gate needs to know of a framework's tool. Each option means what it does in `tool()`. */
export interface ToolRule extends Pick<ToolOptions, (typeof GATE_RULES)[number]> {
  /**
   * The tool only runs another agent, whose own calls pass the gates. Only its admission is then a step, so that agent can
   * wait for a person and resume in the middle.
   */
  subAgent?: boolean;
}

export interface ForeignToolCall {
  /** By default it follows from the name and the arguments, so the order of parallel calls does not matter. */
  key?: string;
  name: string;
  args: unknown;
  /** What the framework itself declares. The harness's `tools` option overrides it. */
  rule?: ToolRule;
  /**
   * @internal The arguments as the tool will get them, after its schema's defaults and transforms. Approval rules,
   * policies and `reconcile` judge these. If it throws, they judge the arguments as they are, which the tool will refuse.
   */
  parse?(args: Json): unknown;
  /** @internal The tool's schema, as JSON Schema or Standard Schema. A person's edit must fit it. */
  editSchema?(): unknown;
  /** Runs the tool. A person or a hook may have changed `args`. */
  run(args: Json, call: StepCall): unknown;
}

/** A tool without a rule of its own takes the one named `*`, or else counts as unsafe. */
export function ruleFor(
  rules: Readonly<Record<string, ToolRule>>,
  { name, rule }: Pick<ForeignToolCall, 'name' | 'rule'>,
): ToolRule {
  return { ...rule, ...(Object.hasOwn(rules, name) ? rules[name] : rules['*']) };
}

/** @internal Its signature names members that the published types leave out. */
export function gatedTool(
  name: string,
  rule: ToolRule,
  execute: ForeignToolCall['run'],
  { parse, editSchema }: Pick<ForeignToolCall, 'parse' | 'editSchema'> = {},
): Tool {
  const { subAgent: _subAgent, ...options } = rule;
  // The framework checks the arguments, and has its own rules for names.
  const plainName = name.replace(/[^\w-]/g, '_').slice(0, 64) || '_';
  // The framework parses the arguments itself, and a transform must not be applied twice.
  const unparsed = new WeakMap<object, unknown>();
  const made = tool({
    ...options,
    approval: options.approval ?? false,
    name: plainName,
    input: {},
    execute: (args, call) => execute(JSON.parse(JSON.stringify(unparsed.get(args) ?? args)), call),
  });
  const checkedBy = (schema: Tool['schema']): Tool => ({
    ...made,
    name,
    schema,
    // Few calls wait for a person, so it is made on demand.
    get editSchema() {
      return editSchemaOf(editSchema);
    },
  });
  if (!parse) return checkedBy(made.schema);
  const check = async (args: unknown): Promise<{ value: Record<string, unknown> }> => {
    const given = JSON.stringify(args ?? null);
    try {
      const parsed = await parse(JSON.parse(given));
      if (isRecord(parsed)) {
        unparsed.set(parsed, JSON.parse(given));
        return { value: parsed };
      }
    } catch {
      // The framework tells the model what is wrong, in its own words.
    }
    return { value: JSON.parse(given) };
  };
  return checkedBy({ ...made.schema, check });
}

/** A rule under a misspelt name would be ignored in silence, and it may be the one that asks for approval. */
export function checkRules(
  subject: string,
  rules: Readonly<Record<string, ToolRule>>,
  { toolNames: names, asksItself }: { toolNames?: readonly string[]; asksItself?: boolean },
): void {
  if (!isRecord(rules))
    throw misconfigured(subject, `"tools" must hold rules by tool name, as in { search: { effect: 'read' } }.`);
  for (const [name, rule] of Object.entries(rules)) {
    checkKeys(
      `${subject}, tool "${name}"`,
      rule,
      rule?.subAgent ? ['subAgent', ...APPROVAL_RULES] : [...GATE_RULES, 'subAgent'],
    );
    gatedTool(name, rule, () => {});
    // Otherwise the call would run with no one asked.
    const idle = (['approver', 'approvals', 'recheck'] as const).find((option) => rule[option]);
    if (idle && rule.approval === undefined && !asksItself)
      throw misconfigured(`${subject}, tool "${name}"`, `"${idle}" needs "approval" too.`);
    if (!names || name === '*' || names.includes(name)) continue;
    const hint = didYouMean(name, names) || ` It has: ${names.join(', ') || 'none'}.`;
    throw misconfigured(subject, `it has no tool "${name}".${hint}`);
  }
}
