import type { ExpectedCall } from '../features/evals/api.js';
import { canonical, isRecord } from '../kernel/json.js';
import { checkKeys } from '../kernel/options.js';
import { type Scorer, scorer } from './answer-scorers.js';
import type { Trajectory } from './trajectory.js';

type Made = Trajectory['calls'][number];

/**
 * The row's `tools` were called, each with at least the arguments given. `ordered` wants them in that order, and `only`
 * allows no other call. An empty list allows none.
 */
export function toolCalls(options: { ordered?: boolean; only?: boolean } = {}): Scorer {
  checkKeys('toolCalls', options, ['ordered', 'only']);
  const { ordered = false, only = false } = options;
  return scorer(ordered ? 'toolOrder' : 'toolCalls', ({ calls }, { tools }) => {
    if (!tools) return undefined;
    const matched = ordered ? matchedInOrder(tools, calls) : matchedAtAll(tools, calls);
    const total = only || tools.length === 0 ? Math.max(tools.length, calls.length) : tools.length;
    const reason = `Expected ${listed(tools)}${ordered ? ' in that order' : ''}, and it called ${listed(calls)}`;
    return matched === total || { value: matched / total, reason };
  });
}

/** A call is wasted if it was invalid, or repeats an earlier one and gets the same result. The value is the share that were not. */
export function wastedSteps(options: { max?: number } = {}): Scorer {
  checkKeys('wastedSteps', options, ['max']);
  const { max = 0 } = options;
  return scorer('wastedSteps', ({ calls }) => {
    const seen = new Set<string>();
    const wasted = calls.filter(({ tool, args, result, error }) => {
      if (error) return error.code === 'unknown_tool' || error.code === 'bad_arguments';
      const before = seen.size;
      return seen.add(canonical([tool, args, result])).size === before;
    });
    if (wasted.length === 0) return true;
    return {
      value: 1 - wasted.length / calls.length,
      passed: wasted.length <= max,
      reason: `Wasted ${listed(wasted)}`,
    };
  });
}

/** The share of the expected calls that were made. */
export function toolCallAccuracy(expected: readonly ExpectedCall[] | undefined, calls: readonly Made[]): number | null {
  return expected?.length ? matchedAtAll(expected, calls) / expected.length : null;
}

/** The largest pairing. A loose expectation gives up its call if a stricter one needs it and another will do. */
function matchedAtAll(expected: readonly ExpectedCall[], calls: readonly Made[]): number {
  const owners = new Map<Made, ExpectedCall>();
  const claim = (wanted: ExpectedCall, tried: Set<Made>): boolean =>
    calls.some((call) => {
      if (tried.has(call) || !fits(wanted, call)) return false;
      const owner = owners.get(call);
      tried.add(call);
      if (owner && !claim(owner, tried)) return false;
      owners.set(call, wanted);
      return true;
    });
  return expected.filter((wanted) => claim(wanted, new Set())).length;
}

/** The length of the longest common subsequence. */
function matchedInOrder(expected: readonly ExpectedCall[], calls: readonly Made[]): number {
  let above: number[] = [];
  for (const wanted of expected) {
    const row = [0];
    for (const [at, call] of calls.entries())
      row.push(fits(wanted, call) ? (above[at] ?? 0) + 1 : Math.max(row[at] ?? 0, above[at + 1] ?? 0));
    above = row;
  }
  return above.at(-1) ?? 0;
}

function fits({ tool, args }: ExpectedCall, call: Made): boolean {
  return tool === call.tool && (args === undefined || covers(call.args, args));
}

function covers(made: unknown, wanted: unknown): boolean {
  if (Array.isArray(wanted))
    return Array.isArray(made) && made.length === wanted.length && wanted.every((item, at) => covers(made[at], item));
  if (!isRecord(wanted)) return made === wanted;
  return isRecord(made) && Object.entries(wanted).every(([name, item]) => covers(made[name], item));
}

function listed(calls: readonly { tool: string; args?: unknown }[]): string {
  return (
    calls.map(({ tool, args }) => (args === undefined ? tool : `${tool}(${canonical(args)})`)).join(', ') || 'no tool'
  );
}
