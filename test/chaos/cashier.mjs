import { appendFileSync, readFileSync } from 'node:fs';
import { setTimeout as pause } from 'node:timers/promises';
import { agent, tool } from 'perdure';
import { scriptedModel } from 'perdure/testing';
import { z } from 'zod';

const HALF_CALL_MS = 150;

/** Every charge that really happened, in order. */
export function chargesIn(ledger) {
  return readFileSync(ledger, 'utf8').split('\n').slice(0, -1);
}

/** An agent that makes two unsafe charges for each message: one that only a person can settle, and one that can be looked up. */
export function cashier(ledger, onCharge) {
  const common = {
    description: 'Charge an order.',
    input: z.object({ order: z.string() }),
    // Like a careless bank, it ignores the idempotency key and the signal.
    async execute({ order }) {
      await pause(HALF_CALL_MS);
      appendFileSync(ledger, `${order}\n`);
      onCharge?.();
      await pause(HALF_CALL_MS);
      return 'charged';
    },
  };
  const reconcile = ({ order }) => {
    if (chargesIn(ledger).includes(order)) return { done: true, result: 'charged' };
    throw new Error('It is not in the ledger, but a frozen worker may yet put it there.');
  };
  const tools = [tool({ name: 'fee', ...common }), tool({ name: 'tip', ...common, reconcile })];
  const model = scriptedModel(({ step, input }) => {
    const name = tools[step % 3]?.name;
    return name ? { tool: name, args: { order: `${input}/${name}` } } : `Handled ${input}`;
  });
  return agent({ name: 'cashier', model, tools });
}
