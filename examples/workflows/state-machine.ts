// An order moves from state to state on outside events, and holds no worker in between.
//   perdure run examples/workflows/state-machine.ts "a kettle" --session order-1
//   perdure signal order-1 payment declined
//   perdure signal order-1 payment accepted
//   perdure resume examples/workflows/state-machine.ts order-1
import { type WorkflowContext, workflow } from 'perdure';
import { z } from 'zod';

type State = 'unpaid' | 'paid' | 'shipped' | 'lapsed';

/** A state may come round again, so its keys carry the number of the move. */
async function next(ctx: WorkflowContext, state: State, move: number, item: string): Promise<State | undefined> {
  switch (state) {
    case 'unpaid': {
      const payment = await ctx.receive(`payment-${move}`, { topic: 'payment', timeout: { days: 7 } });
      if (payment === undefined) return 'lapsed';
      return payment === 'accepted' ? 'paid' : 'unpaid';
    }
    case 'paid':
      await ctx.step(`ship-${move}`, ({ idempotencyKey }) => `Label ${idempotencyKey} for ${item}`, {
        effect: 'idempotent',
      });
      return 'shipped';
    default:
      return undefined;
  }
}

export default workflow({
  name: 'order',
  input: z.string(),
  async run(ctx, item) {
    const path: State[] = [];
    for (let state: State | undefined = 'unpaid'; state; state = await next(ctx, state, path.length, item))
      path.push(state);
    return path.join(' > ');
  },
});
