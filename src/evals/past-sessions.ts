import type { Tenant } from '../api/tenant.js';
import { invalid } from '../features/accept.js';
import type { EvalCase, EvalRun } from '../features/evals/api.js';
import { asText, toJson } from '../kernel/json.js';
import { checkKeys } from '../kernel/options.js';
import { checkSessionIds } from './accept.js';
import { expectedCalls, fieldOf } from './cases.js';
import { type EvalRunOptions, RUN_OPTIONS, Run } from './run.js';
import { type Trajectory, trajectoryOf } from './trajectory.js';

export interface ScoreOptions extends Omit<EvalRunOptions, 'answer'> {
  /** The field of an imported transcript that names its case. Sessions that share one are its trials. */
  groupBy?: string;
}

/** Makes a case of each session's first turn. Its calls are both what is expected and, with their results, the stubs. */
export function casesFromSessions(tenant: Tenant, ids: readonly string[]): Promise<EvalCase[]>;
/** @internal The command line also passes a client. */
export function casesFromSessions(tenant: Pick<Tenant, 'session'>, ids: readonly string[]): Promise<EvalCase[]>;
export async function casesFromSessions(tenant: Pick<Tenant, 'session'>, ids: readonly string[]): Promise<EvalCase[]> {
  checkSessionIds('casesFromSessions', ids);
  const cases: EvalCase[] = [];
  for (const id of ids) {
    const { inputs, steps, output, status } = await trajectoryOf(tenant.session(id));
    const [input] = inputs;
    if (input === undefined) throw invalid(`Session "${id}" has had no input yet, so it makes no case.`);
    const first = steps.filter(({ turn }) => turn === 1);
    const calls = first.flatMap((step) => step.calls).map((call) => ({ ...call, args: toJson(call.args) }));
    const answer = inputs.length === 1 && status === 'completed' ? output : first.at(-1)?.text;
    cases.push({
      id,
      input,
      expected: answer || undefined,
      tools: calls.filter(({ error }) => !error).map(({ tool, args }) => ({ tool, args })),
      // Of a call that was retried, the result counts.
      stubs: calls
        .sort((a, b) => Number(Boolean(a.error)) - Number(Boolean(b.error)))
        .map(({ tool, args, result, error }) => ({ tool, args, result, error: error?.message })),
    });
  }
  return cases;
}

/** Scores sessions as they stand, and stores that as a run. A transcript's own `expected` and `expectedCalls` fields are its case. */
export async function scoreSessions(
  tenant: Tenant,
  ids: readonly string[],
  options: ScoreOptions = {},
): Promise<EvalRun> {
  checkSessionIds('scoreSessions', ids);
  checkKeys('scoreSessions', options, ['groupBy', ...RUN_OPTIONS]);
  const [first] = ids;
  if (first === undefined) throw invalid('There are no sessions to score.');
  const groups = new Map<string, { row: EvalCase; sessions: string[] }>();
  for (const id of ids) {
    const row = caseOf(await trajectoryOf(tenant.session(id)), options.groupBy);
    const group = groups.get(row.id) ?? { row, sessions: [] };
    group.sessions.push(id);
    groups.set(row.id, group);
  }
  const all = [...groups.values()];
  const { agent } = await tenant.session(first).state();
  const [cases, trials] = [all.map(({ row }) => row), all.map(({ sessions }) => sessions.length)];
  const run = new Run(tenant, options);
  return run.perform({ agent, dataset: null, cases, trials, settings: ids }, async (slot) =>
    run.score(slot, await trajectoryOf(tenant.session(all[slot.index]?.sessions[slot.trial - 1] ?? ''))),
  );
}

function caseOf({ sessionId, inputs: [input = null], metadata }: Trajectory, groupBy: string | undefined): EvalCase {
  const id = groupBy === undefined ? sessionId : metadata[groupBy];
  if (id === undefined)
    throw invalid(
      `Session "${sessionId}" has no field "${groupBy}". It has: ${Object.keys(metadata).join(', ') || 'none'}.`,
    );
  // In a transcript, a plain "tools" lists what the model was offered.
  const fields = Object.entries(metadata).filter(([name]) => name !== 'tools');
  const { expected, tools } = Object.fromEntries(fields.map(([name, value]) => [fieldOf(name), value]));
  return { id: asText(id), input, expected, tools: tools ? expectedCalls(tools) : undefined };
}
