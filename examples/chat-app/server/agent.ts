import { agent, tool } from 'perdure';
import { z } from 'zod';
import type { Orders } from './orders.js';
import { standIn } from './stand-in.js';

declare module 'perdure' {
  interface Register {
    context: { orders: Orders };
  }
}

// No tool takes a customer as an argument, so nothing that a customer types can make the model name another.
const listOrders = tool({
  name: 'list_orders',
  description: "List the customer's orders.",
  input: z.object({}),
  effect: 'read',
  execute: (_args, call) => ({ customer: call.user, orders: call.context.orders.list() }),
});

const cancelOrder = tool({
  name: 'cancel_order',
  description: 'Cancel an order that is still being prepared. The customer is asked to confirm.',
  input: z.object({ order: z.string() }),
  effect: 'idempotent',
  approval: true,
  approver: 'user',
  execute: ({ order }, call) => call.context.orders.move(order, 'preparing', 'cancelled'),
});

const refundOrder = tool({
  name: 'refund_order',
  description: 'Refund a delivered order in full. A member of staff is asked to approve.',
  input: z.object({ order: z.string(), reason: z.string() }),
  effect: 'idempotent',
  approval: true,
  execute: ({ order }, call) => call.context.orders.move(order, 'delivered', 'refunded'),
});

const getTimeZone = tool({
  name: 'get_time_zone',
  description: "Get the time zone of the customer's browser.",
  input: z.object({}),
  client: true,
});

export const support = agent({
  name: 'support',
  model: process.env.PERDURE_MODEL || standIn,
  instructions:
    "You help a shop's customers with their orders. Staff are in from 09:00 to 17:00 UTC: give times in the " +
    "customer's time zone. Be brief, and write plain text with no Markdown.",
  tools: [listOrders, cancelOrder, refundOrder, getTimeZone],
  // Customers see the arguments and results of these tools, and only the names of the others.
  forUsers: { tools: ['list_orders', 'cancel_order'] },
  limits: { steps: 12 },
});
