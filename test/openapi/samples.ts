// Makes values from an OpenAPI document. It shares no code with the toolkit, so that it cannot share a mistake.
import fc from 'fast-check';

// biome-ignore lint/suspicious/noExplicitAny: these are other people's documents, read loosely on purpose.
export type Loose = any;

const FORMATS: Record<string, string> = {
  'date-time': '2026-01-02T03:04:05Z',
  date: '2026-01-02',
  uri: 'https://example.com/a',
  url: 'https://example.com/a',
  email: 'a@example.com',
  uuid: '123e4567-e89b-42d3-a456-426614174000',
};
/** Below this depth only required fields are filled in, which ends most cycles. */
const FULL_DEPTH = 2;
const MOST_DEPTH = 12;
const matching = new Map<string, string>();

export function follow(document: Loose, node: Loose): Loose {
  if (typeof node?.$ref !== 'string') return node ?? {};
  const { $ref, ...siblings } = node;
  const keys = $ref.split('/').map((key: string) => key.replaceAll('~1', '/').replaceAll('~0', '~'));
  const target = keys.slice(1).reduce((at: Loose, key: string) => at?.[key], document);
  return { ...follow(document, target), ...siblings };
}

/** The examples of a parameter or a media type. */
export function examplesOf(document: Loose, node: Loose): unknown[] {
  const named = Object.values(node.examples ?? {}).map((each) => follow(document, each));
  const all = [node.example, ...named.map((each) => each.dataValue ?? each.value)];
  return all.filter((each) => each !== undefined && each !== null);
}

/** A value that fits the schema, as a request has it: without read-only fields. */
export function sampleOf(document: Loose, given: Loose, depth = 0): unknown {
  if (depth > MOST_DEPTH) return {};
  const schema = flattened(document, given, 0);
  if ('const' in schema) return schema.const;
  if (schema.enum?.length > 0) return schema.enum.find((each: unknown) => each !== null) ?? null;
  const types = [schema.type ?? []].flat();
  const type = types.find((each) => each !== 'null') ?? types[0] ?? (schema.properties ? 'object' : 'string');
  if (type === 'null') return null;
  if (type === 'boolean') return true;
  if (type === 'integer' || type === 'number') return numberFor(schema);
  if (type === 'object') return objectFor(document, schema, depth);
  if (type !== 'array') return stringFor(schema);
  const length = Math.min(schema.minItems || 1, schema.maxItems ?? Number.POSITIVE_INFINITY);
  const item = sampleOf(document, schema.items, depth + 1);
  const isNumbered = schema.uniqueItems && typeof item === 'string';
  return Array.from({ length }, (_, index) => (isNumbered && index > 0 ? `${index}` : item));
}

/** One schema for all the parts of an `allOf`, and the first form of a union. */
function flattened(document: Loose, given: Loose, depth: number): Loose {
  const { allOf = [], oneOf, anyOf, ...own } = follow(document, given);
  if (depth > MOST_DEPTH) return own;
  const forms = [oneOf, anyOf].map((all) => all?.find((each: Loose) => each.type !== 'null')).filter(Boolean);
  return [...allOf, ...forms].map((part) => flattened(document, part, depth + 1)).reduce(merged, own);
}

function merged(first: Loose, second: Loose): Loose {
  const whole = { ...first, ...second, required: [first.required, second.required].filter(Array.isArray).flat() };
  if (first.enum?.length > 0 && 'const' in second && !first.enum.includes(second.const)) delete whole.const;
  if (first.enum && second.enum) whole.enum = first.enum.filter((each: unknown) => second.enum.includes(each));
  if (!first.properties || !second.properties) return whole;
  whole.properties = { ...first.properties };
  for (const [name, field] of Object.entries(second.properties))
    whole.properties[name] = name in first.properties ? { allOf: [first.properties[name], field] } : field;
  return whole;
}

function objectFor(
  document: Loose,
  { properties = {}, required, minProperties, ...rest }: Loose,
  depth: number,
): object {
  const needed = Array.isArray(required) ? required : [];
  const optional = depth < FULL_DEPTH || minProperties ? Object.keys(properties) : [];
  const names = [...new Set([...needed, ...optional])].filter(
    (name) => !flattened(document, properties[name], 0).readOnly,
  );
  if (names.length === 0 && minProperties) names.push('key');
  const fieldOf = (name: string) => sampleOf(document, properties[name] ?? rest.additionalProperties, depth + 1);
  return Object.fromEntries(names.slice(0, rest.maxProperties).map((name) => [name, fieldOf(name)]));
}

function numberFor({ minimum, maximum, exclusiveMinimum }: Loose): number {
  if (typeof exclusiveMinimum === 'number') return Math.min(exclusiveMinimum + 1, maximum ?? Number.MAX_VALUE);
  return Math.min(Math.max(1, (minimum ?? 0) + (exclusiveMinimum ? 1 : 0)), maximum ?? Number.MAX_VALUE);
}

function stringFor({ pattern, format, minLength = 1, maxLength = 1000 }: Loose): string {
  if (!pattern) return FORMATS[format] ?? 'x'.repeat(Math.min(Math.max(minLength, 1), maxLength));
  const key = `${minLength} ${maxLength} ${pattern}`;
  if (!matching.has(key)) {
    const fits = (text: string) => text.length >= Math.max(1, minLength) && text.length <= maxLength;
    matching.set(key, stringsMatching(pattern).find(fits) ?? 'x'.repeat(minLength));
  }
  return String(matching.get(key));
}

function stringsMatching(pattern: string): string[] {
  try {
    return fc.sample(fc.stringMatching(new RegExp(pattern)), { seed: 1, numRuns: 200 });
  } catch {
    return []; // fast-check cannot do look-arounds.
  }
}
