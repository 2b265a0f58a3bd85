import { type Definition, workflow } from 'perdure';

async function credit(account: unknown, reference: string): Promise<unknown> {
  const body = JSON.stringify({ account, plan: 'goodwill', cents: -500, reference });
  const response = await fetch(`${process.env.BILLING_URL}/charges`, { method: 'POST', body });
  if (!response.ok) throw new Error(`Billing answered ${response.status}.`);
  return response.json();
}

/** Credits an account, and waits for the goods to come back. The files beside this one are three releases of it. */
export function refunds(key: string, was?: string): Definition {
  return workflow({
    name: 'refunds',
    async run(ctx, account) {
      await ctx.step(key, ({ idempotencyKey }) => credit(account, idempotencyKey), { was });
      await ctx.receive('returned');
      return 'Refunded, and the goods are back.';
    },
  });
}
