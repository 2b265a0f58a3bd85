import { wilson, Z } from '../../prompts/wilson.js';
import type { Interval } from './api.js';

/** Student's t at 97.5%, from 1 degree of freedom up. Past these, a series in 1/df is good to two decimals. */
const SMALL_T = [12.706, 4.303, 3.182, 2.776, 2.571, 2.447];

export function mean(values: readonly number[]): number {
  return values.reduce((sum, value) => sum + value, 0) / (values.length || 1);
}

/** By nearest rank, so it is always a value that was seen. */
export function percentile(sorted: readonly number[], percent: number): number {
  return sorted[Math.ceil((percent * sorted.length) / 100) - 1] ?? 0;
}

/** The chance that k trials, drawn from these without replacement, all pass: C(passes, k) / C(trials, k). */
export function allPass(passes: number, trials: number, k: number): number {
  let chance = 1;
  for (let drawn = 0; drawn < k; drawn++) chance *= Math.max(0, passes - drawn) / (trials - drawn);
  return chance;
}

/** Wilson's interval, given one rate for each case. A case's trials are not independent, so it counts once. */
export function rateInterval(rates: readonly number[]): Interval {
  return wilson(mean(rates), rates.length);
}

/** Student's interval of a mean, kept within the values that are possible. */
export function meanInterval(values: readonly number[], least = 0, most = Number.POSITIVE_INFINITY): Interval | null {
  const df = values.length - 1;
  if (df < 1) return null;
  const centre = mean(values);
  const t = SMALL_T[df - 1] ?? Z + 2.372 / df + 2.823 / df ** 2;
  const spread = t * Math.sqrt(mean(values.map((value) => (value - centre) ** 2)) / df);
  return { low: Math.max(least, centre - spread), high: Math.min(most, centre + spread) };
}
