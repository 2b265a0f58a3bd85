import assert from 'node:assert/strict';
import { z } from 'zod';
import { agent, createRuntime, tool } from '../../dist/index.js';
import { scriptedModel } from '../../dist/testing/index.js';

/** Default settings, but for the limit on steps. The tool is `unsafe`, as tools are by default. */
export async function open(db, workload, { onDemand, leaseMs }) {
  const read = tool({
    name: 'read',
    description: 'Read a page.',
    input: z.object({ page: z.number() }),
    execute: async (args) => workload.tool(args),
  });
  const model = scriptedModel(async ({ step }) => {
    const args = await workload.model(step);
    return args ? { tool: 'read', args } : 'Done.';
  });
  const reader = agent({ name: 'reader', model, tools: [read], limits: { steps: 1_000_000 } });
  const runtime = await createRuntime({ db, agents: [reader], worker: { onDemand }, leaseMs });
  const finish = async (session) => assert.equal((await session.settled()).output, 'Done.');
  return {
    run: async (id) => finish(await runtime.start('reader', 'Read it all.', { id })),
    resume: (id) => finish(runtime.session(id)),
    fork: async (id) => finish(await runtime.session(id).fork({ input: 'Once more.' })),
    close: () => runtime.close(),
  };
}
