import { agent, tool } from 'perdure';
import { scriptedModel } from 'perdure/testing';
import { z } from 'zod';

const Order = z.object({ order: z.number().int() });

const lookUp = tool({
  name: 'look_up',
  description: 'Tell where an order is.',
  input: Order,
  effect: 'read',
  execute: ({ order }) => `Order ${order} has shipped.`,
});

const refund = tool({
  name: 'refund',
  description: 'Refund an order.',
  input: Order,
  approval: true,
  execute: ({ order }) => `Order ${order} is refunded.`,
});

// Stands in for a model unless PERDURE_MODEL names one. It misses a refund that is asked for in other words.
const standIn = scriptedModel(({ input, results }) => {
  const order = Number(/\d+/.exec(input)?.[0]);
  if (!order) return 'Which order do you mean?';
  return results[0] ?? { tool: /refund/i.test(input) ? 'refund' : 'look_up', args: { order } };
});

export default agent({
  name: 'orders',
  model: process.env.PERDURE_MODEL || standIn,
  instructions: 'You help with orders. Ask for the order number if you lack it.',
  tools: [lookUp, refund],
});
