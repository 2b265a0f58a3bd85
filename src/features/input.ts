import { z } from 'zod';
import { type Duration, toMs } from '../kernel/duration.js';
import { type ErrorCode, PerdureError } from '../kernel/errors.js';
import { isRecord, toJson } from '../kernel/json.js';
import { checkKeys } from '../kernel/options.js';
import { acceptTime, invalid, notOneOf } from './accept.js';
import { Flag, Time } from './shapes.js';

// An operation has one schema, for JSON. A query string and a call of the library spell some values otherwise, so they
// are respelt before that schema checks them.

/** Gives a value's new spelling. `schema` is the one for that value, without its `optional()` or `nullable()`. */
type Respell = (schema: z.ZodType, value: unknown, field: string) => unknown;

function respelt(schema: z.ZodType, given: unknown, field: string, respell: Respell): unknown {
  if (given === undefined || (given === null && schema.safeParse(null).success)) return given;
  const bare = bareOf(schema);
  const value = respell(bare, given, field);
  if (bare instanceof z.ZodArray && Array.isArray(value))
    return value.map((item) => respelt(bare.element as z.ZodType, item, field, respell));
  if (!(bare instanceof z.ZodObject && isRecord(value))) return value;
  const fields = Object.entries(value).map(([name, each]) => [
    name,
    Object.hasOwn(bare.shape, name) ? respelt(bare.shape[name], each, name, respell) : each,
  ]);
  return Object.fromEntries(fields.filter(([, each]) => each !== undefined));
}

function bareOf(schema: z.ZodType): z.ZodType {
  const wraps = schema instanceof z.ZodOptional || schema instanceof z.ZodNullable || schema instanceof z.ZodDefault;
  return wraps ? bareOf(schema.unwrap() as z.ZodType) : schema;
}

/** In a query string, numbers are text. */
export function fromQuery(schema: z.ZodType, query: Record<string, string>): unknown {
  return respelt(schema, query, '', (each, value) => (each instanceof z.ZodNumber ? Number(value) : value));
}

/** Programs written for 0.1.0 may pass null for these options, to mean that there is none. */
const NULL_IS_ABSENT = new Set('at effects expiresAt force limit mode per since time tool until valueChars'.split(' '));

/** The library of 0.1.0 read these options more loosely than their schemas do. */
const LOOSE = new Map<string, (value: unknown) => unknown>([
  ['at', (at) => (typeof at === 'string' && /^\d+$/.test(at) ? Number(at) : at)],
  ['dryRun', Boolean],
  ['olderThan', (age) => ({ ms: toMs(age as Duration) })],
  ['search', (text) => (text ? String(text) : undefined)],
]);

/** In 0.1.0 these calls gave this code for an unknown option, and an error's code never changes. */
const UNKNOWN_OPTION_IS_CONFIG = /^(audit\.(entries|verify)|prompts\.(save|compare|calls)|switches\.(off|on))$/;

/** Checks what the library's method `name` was given, and says what is wrong in the words of a program. */
export function fromLibrary<Input>(name: string, schema: z.ZodType<Input>, given: unknown): Input {
  const code: ErrorCode = UNKNOWN_OPTION_IS_CONFIG.test(name) ? 'invalid_config' : 'invalid_input';
  const refuse = (subject: string, problem: string): PerdureError => new PerdureError(code, `${subject}: ${problem}`);
  const value = respelt(schema, given, '', (each, value, field) => {
    if (value === null && NULL_IS_ABSENT.has(field)) return undefined;
    if (each === Time) return acceptTime(field, value as Date | number | string);
    if (LOOSE.has(field)) return LOOSE.get(field)?.(value);
    if (each === Flag) return String(value === true);
    if (each instanceof z.ZodRecord) return toJson(value);
    if (each instanceof z.ZodObject && each.def.catchall instanceof z.ZodNever) {
      // A misspelt option would be ignored in silence, and it may be the id that makes a retry safe.
      const set = isRecord(value) && Object.fromEntries(Object.entries(value).filter(([, one]) => one !== undefined));
      checkKeys(field ? `${name}(), in "${field}"` : `${name}()`, set, Object.keys(each.shape), refuse);
    }
    return value;
  });
  const parsed = schema.safeParse(value, { reportInput: true });
  if (parsed.success) return parsed.data;
  throw invalid(parsed.error.issues.slice(0, 5).map(problemOf).join(' '));
}

const KINDS: Readonly<Record<string, string>> = {
  string: 'text',
  number: 'a number',
  int: 'a whole number',
  boolean: 'true or false',
  array: 'a list',
};

function problemOf(issue: z.core.$ZodIssue): string {
  const field = issue.path.join('.');
  if (issue.code === 'invalid_value') return notOneOf(field, issue.input, issue.values.map(String));
  const subject = typeof issue.input === 'number' ? `"${field}" is ${issue.input}, but` : `"${field}"`;
  if (issue.code === 'invalid_type') return `${subject} must be ${KINDS[issue.expected] ?? 'an object'}.`;
  if (issue.code === 'too_small') return `${subject} must be at least ${issue.minimum}.`;
  if (issue.code === 'too_big') return `${subject} must be at most ${issue.maximum}.`;
  return `"${field}" is invalid: ${issue.message}.`;
}
