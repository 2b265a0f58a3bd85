import type { z } from 'zod';
import { didYouMean } from '../kernel/suggest.js';
import type { KeyPath, Problem } from './source.js';

type Issue = z.core.$ZodIssue;

const KINDS: Record<string, string> = {
  string: 'text',
  number: 'a number',
  int: 'a whole number',
  boolean: 'true or false',
  array: 'a list',
  object: 'keys and values',
  record: 'keys and values',
};
const MISSING = 'this key is missing.';

/** Zod's issues in the words of someone who writes YAML. They need `reportInput`, but never show a value. */
export function problemsOf(issues: readonly Issue[], above: KeyPath = []): Problem[] {
  const problems = issues.flatMap((issue) => problemsOfOne(issue, [...above, ...issue.path]));
  // A misspelt key is also a missing one, and one message is enough.
  const isExplained = ({ path }: Problem): boolean =>
    problems.some(({ message }) => message.endsWith(`mean "${String(path.at(-1))}"?`));
  return problems.filter((problem) => problem.message !== MISSING || !isExplained(problem));
}

function problemsOfOne(issue: Issue, path: KeyPath): Problem[] {
  if (issue.code === 'unrecognized_keys') return [{ path: [...path, issue.keys[0] ?? ''], message: issue.message }];
  if (issue.input === undefined) return [{ path, message: MISSING }];
  if (issue.code !== 'invalid_union' || issue.errors.length === 0) return [{ path, message: explain(issue) }];
  const forms = issue.errors.filter((form) => !mismatch(form)).map((form) => weigh(form, path));
  const [likeliest] = forms.sort((a, b) => a.distance - b.distance);
  return likeliest?.problems ?? [{ path, message: expected(formsOf(issue), issue.input) }];
}

/** The issue that says that a value is not of this form at all. */
function mismatch(form: readonly Issue[]): Issue | undefined {
  return form.find((issue) => issue.path.length === 0 && formsOf(issue).length > 0);
}

function formsOf(issue: Issue | undefined): string[] {
  if (issue?.code === 'invalid_type') return [KINDS[issue.expected] ?? issue.expected];
  if (issue?.code === 'invalid_value') return issue.values.map((value) => JSON.stringify(value));
  if (issue?.code !== 'invalid_union' || !issue.errors.every(mismatch)) return [];
  return issue.errors.flatMap((form) => formsOf(mismatch(form)));
}

/** Keys that a form does not know speak against it more than values that are wrong. */
function weigh(form: readonly Issue[], path: KeyPath): { problems: Problem[]; distance: number } {
  const problems = problemsOf(form, path);
  const unknown = form.flatMap((issue) => (issue.code === 'unrecognized_keys' && !issue.path.length ? issue.keys : []));
  return { problems, distance: 10 * unknown.length + problems.length };
}

function explain(issue: Issue): string {
  if (formsOf(issue).length > 0) return expected(formsOf(issue), issue.input);
  if (issue.code !== 'too_small') return issue.message;
  if (issue.origin === 'string' || issue.origin === 'array') return 'it may not be empty.';
  return issue.inclusive ? `it must be ${issue.minimum} or more.` : `it must be above ${issue.minimum}.`;
}

function expected(forms: readonly string[], input: unknown): string {
  const list = [...new Set(forms)].join(', or ');
  const choices = forms.filter((form) => form.startsWith('"')).map((form) => form.slice(1, -1));
  if (typeof input === 'string' && choices.length > 0) return `expected ${list}.${didYouMean(input, choices)}`;
  if (typeof input === 'number' && !Number.isInteger(input) && /number/.test(list))
    return `expected ${list}, but found ${Number.isFinite(input) ? 'a fraction' : 'none that is finite'}.`;
  const found = input === null ? 'nothing' : KINDS[Array.isArray(input) ? 'array' : typeof input];
  return `expected ${list}, but found ${found}.`;
}
