import { addUsage, noUsage } from '../../kernel/journal.js';
import type { CaseComparison, CaseResult, EvalComparison, EvalReport, EvalRun, EvalTrial } from './api.js';
import { allPass, mean, meanInterval, percentile, rateInterval } from './statistics.js';

export function reportOf(results: readonly CaseResult[]): EvalReport {
  const cases = results.map(({ trials }) => trials).filter((trials) => trials.length > 0);
  const all = cases.flat();
  /** Each case's mean, for the cases that have the figure. */
  const perCase = (figure: (trial: EvalTrial) => number | null | undefined): number[] =>
    cases
      .map((trials) => trials.flatMap((trial) => figure(trial) ?? []))
      .flatMap((values) => (values.length > 0 ? mean(values) : []));

  const passes = perCase(({ passed }) => Number(passed));
  const completions = perCase(({ status }) => Number(status === 'completed'));
  const accuracies = perCase(({ toolCallAccuracy }) => toolCallAccuracy);
  const chances = chancesByK(cases);
  const scorers = new Set(all.flatMap(({ scores }) => Object.keys(scores)));
  return {
    cases: cases.length,
    trials: all.length,
    passRate: mean(passes),
    passHatK: Object.fromEntries(chances.map((rates, index) => [index + 1, mean(rates)])),
    completionRate: mean(completions),
    toolCallAccuracy: accuracies.length > 0 ? mean(accuracies) : null,
    scores: Object.fromEntries([...scorers].map((name) => [name, mean(perCase(({ scores }) => scores[name]?.value))])),
    latencyMs: latencyOf(all),
    usage: all.reduce((sum, { usage }) => addUsage(sum, usage), noUsage()),
    intervals: {
      passRate: rateInterval(passes),
      passHatK: Object.fromEntries(chances.map((rates, index) => [index + 1, rateInterval(rates)])),
      completionRate: rateInterval(completions),
      toolCallAccuracy: accuracies.length > 0 ? rateInterval(accuracies) : null,
      latencyMs: meanInterval(perCase(({ latencyMs }) => latencyMs)),
      tokens: meanInterval(perCase(({ usage }) => usage.inputTokens + usage.outputTokens)),
      usd: meanInterval(perCase(({ usage }) => usage.usd)),
    },
  };
}

/** For each k that every case has enough trials for, each case's chance that k trials all pass. */
function chancesByK(cases: readonly EvalTrial[][]): number[][] {
  const fewest = cases.reduce((least, { length }) => Math.min(least, length), cases[0]?.length ?? 0);
  const counts = cases.map((trials) => ({ passes: trials.filter(({ passed }) => passed).length, of: trials.length }));
  return Array.from({ length: fewest }, (_, index) => counts.map(({ passes, of }) => allPass(passes, of, index + 1)));
}

function latencyOf(trials: readonly EvalTrial[]): EvalReport['latencyMs'] {
  const sorted = trials.flatMap(({ latencyMs }) => latencyMs ?? []).sort((a, b) => a - b);
  if (sorted.length === 0) return null;
  return { mean: mean(sorted), p50: percentile(sorted, 50), p90: percentile(sorted, 90), p99: percentile(sorted, 99) };
}

export function compareRuns(
  { results: before, ...baseline }: EvalRun,
  { results: after, ...candidate }: EvalRun,
): EvalComparison {
  const pairs = new Map<string, Omit<CaseComparison, 'change'>>();
  for (const { id, input, passRate } of before)
    if (passRate !== null) pairs.set(id, { id, input, baseline: passRate, candidate: null });
  for (const { id, input, passRate } of after)
    if (passRate !== null) pairs.set(id, { id, input, baseline: pairs.get(id)?.baseline ?? null, candidate: passRate });
  const cases = [...pairs.values()].map((pair) => ({ ...pair, change: changeOf(pair.baseline, pair.candidate) }));
  const changes = cases.flatMap((pair) =>
    pair.baseline === null || pair.candidate === null ? [] : pair.candidate - pair.baseline,
  );
  return {
    baseline,
    candidate,
    regressed: changes.filter((change) => change < 0).length,
    improved: changes.filter((change) => change > 0).length,
    passRateChange: mean(changes),
    interval: meanInterval(changes, -1, 1),
    cases,
  };
}

function changeOf(before: number | null, after: number | null): CaseComparison['change'] {
  if (before === null) return 'added';
  if (after === null) return 'removed';
  if (after === before) return 'unchanged';
  return after < before ? 'regressed' : 'improved';
}
