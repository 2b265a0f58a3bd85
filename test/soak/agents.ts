// The agent file that the soak serves. `server.ts` sets the variables.
import { join } from 'node:path';
import { agent, askPerson, board, schedule, tool, workflow } from 'perdure';
import { fromPython } from 'perdure/python';
import { sandboxTools } from 'perdure/sandbox';
import { mcpTools } from 'perdure/toolkits';
import { z } from 'zod';

const { SOAK_BANK, SOAK_PYTHON, SOAK_BUBBLEWRAP } = process.env;
const repository = join(import.meta.dirname, '../..');
const model = { id: 'compat/mock', price: { input: 1, output: 2 }, maxOutputTokens: 100 };

async function pay(reference: string, signal: AbortSignal) {
  return (await fetch(`${SOAK_BANK}`, { method: 'POST', body: reference, signal })).text();
}

const payment = z.object({ reference: z.string() });
const charge = tool({ name: 'charge', input: payment, execute: (args, call) => pay(args.reference, call.signal) });
const refund = tool({
  name: 'refund',
  input: payment,
  approval: true,
  execute: (args, call) => pay(args.reference, call.signal),
});

const clerk = agent({ name: 'clerk', model, tools: [charge, refund, askPerson()] });

const order = workflow({
  name: 'order',
  input: z.object({ reference: z.string(), plans: z.array(z.string()), sleepMs: z.number() }),
  uses: [clerk],
  async run(ctx, { reference, plans, sleepMs }) {
    await ctx.sleep('cool-off', { ms: sleepMs });
    await ctx.step('pay', ({ signal }) => pay(reference, signal));
    return ctx.map('lines', plans, (line, plan) => line.run('line', clerk, plan));
  },
});

const everything = join(repository, 'node_modules/.bin/mcp-server-everything');
// Idle sandboxes go quickly, so that the server is soon at rest when the work stops.
const pool = { idleSeconds: 1, warm: 1 };

export default [
  clerk,
  order,
  agent({ name: 'keeper', model, memory: true }),
  agent({ name: 'mcp', model, tools: [mcpTools({ everything: { command: everything, tools: ['echo'] } })] }),
  agent({ name: 'quickjs', model, tools: sandboxTools({ backend: 'quickjs', ...pool }) }),
  board({ name: 'desk', roles: { clerk, printer: 'outside' } }),
  schedule({ name: 'tick', every: { seconds: 2 }, agent: clerk, input: '[]' }),
  ...(SOAK_BUBBLEWRAP
    ? [agent({ name: 'shell', model, tools: sandboxTools({ backend: 'bubblewrap', ...pool }) })]
    : []),
  ...(SOAK_PYTHON ? [fromPython(join(import.meta.dirname, 'agent.py'), { name: 'python', python: SOAK_PYTHON })] : []),
];
