// One model call chooses which agent answers.
//   perdure run examples/workflows/router.ts "My invoice is wrong"
import { agent, workflow } from 'perdure';
import { z } from 'zod';
import { modelOr } from './model.js';

const triage = agent({
  name: 'triage',
  instructions: 'Say which desk should take the ticket.',
  output: z.object({ desk: z.enum(['billing', 'technical']) }),
  model: modelOr((ticket) => JSON.stringify({ desk: /invoice|refund/i.test(ticket) ? 'billing' : 'technical' })),
});

const desks = {
  billing: agent({
    name: 'billing',
    instructions: 'You answer questions about invoices.',
    model: modelOr((ticket) => `Billing has your ticket: ${ticket}`),
  }),
  technical: agent({
    name: 'technical',
    instructions: 'You help with faults.',
    model: modelOr((ticket) => `An engineer has your ticket: ${ticket}`),
  }),
};

export default workflow({
  name: 'router',
  input: z.string(),
  uses: [triage, ...Object.values(desks)],
  async run(ctx, ticket) {
    const { desk } = await ctx.run('triage', triage, ticket);
    return ctx.run('answer', desks[desk], ticket);
  },
});
