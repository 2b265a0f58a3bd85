import type { Status, Usage } from '../../kernel/events.js';
import type { Json } from '../../kernel/json.js';
import type { Stub } from '../../tool/simulation.js';
import type { Page, PageOptions } from '../sessions/api.js';

/** A call that a case expects. Without `args`, any arguments will do. */
export interface ExpectedCall {
  tool: string;
  args?: Json;
}

/** One row of a dataset. */
export interface EvalCase {
  /** By which runs are compared. */
  id: string;
  input: Json;
  expected?: Json;
  tools?: ExpectedCall[];
  /** Results for its tools. A case that has them is simulated. */
  stubs?: Stub[];
  /** The row's other fields, for scorers and simulated users. */
  metadata?: Record<string, Json>;
}

export interface Score {
  /** From 0 to 1. */
  value: number;
  passed: boolean;
  reason?: string;
}

/** One attempt at one case. */
export interface EvalTrial {
  /** Counts from 1. */
  trial: number;
  sessionId: string;
  status: Status;
  output: Json;
  /** Every scorer passed it, and, if the run started it, it completed. */
  passed: boolean;
  /** By the scorer's name. */
  scores: Record<string, Score>;
  /** Why it did not complete. */
  error: string | null;
  /** The share of the expected calls that were made. Null if the case does not say which to expect. */
  toolCallAccuracy: number | null;
  /** Null for an imported session, which has no times. */
  latencyMs: number | null;
  usage: Usage;
}

export interface CaseResult extends EvalCase {
  /** Null until a trial has finished. */
  passRate: number | null;
  trials: EvalTrial[];
}

/** A 95% confidence interval. */
export interface Interval {
  low: number;
  high: number;
}

/** The figures of the finished trials. Each case weighs the same in a rate. */
export interface EvalReport {
  /** How many cases have a finished trial. */
  cases: number;
  /** How many trials have finished. */
  trials: number;
  passRate: number;
  /** By k, the chance that k trials of a case all pass. */
  passHatK: Record<string, number>;
  completionRate: number;
  toolCallAccuracy: number | null;
  /** Each scorer's mean. */
  scores: Record<string, number>;
  latencyMs: { mean: number; p50: number; p90: number; p99: number } | null;
  /** Of all trials together. */
  usage: Usage;
  intervals: {
    passRate: Interval;
    passHatK: Record<string, Interval>;
    completionRate: Interval;
    toolCallAccuracy: Interval | null;
    /** These three are of the mean for one trial, and null with fewer than two cases. */
    latencyMs: Interval | null;
    tokens: Interval | null;
    usd: Interval | null;
  };
}

export interface EvalRunSummary extends EvalReport {
  id: string;
  agent: string;
  /** The dataset's name, such as its path. */
  dataset: string | null;
  /** A run that was killed stays `running` until it is resumed. One that is `stopped` ran out of budget, or was interrupted. */
  status: 'running' | 'completed' | 'stopped';
  stopReason: 'budget' | 'interrupted' | null;
  /** How many cases the dataset has, and how many trials each is to get. */
  planned: { cases: number; trials: number };
  createdAt: number;
}

export interface EvalRun extends EvalRunSummary {
  /** In the order of the dataset. */
  results: CaseResult[];
}

export interface CaseComparison {
  id: string;
  input: Json;
  /** `added` and `removed` cases have finished trials in only one of the runs. */
  change: 'regressed' | 'improved' | 'unchanged' | 'added' | 'removed';
  /** The case's pass rate in each run. */
  baseline: number | null;
  candidate: number | null;
}

export interface EvalComparison {
  baseline: EvalRunSummary;
  candidate: EvalRunSummary;
  /** How many cases pass less often, and more often. */
  regressed: number;
  improved: number;
  /** The mean change of pass rate over the cases that both runs have. */
  passRateChange: number;
  /** Null with fewer than two such cases. */
  interval: Interval | null;
  cases: CaseComparison[];
}

/** A tenant's stored evaluation runs, the same in a runtime and over HTTP. */
export interface Evals {
  /** Newest first. */
  list(options?: PageOptions): Promise<Page<EvalRunSummary>>;
  get(id: string): Promise<EvalRun>;
  compare(baselineId: string, candidateId: string): Promise<EvalComparison>;
}
