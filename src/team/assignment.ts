import type { Definition } from '../definition/definition.js';
import type { ChildResult, Ending } from '../kernel/events.js';
import { asText, type Json, toJson } from '../kernel/json.js';
import { didYouMean } from '../kernel/suggest.js';

/** A piece of work with all that is known about it: a planner's step, or a board's task. */
export type Assignment = {
  id: string;
  title: string;
  input?: Json;
  /** The results of the work that it depends on. */
  context: { id: string; title: string; result: Json }[];
  /** What earlier attempts, reviewers and assignees had to say. */
  notes: string[];
};

/** A workflow gets the assignment itself, or only its `input` if it has a schema for that. Anything else reads text. */
export function inputFor({ kind, input: schema }: Definition, assignment: Assignment): Json {
  const { id, title, input, context, notes } = assignment;
  if (schema && schema.json.type !== 'string') return input ?? null;
  if (kind === 'workflow' && !schema) return toJson({ id, title, input, context, notes }) ?? null;
  return [
    title,
    ...(input === undefined ? [] : [asText(input)]),
    ...context.map((earlier) => `Result of "${earlier.id}" (${earlier.title}):\n${asText(earlier.result)}`),
    ...notes.map((note) => `Note: ${note}`),
  ].join('\n\n');
}

/** Why a child did not complete. */
export function troubleOf({ status, stopReason, error }: Ending): string {
  return error?.message ?? (status === 'stopped' ? `It stopped (${stopReason}).` : `It was ${status}.`);
}

/** A child's ending, to pass on as one's own. */
export function endingOf({ status, stopReason, output, error }: ChildResult): Ending {
  return { status, stopReason, output, error };
}

export function unknownName(what: string, name: string, known: readonly string[]): string {
  return `There is no ${what} "${name}".${didYouMean(name, known) || ` There is: ${known.join(', ') || 'none'}.`}`;
}

/** Work under a budget that does not exist would have no cap, so it is refused. */
export function missingBudget(name: string): string {
  return `There is no budget "${name}". Make it with: perdure budget set ${name} --usd 10`;
}
