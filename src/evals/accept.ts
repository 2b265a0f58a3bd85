import { invalid } from '../features/accept.js';
import { isRecord } from '../kernel/json.js';
import type { Scorer } from './answer-scorers.js';

export function acceptScorers(scorers: readonly Scorer[]): readonly Scorer[] {
  if (!Array.isArray(scorers) || !scorers.every(isScorer))
    throw invalid(`"scorers" must be a list of scorers, as in [contains(), scorer('brief', ({ steps }) => …)].`);
  if (new Set(scorers.map(({ name }) => name)).size < scorers.length)
    throw invalid('Two scorers have the same name, so one would hide the other. Rename one.');
  return scorers;
}

function isScorer(value: unknown): boolean {
  return isRecord(value) && typeof value.name === 'string' && typeof value.score === 'function';
}

/** Text would be read letter by letter. */
export function checkSessionIds(subject: string, ids: readonly string[]): void {
  if (!Array.isArray(ids) || !ids.every((id) => typeof id === 'string'))
    throw invalid(`${subject} takes a list of sessions' ids, as in ['s1'].`);
}
