import { z } from 'zod';
import { didYouMean } from '../kernel/suggest.js';
import { MODEL_OPTIONS } from '../model/spec.js';

/** The pieces that an agent file's schema is made of. A variable always gives text, so numbers and flags take text too. */
export const text = z.string().min(1);
export const names = z.array(text);
export const name = z.string().regex(/^[\w-]{1,64}$/, 'a name is 1 to 64 letters, digits, "_" or "-".');
export const effect = z.enum(['read', 'idempotent', 'unsafe']);

function numeric(schema: z.ZodNumber): z.ZodType<number> {
  return z.preprocess((value) => (typeof value === 'string' && /^-?\d+(\.\d+)?$/.test(value) ? +value : value), schema);
}

export const positive = numeric(z.number().positive());
export const amount = numeric(z.number().nonnegative());
export const count = numeric(z.int().positive());
export const countOrZero = numeric(z.int().nonnegative());
export const flag: z.ZodType<boolean> = z.preprocess(
  (value) => (value === 'true' || value === 'false' ? value === 'true' : value),
  z.boolean(),
);

/** An argument or a header. Editors should not ask for quotes around `8080`. */
export const word = z.union([z.string(), z.number(), z.boolean()]).transform(String);
export const words = z.record(z.string(), word);
export const approval = z
  .union([flag, z.enum(['writes']), names])
  .describe('Which calls a person must approve: all, those that are not reads, or those of the tools listed.');

type Optional<Shape extends z.ZodRawShape> = { [Key in keyof Shape]: z.ZodOptional<Shape[Key]> };

/** Keys and values, of which only those in `required` must be there. Any other key is refused, with the likely spelling. */
export function keys<Shape extends z.ZodRawShape, Required extends z.ZodRawShape = Record<never, never>>(
  optional: Shape,
  required?: Required,
): z.ZodObject<Required & Optional<Shape>, z.core.$strict>;
export function keys(optional: z.ZodRawShape, required: z.ZodRawShape = {}): z.ZodObject {
  const shape = { ...required, ...z.object(optional).partial().shape };
  const known = Object.keys(shape);
  return z.strictObject(shape, {
    error: (issue) =>
      issue.code === 'unrecognized_keys' ? `unknown key.${hintFor(issue.keys[0] ?? '', known)}` : undefined,
  });
}

function hintFor(key: string, known: readonly string[]): string {
  if (known.includes('model') && MODEL_OPTIONS.includes(key)) return ' Put it under "model", beside the model\'s "id".';
  return didYouMean(key, known) || ` The keys here are: ${known.join(', ')}.`;
}
