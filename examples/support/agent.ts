import { agent, tool } from 'perdure';
import { z } from 'zod';
import { standIn } from './stand-in.js';

async function billing(path: string, init?: RequestInit): Promise<unknown> {
  const response = await fetch(`${process.env.BILLING_URL}${path}`, init);
  if (!response.ok) throw new Error(`Billing answered ${response.status}: ${await response.text()}`);
  return response.json();
}

const getSubscription = tool({
  name: 'get_subscription',
  description: "Look up an account's plan, the days left in its period, and every plan's price in cents.",
  input: z.object({ account: z.string() }),
  effect: 'read',
  execute: ({ account }, { signal }) => billing(`/subscriptions/${encodeURIComponent(account)}`, { signal }),
});

const prorate = tool({
  name: 'prorate',
  description: 'Compute what an upgrade costs for the rest of the period, in cents.',
  input: z.object({
    fromCents: z.number(),
    toCents: z.number(),
    daysLeft: z.number(),
    daysInPeriod: z.number().positive(),
  }),
  effect: 'read',
  execute: ({ fromCents, toCents, daysLeft, daysInPeriod }) => ({
    cents: Math.round(((toCents - fromCents) * daysLeft) / daysInPeriod),
  }),
});

const charge = tool({
  name: 'charge',
  description: 'Charge an account for an upgrade to a plan.',
  input: z.object({ account: z.string(), plan: z.string(), cents: z.number().int().positive() }),
  effect: 'unsafe',
  approval: true,
  // If the account's plan has changed by the time that someone approves, they are asked again.
  async recheck({ account }) {
    return z.object({ plan: z.string() }).parse(await billing(`/subscriptions/${encodeURIComponent(account)}`));
  },
  execute: (args, { idempotencyKey, signal }) =>
    billing('/charges', { method: 'POST', body: JSON.stringify({ ...args, reference: idempotencyKey }), signal }),
  // After a crash in mid-call, this runs instead of `execute`. Without it, a person would be asked.
  async reconcile(_args, { idempotencyKey, signal }) {
    const found = await billing(`/charges/${encodeURIComponent(idempotencyKey)}`, { signal });
    const [receipt] = z.array(z.unknown()).parse(found);
    return receipt ? { done: true, result: receipt } : { done: false };
  },
});

const refund = tool({
  name: 'refund',
  description: 'Give back some or all of what an invoice charged.',
  input: z.object({ account: z.string(), invoice: z.string(), cents: z.number().int().positive() }),
  // However often any session asks, an invoice is refunded once, and all refunds together keep to the budget "refunds".
  once: ({ invoice }) => `refund:${invoice.trim().toUpperCase()}`,
  spends: ({ cents }) => ({ refunds: cents }),
  execute: ({ account, invoice, cents }, { signal }) =>
    billing('/charges', {
      method: 'POST',
      body: JSON.stringify({ account, plan: 'refund', cents: -cents, reference: invoice }),
      signal,
    }),
});

export default agent({
  name: 'support',
  model: process.env.PERDURE_MODEL || standIn,
  instructions:
    'You upgrade subscriptions. Look the subscription up, prorate the upgrade, then charge exactly that amount, once. ' +
    'End by telling the customer the amount and the receipt. You also refund invoices when asked.',
  tools: [getSubscription, prorate, charge, refund],
  limits: { steps: 12 },
});
