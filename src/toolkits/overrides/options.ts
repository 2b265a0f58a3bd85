import { z } from 'zod';
import type { Json } from '../../kernel/json.js';
import type { EffectRules } from '../../tool/tool.js';

// biome-ignore lint/suspicious/noExplicitAny: the arguments' type is known only to the server or the document
type Functions = Required<EffectRules<any>>;

/** A call of a `read` tool of the same toolkit, whose reply holds the facts that an approval rests on. */
export interface RecheckCall {
  /** Named as in `overrides`. It need not be offered to the model. */
  tool: string;
  /** Each text among them is a template over the arguments of the call that is to be approved. */
  args?: Readonly<Record<string, Json>>;
  /** The fields of a JSON reply that count, such as `total.cents`. One that ends in `?` may be absent. Default all. */
  fields?: readonly string[];
}

/** Rules for one tool of a toolkit. Each means what it does in `tool()`, and a text is a template over the arguments. */
export interface ToolOverride {
  /** As in `refund:{{order}}`. */
  once?: string | Functions['once'];
  /** By budget, as in `{ refunds: '{{cents}}', calls: 1 }`. */
  spends?: Readonly<Record<string, string | number>> | Functions['spends'];
  recheck?: RecheckCall | Functions['recheck'];
  /** How many different people must approve. The toolkit's `approval` must include the tool. */
  approvals?: number;
}

export type Overrides = Readonly<Record<string, ToolOverride>>;

const BRACES = 'An argument goes between double braces';

export const keyTemplate = z
  .string()
  .refine(
    (text) => text.includes('{{'),
    `it names no argument, so all calls would share one key. ${BRACES}, as in "refund:{{order}}".`,
  )
  .refine((text) => !text.includes('{{') || !/(?<!\{)\{[\w.-]+\}/.test(text), `a name has single braces. ${BRACES}.`)
  // They would be part of the key, which another tool's key would then never match.
  .refine((text) => !/^[“”„‘’]/.test(text), 'it starts with a curly quote. Type plain quotes instead.');

const NO_AMOUNT = `an amount is a whole number of 0 or more, or a template. ${BRACES}, as in "{{cents}}".`;
export const amounts = z.record(
  z.string(),
  z
    .union([z.number(), z.string()])
    .refine((given) => /^\d{1,15}$/.test(String(given)) || String(given).includes('{{'), NO_AMOUNT),
);

export const RECHECK_SHAPE = {
  args: z
    .record(z.string(), z.json())
    .refine(
      (args) => !Object.values(args).some((value) => typeof value === 'string' && /^\$?\{[\w.-]+\}$/.test(value)),
      `a value has single braces, and would be sent as it is. ${BRACES}, as in "{{order}}".`,
    ),
  fields: z.array(z.string().min(1)).min(1),
};
const recheckCall = z.strictObject(RECHECK_SHAPE).partial().extend({ tool: z.string() });

/** Not a union, whose error would not say what is wrong with the data. */
function orFunction<Given>(data: z.ZodType): z.ZodType<Given> {
  return z.custom<Given>().superRefine((given, check) => {
    if (typeof given === 'function') return;
    for (const { path, message } of data.safeParse(given).error?.issues ?? [])
      check.addIssue({ code: 'custom', path, message: message.replace(/\.$/, '') });
  });
}

export const OVERRIDE_SHAPE = {
  once: orFunction<ToolOverride['once']>(keyTemplate),
  spends: orFunction<ToolOverride['spends']>(amounts),
  recheck: orFunction<ToolOverride['recheck']>(recheckCall),
  approvals: z.number(),
};

export const overrides = z.record(z.string(), z.strictObject(OVERRIDE_SHAPE).partial());

export function overrideOf(all: Overrides | undefined, name: string): ToolOverride | undefined {
  return all && Object.hasOwn(all, name) ? all[name] : undefined;
}

/**
 * Whether the tool is a write with a key or units. A failure frees those, so only a sure failure may be reported as one.
 * A key marks a write, whatever effect was declared.
 */
export function isCounted(override: ToolOverride | undefined, writes: boolean): boolean {
  return override?.once !== undefined || (writes && override?.spends !== undefined);
}
