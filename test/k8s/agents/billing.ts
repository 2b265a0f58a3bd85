// Runs inside the image. Its bank is ../bank.ts, which learns from each call which Pod made it.
import { hostname } from 'node:os';
import { agent, tool } from 'perdure';
import { scriptedModel } from 'perdure/testing';

async function ask(kind: string, call: { sessionId: string; idempotencyKey: string; signal: AbortSignal }) {
  const path = [kind, call.sessionId, hostname(), call.idempotencyKey].map(encodeURIComponent).join('/');
  return (await fetch(`${process.env.BANK_URL}/${path}`, { method: 'POST', signal: call.signal })).text();
}

const charge = {
  name: 'charge',
  description: 'Charge the customer.',
  input: { type: 'object' },
  execute: (_args, call) => ask('charge', call),
};

async function reconcile(_args, call) {
  const result = await ask('lookup', call);
  return result ? { done: true, result } : { done: false };
}

const model = scriptedModel([{ tool: 'charge' }, ({ results }) => `Paid: ${results[0]}`]);

export default [
  agent({ name: 'billing', model, tools: [tool({ ...charge, reconcile })] }),
  agent({ name: 'billing-blind', model, tools: [tool(charge)] }),
];
