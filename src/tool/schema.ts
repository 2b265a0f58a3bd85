import type { JSONSchema7 } from '@ai-sdk/provider';
import { type OutputUnit, Validator } from '@cfworker/json-schema';
import type { StandardJSONSchemaV1, StandardSchemaV1 } from '@standard-schema/spec';
import { messageOf } from '../kernel/errors.js';
import { isRecord, toJson } from '../kernel/json.js';
import { misconfigured } from '../kernel/options.js';
import { requireBundled } from '../kernel/package.js';
import { loosen } from './schema-loosen.js';
import { repointReferences, respellBounds, respellNullable, respellPatterns, settleIds } from './schema-repair.js';

/** A plain JSON Schema, of draft 7 or 2020-12. */
export type JsonSchema = { readonly [keyword: string]: unknown; readonly '~standard'?: never };

/** Any Standard Schema, such as Zod's, Valibot's or ArkType's, or a plain JSON Schema. */
export type SchemaLike<Value = unknown> = StandardSchemaV1<unknown, Value> | JsonSchema;

export type Checked<Value> = { value: Value } | { problem: string };

export interface Schema<Value = unknown> {
  /** What a model is shown. */
  json: JSONSchema7;
  /** Never changes `value`. A problem names each field that is wrong. */
  check(value: unknown): Promise<Checked<Value>>;
}

type Issue = [path: string, message: string];

const MOST_PROBLEMS = 10;

/** `shown` replaces the JSON Schema that would be derived, for libraries that cannot give one. */
export function compileSchema<Value>(subject: string, schema: SchemaLike<Value>, shown?: JsonSchema): Schema<Value> {
  try {
    if (isStandard(schema))
      return { json: plain(shown ?? describe(schema)), check: (value) => checkStandard(schema, value) };
    if (!isRecord(schema)) throw new Error('expected a Standard Schema, such as z.object({ … }), or a JSON Schema');
    if (Object.values(schema).some(isStandard))
      throw new Error('wrap the fields in an object schema, as in z.object({ … })');
    return { json: plain(shown ?? copyOf(schema)), check: jsonSchemaCheck(schema) };
  } catch (error) {
    throw misconfigured(subject, `its schema cannot be used: ${messageOf(error)}.`);
  }
}

/**
 * For a JSON Schema that an outside party wrote and enforces itself, as an MCP server or an HTTP API does. Use it as
 * `tool({ input: foreignSchema(theirs) })`. It is internal: the schemas of a user's own tools have no second judge.
 *
 * The model is shown the schema as written. A call is refused only for what any validator would refuse: a wrong type, a
 * missing or unknown field, a value outside its enum, bounds or plain pattern. The rest is left to the owner: `format`,
 * `not`, `if`, a value that fits several forms of a `oneOf`, patterns of another dialect, references that lead nowhere,
 * and malformed keywords. Nothing is compiled until the first call, and no schema makes that throw.
 */
export function foreignSchema<Value = Record<string, unknown>>(schema: JsonSchema): SchemaLike<Value> {
  let validator: Validator | undefined;
  const validate = (value: unknown): StandardSchemaV1.Result<Value> => {
    let issues: Issue[] = [];
    try {
      validator ??= new Validator(respellNullable(loosen(respellBounds(copyOf(schema)))), draftOf(schema), false);
      issues = issuesOf(validator, value);
    } catch {
      // References that go round in a circle overflow the stack. The owner still checks the call.
    }
    if (issues.length === 0) return { value: value as Value };
    return { issues: issues.map(([path, message]) => ({ path: [path], message })) };
  };
  const jsonSchema = { input: () => copyOf(schema), output: () => copyOf(schema) };
  const standard = { version: 1, vendor: 'perdure', validate, jsonSchema } as const;
  return { '~standard': standard };
}

export function isStandard<Value>(schema: SchemaLike<Value> | unknown): schema is StandardSchemaV1<unknown, Value> {
  return (isRecord(schema) || typeof schema === 'function') && '~standard' in schema;
}

function describe(schema: StandardSchemaV1): object {
  const standard: StandardSchemaV1.Props & Partial<StandardJSONSchemaV1.Props> = schema['~standard'];
  if (standard.jsonSchema)
    return standard.jsonSchema.input({ target: 'draft-07', libraryOptions: { unrepresentable: 'any' } });
  if (!('_zod' in schema)) return { type: 'object' };
  // Zod Mini and early Zod 4 leave the conversion to a function.
  const zod: { toJSONSchema(schema: object, options: object): object } = requireBundled('zod');
  return zod.toJSONSchema(schema, {
    target: 'draft-7',
    io: 'input',
    unrepresentable: 'any',
  });
}

/** Without `$schema`, which some providers refuse. */
function plain(schema: object): JSONSchema7 {
  return repointReferences(JSON.parse(JSON.stringify({ ...schema, $schema: undefined })));
}

async function checkStandard<Value>(schema: StandardSchemaV1<unknown, Value>, value: unknown): Promise<Checked<Value>> {
  const result = await schema['~standard'].validate(toJson(value));
  if (!result.issues) return { value: result.value };
  const pathOf = ({ path = [] }: StandardSchemaV1.Issue): string =>
    path.map((part) => String(typeof part === 'object' ? part.key : part)).join('.');
  return problemOf(result.issues.map((issue) => [pathOf(issue), issue.message]));
}

function jsonSchemaCheck<Value>(schema: JsonSchema): Schema<Value>['check'] {
  const validator = new Validator(
    respellNullable(respellBounds(respellPatterns(copyOf(schema)))),
    draftOf(schema),
    false,
  );
  return async (given) => {
    // The schema is the only evidence of the type.
    const value: Value = JSON.parse(JSON.stringify(given ?? null));
    const issues = issuesOf(validator, value);
    return issues.length === 0 ? { value } : problemOf(issues);
  };
}

function copyOf(schema: JsonSchema): Record<string, unknown> {
  return repointReferences(settleIds(JSON.parse(JSON.stringify(schema))));
}

function draftOf({ $schema }: JsonSchema): '7' | '2020-12' {
  return /draft-0[467]/.test(String($schema)) ? '7' : '2020-12';
}

function issuesOf(validator: Validator, value: unknown): Issue[] {
  const { valid, errors } = validator.validate(value);
  if (valid) return [];
  // An error inside a field comes with one for each level above it, which only says that there is an error below.
  const specific = errors.filter(({ keyword }) => !['properties', 'items', '$ref', 'false'].includes(keyword));
  const pathOf = ({ instanceLocation }: OutputUnit): string =>
    decodeURI(instanceLocation).slice(2).replaceAll('/', '.');
  return (specific.length > 0 ? specific : errors).map((unit) => [pathOf(unit), unit.error]);
}

function problemOf(issues: Issue[]): { problem: string } {
  const lines = issues.slice(0, MOST_PROBLEMS).map(([path, message]) => (path ? `${path}: ${message}` : message));
  return { problem: lines.join('; ') };
}
