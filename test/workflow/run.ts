import { type RuntimeOptions, type WorkflowContext, workflow } from 'perdure';
import { openRuntime } from '../support/runtime.js';

/** Starts `run` as a workflow, in a runtime of its own. */
export async function started(
  db: string,
  run: (ctx: WorkflowContext, input: unknown) => unknown,
  options: RuntimeOptions = {},
) {
  const flow = workflow({ name: 'flow', run });
  const runtime = await openRuntime({ db, ...options, agents: [flow, ...(options.agents ?? [])] });
  return Object.assign(await runtime.start(flow, 'in'), { runtime });
}

export const READ = { effect: 'read' } as const;
