// The live tests' agent. As a program, `billing.mjs DB LEDGER` works on the store and hangs in mid-charge.
import { appendFileSync, existsSync, readFileSync } from 'node:fs';
import { agent, createRuntime, tool } from 'perdure';

export const model = {
  id: `compat/${process.env.PERDURE_LIVE_MODEL ?? 'default'}`,
  baseUrl: process.env.PERDURE_LIVE_URL,
  apiKey: process.env.PERDURE_LIVE_KEY ?? 'none',
  temperature: 0,
  maxOutputTokens: 80,
  providerOptions: { compat: { parallel_tool_calls: false } },
};

export const chargesIn = (ledger) => (existsSync(ledger) ? readFileSync(ledger, 'utf8').trim().split('\n') : []);

export function billing(ledger, afterCharge = async () => {}) {
  const charge = tool({
    name: 'charge',
    description: 'Charge for a plan.',
    input: { type: 'object', properties: { plan: { enum: ['basic', 'pro'] } }, required: ['plan'] },
    approval: true,
    async execute(_args, { idempotencyKey }) {
      appendFileSync(ledger, `${idempotencyKey}\n`);
      await afterCharge();
      return 'Charged. The receipt is R-17.';
    },
    reconcile: (_args, { idempotencyKey }) =>
      chargesIn(ledger).includes(idempotencyKey)
        ? { done: true, result: 'Charged. The receipt is R-17.' }
        : { done: false },
  });
  return agent({
    name: 'billing',
    model,
    tools: [charge],
    toolChoice: 'required',
    limits: { steps: 1 },
    atLimit: 'answer',
  });
}

if (process.send && process.argv[1]?.endsWith('billing.mjs')) {
  const [db, ledger] = process.argv.slice(2);
  const hang = () => new Promise(() => process.send('charged'));
  await createRuntime({ db, agents: [billing(ledger, hang)], leaseMs: 2000 });
  process.on('disconnect', () => process.exit(1));
}
