import { z } from 'zod';
import { operation, type TenantScope } from '../operation.js';
import { By, PageQuery } from '../shapes.js';
import type { EvalRun } from './api.js';
import { compareRuns } from './report.js';
import { EvalRuns } from './runs.js';
import { Comparison, Result, Summary } from './shapes.js';

function findRun({ core, tenant }: TenantScope, { run }: { run: string }): Promise<EvalRun> {
  return new EvalRuns(core, tenant).get(run);
}

export const listRuns = operation({
  name: 'evals.list',
  http: 'GET /v1/evals',
  role: 'viewer',
  summary: 'List evaluation runs with their reports, newest first.',
  input: PageQuery,
  output: z.object({ runs: z.array(Summary), next: z.string().nullable() }),
  async run({ core, tenant }, page) {
    const { items, next } = await new EvalRuns(core, tenant).list(page);
    return { runs: items, next };
  },
});

export const getRun = operation({
  name: 'evals.get',
  http: 'GET /v1/evals/:run',
  role: 'viewer',
  summary: 'Show an evaluation run, with its cases and their trials.',
  output: Summary.extend({ results: z.array(Result) }),
  find: findRun,
  run: ({ found }) => found,
});

export const compare = operation({
  name: 'evals.compare',
  http: 'GET /v1/evals/:run/compare',
  role: 'viewer',
  summary: 'Compare this run, as the baseline, with another, case by case.',
  input: z.strictObject({ with: z.string() }),
  output: Comparison,
  find: findRun,
  run: async (context, other) => compareRuns(context.found, await findRun(context, { run: other.with })),
});

export const removeRun = operation({
  name: 'removeEvalRun',
  http: 'DELETE /v1/evals/:run',
  role: 'admin',
  summary: 'Remove an evaluation run, with its copies of inputs and outputs. Its sessions stay.',
  audit: 'eval.removed',
  input: z.strictObject({ by: By }),
  run: ({ core, tenant, params, audit }) => new EvalRuns(core, tenant).remove(params.run, audit),
});
