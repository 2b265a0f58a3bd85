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
  execute: (args, { idempotencyKey, signal }) =>
    billing('/charges', { method: 'POST', body: JSON.stringify({ ...args, reference: idempotencyKey }), signal }),
  // After a crash in mid-call, this runs instead of `execute`. Without it, a person would be asked.
  async reconcile(_args, { idempotencyKey, signal }) {
    const found = await billing(`/charges/${encodeURIComponent(idempotencyKey)}`, { signal });
    const [receipt] = z.array(z.unknown()).parse(found);
    return receipt ? { done: true, result: receipt } : { done: false };
  },
});

export default agent({
  name: 'support',
  model: process.env.PERDURE_MODEL || standIn,
  instructions:
    'You upgrade subscriptions. Look the subscription up, prorate the upgrade, then charge exactly that amount, once. ' +
    'End by telling the customer the amount and the receipt.',
  tools: [getSubscription, prorate, charge],
  limits: { steps: 12 },
});
