import { tokensOf } from '../model/tokens.js';
import type { Recalled, RecallOptions, StoredMemory } from './api.js';
import type { Scores } from './text-index.js';

export const DAY_MS = 24 * 60 * 60 * 1000;
/** Memories that arrive one after the other, with times this close, are parts of one conversation. */
const EPISODE_GAP_MS = 30 * 60 * 1000;
const RECENCY_HALF_LIFE_DAYS = 30;
/** Recency decides between near equals. It must not bury an old memory that answers the question. */
const RECENCY_WEIGHT = 0.1;

/** Relevance from 0 to 1: the mean of the two searches' scores, each scaled to its own range. */
export function fuse(
  numbers: readonly number[],
  wordScore: (number: number) => number,
  cosines?: Scores,
  floor = 0,
): Scores {
  const bestWords = Math.max(...numbers.map(wordScore)) || 1;
  const range = Math.max(floor, ...(cosines?.values() ?? [])) - floor || 1;
  const relevance = (number: number): number => {
    const byWords = wordScore(number) / bestWords;
    return cosines?.size ? (byWords + ((cosines.get(number) ?? floor) - floor) / range) / 2 : byWords;
  };
  return new Map(numbers.map((number) => [number, relevance(number)]));
}

export function rank(memories: ReadonlyMap<number, StoredMemory>, relevance: Scores, now: number): Recalled[] {
  return [...memories]
    .sort(([a], [b]) => b - a)
    .map(([number, memory]) => {
      const own = relevance.get(number) ?? 0;
      // An answer often lacks the words of the question before it, so a memory rises halfway to a better neighbour.
      const beside = [number - 1, number + 1]
        .filter((other) => Math.abs((memories.get(other)?.time ?? Number.NaN) - memory.time) <= EPISODE_GAP_MS)
        .map((other) => relevance.get(other) ?? 0);
      return {
        id: memory.id,
        text: memory.text,
        score: ((own + Math.max(own, ...beside)) / 2) * weightOf(memory, now),
      };
    })
    .sort((a, b) => b.score - a.score);
}

function weightOf({ time, importance, halfLifeDays }: StoredMemory, now: number): number {
  const ageDays = Math.max(0, now - time) / DAY_MS;
  const recency = 1 - RECENCY_WEIGHT * (1 - 0.5 ** (ageDays / RECENCY_HALF_LIFE_DAYS));
  const decay = halfLifeDays === undefined ? 1 : 0.5 ** (ageDays / halfLifeDays);
  return recency * decay * (0.75 + importance / 2);
}

/** The best that fit. One that is too long gives its place to the next. */
export function allowed(ranked: readonly Recalled[], { limit, tokens }: Required<RecallOptions>): Recalled[] {
  const chosen: Recalled[] = [];
  let left = tokens;
  for (const memory of ranked) {
    if (chosen.length === limit) break;
    const cost = tokensOf(memory.text);
    if (cost > left) continue;
    left -= cost;
    chosen.push(memory);
  }
  return chosen;
}
