// A worker process whose agent and workflow refund orders at a bank. It reports as `worker.mjs` does.
import { writeSync } from 'node:fs';
import { agent, createRuntime, PerdureError, tool, workflow } from 'perdure';
import { scriptedModel } from 'perdure/testing';
import { z } from 'zod';

const { db, bank, leaseMs, guarded } = JSON.parse(process.argv[2]);
const tell = (report) => writeSync(1, `${JSON.stringify(report)}\n`);

async function pay({ order, cents }, { sessionId }) {
  const body = JSON.stringify({ order, cents, sessionId, pid: process.pid });
  const response = await fetch(bank, { method: 'POST', body }).catch(() => undefined);
  if (!response) throw new PerdureError('outcome_unknown', 'The bank did not say.');
  if (!response.ok) throw new Error('The bank refused.');
  return response.text();
}

const once = ({ order }) => `refund:${order}`;
const spends = ({ cents }) => ({ refunds: cents });
const refund = tool({
  name: 'refund',
  input: z.object({ order: z.string(), cents: z.number() }),
  execute: pay,
  ...(guarded && { once, spends }),
});
const model = scriptedModel(({ input, results }) => results[0] ?? { tool: 'refund', args: JSON.parse(input) });
const clerk = agent({ name: 'clerk', model, tools: [refund] });
const flow = workflow({
  name: 'flow',
  run(ctx, input) {
    const claim = JSON.parse(input);
    const options = guarded ? { once: once(claim), spends: spends(claim) } : {};
    return ctx.step('refund', (call) => pay(claim, call), options).catch((error) => `Error: ${error.message}`);
  },
});

await createRuntime({
  db,
  leaseMs,
  agents: [clerk, flow],
  worker: { concurrency: 4 },
  onError: (error) => tell({ type: 'error', code: error.code, message: error.message }),
});
tell({ type: 'ready' });
