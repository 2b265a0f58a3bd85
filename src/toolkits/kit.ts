import { z } from 'zod';
import { checkChoice, checkKeys, misconfigured } from '../kernel/options.js';
import { didYouMean } from '../kernel/suggest.js';
import { APPROVERS, type Tool, type Toolkit } from '../tool/tool.js';
import type { ToolkitOptions } from './options.js';
import { overridden, withCheckedTemplates } from './overrides/index.js';
import { overrideOf, overrides } from './overrides/options.js';

export const MEGABYTE = 1024 * 1024;
/** Bounded, since a longer timer would overflow and fire at once. */
export const seconds = z.number().positive().max(86_400);
export const count = z.number().int().positive();

export const KIT_OPTIONS = {
  name: z
    .string()
    .regex(/^[\w-]{1,40}$/, 'a name is 1 to 40 letters, digits, "_" or "-"')
    .optional(),
  approval: z.union([z.boolean(), z.literal('writes'), z.array(z.string())]).optional(),
  approver: z.enum(['user', 'operator']).optional(),
  untrusted: z.boolean().optional(),
  overrides: overrides.optional(),
};

/** Checks a toolkit's options and fills in their defaults. No message repeats a value, which may be a secret. */
export function parseOptions<Shape extends z.ZodRawShape>(
  subject: string,
  options: unknown,
  shape: Shape,
): z.output<z.ZodObject<Shape>> {
  checkKeys(subject, options, Object.keys(shape));
  const parsed = z.object(shape).safeParse(options);
  if (parsed.success) return parsed.data;
  const problems = parsed.error.issues.map(({ path, message }) => `in "${path.join('.')}": ${message}`);
  throw misconfigured(subject, `${problems.join('; ')}.`);
}

export function checkListed(subject: string, option: string, listed: readonly string[], known: string[]): void {
  const unknown = listed.find((name) => !known.includes(name));
  if (unknown === undefined) return;
  const hint = didYouMean(unknown, known) || ` There is: ${known.slice(0, 30).join(', ')}.`;
  throw misconfigured(subject, `"${option}" names "${unknown}", which it does not have.${hint}`);
}

export function checkApprover(subject: string, { approval, approver }: ToolkitOptions): void {
  checkChoice(subject, 'approver', approver, APPROVERS);
  // Otherwise the calls would run with no one asked.
  if (approver && approval === undefined) throw misconfigured(subject, '"approver" needs "approval" too.');
}

export function asksApproval(
  approval: ToolkitOptions['approval'],
  { name, effect }: Pick<Tool, 'name' | 'effect'>,
): boolean {
  if (approval === 'writes') return effect !== 'read';
  return Array.isArray(approval) ? approval.includes(name) : Boolean(approval);
}

/** Applies the options that all toolkits share. */
export function governed(subject: string, options: ToolkitOptions, tools: Tool[]): Tool[] {
  checkApprover(subject, options);
  const { approval = false, approver, untrusted } = options;
  const names = tools.map(({ name }) => name);
  if (typeof approval === 'object') checkListed(subject, 'approval', approval, names);
  return tools.map((tool) => ({
    ...tool,
    approver,
    untrusted: untrusted ?? tool.untrusted,
    needsApproval: () => asksApproval(approval, tool),
  }));
}

/** A toolkit whose tools are known at once. */
export function toolkit(subject: string, options: ToolkitOptions, given: Tool[], secrets: string[] = []): Toolkit {
  const { approval, overrides } = options;
  const names = given.map(({ name }) => name);
  checkListed(subject, 'overrides', Object.keys(overrides ?? {}), names);
  const reader = (name: string, option: string): Tool | undefined => {
    checkListed(subject, option, [name], names);
    return given[names.indexOf(name)];
  };
  const tools = governed(subject, options, given).map((tool) => {
    const { name } = tool;
    const override = overrideOf(overrides, name);
    if (!override) return tool;
    return overridden(tool, { subject, name, override, approval, asks: asksApproval(approval, tool), reader });
  });
  return withCheckedTemplates({ kind: 'toolkit', secrets, tools: () => tools }, [[subject, overrides]], tools);
}
