// Finds the mistakes in a tool's templates before any call meets them.
import { isRecord } from '../../kernel/json.js';
import { misconfigured } from '../../kernel/options.js';
import { didYouMean } from '../../kernel/suggest.js';
import type { ToolOverride } from './options.js';
import { type ArgumentPath, argumentsIn, causeOf } from './template.js';

const MOST_DEPTH = 16;

/** `option` is where the override was given. Without the tool's `schema`, the names of arguments are not checked. */
export async function checkTemplates(
  subject: string,
  option: string,
  { once, spends, recheck }: ToolOverride,
  schema?: object,
): Promise<void> {
  const given = { once, spends, recheck: typeof recheck === 'object' ? { args: recheck.args } : undefined };
  for (const [place, template] of textsIn(given, option)) {
    const paths = await argumentsIn(template).catch((error) => {
      throw misconfigured(subject, `"${place}" is not a valid Liquid template: ${causeOf(error)}.`);
    });
    if (place === `${option}.once` && paths.length === 0)
      throw misconfigured(subject, `"${place}" names no argument, so all calls would share one key.`);
    const problem = schema && paths.map((path) => whyAbsent(schema, path)).find(Boolean);
    if (problem) throw misconfigured(subject, `"${place}" ${problem}`);
  }
}

function textsIn(value: unknown, place: string): [place: string, text: string][] {
  if (typeof value === 'string') return [[place, value]];
  if (typeof value !== 'object' || value === null) return [];
  return Object.entries(value).flatMap(([name, inner]) => textsIn(inner, `${place}.${name}`));
}

/** Undefined unless the schema lists its fields at that place, and the name is not among them. */
export function whyAbsent(root: object, path: ArgumentPath): string | undefined {
  let schemas: unknown[] = [root];
  for (const [index, name] of path.entries()) {
    const forms = schemas.flatMap((schema) => formsOf(root, schema, 0));
    if (typeof name === 'number') {
      schemas = forms.map(({ items }) => items);
      continue;
    }
    const fields = forms.flatMap(({ properties }) => (isRecord(properties) ? Object.entries(properties) : []));
    schemas = fields.flatMap(([field, schema]) => (field === name ? [schema] : []));
    if (schemas.length > 0) continue;
    if (fields.length === 0 || forms.some((form) => form.additionalProperties || form.patternProperties))
      return undefined;
    const names = [...new Set(fields.map(([field]) => field))];
    const inBody = path.length === 1 && names.includes('body') ? ` A field of the body is written "body.${name}".` : '';
    const hint = didYouMean(name, names) || ` There is: ${names.slice(0, 30).join(', ')}.${inBody}`;
    return `names the argument "${path.slice(0, index + 1).join('.')}", which the tool does not have.${hint}`;
  }
  return undefined;
}

/** A schema, and all that it refers to or is made of. */
function formsOf(root: object, schema: unknown, depth: number): Record<string, unknown>[] {
  if (!isRecord(schema) || depth > MOST_DEPTH) return [];
  const { $ref, allOf, anyOf, oneOf } = schema;
  const steps = typeof $ref === 'string' ? $ref.split('/').slice(1) : undefined;
  const target = steps?.reduce((holder: unknown, step) => Object(holder)[step], root);
  return [schema, ...[target, allOf, anyOf, oneOf].flat().flatMap((inner) => formsOf(root, inner, depth + 1))];
}
