// The program whose sessions the fixtures hold. Old stores must finish under it, so add to it and change nothing.
import { agent, askPerson, board, prompt, schedule, type ToolCall, tool, workflow } from 'perdure';
import { sandboxTools } from 'perdure/sandbox';
import { type ScriptedCall, type ScriptedRequest, scriptedModel } from 'perdure/testing';
import { z } from 'zod';

export const API_KEY = 'a-dummy-key-that-opens-only-the-fixtures';
export const NOTE = { path: 'notes/café.txt', content: 'Kept across releases ✓\n' };

/** An effect on the world, with the idempotency key that it was made under. */
export type Payment = { reference: string; key: string };
export interface Bank {
  payments: Payment[];
  pay(payment: Payment): unknown;
}

/** An input that has the model make these calls, one in each reply. */
export const plan = (...calls: ScriptedCall[]) => JSON.stringify(calls);
export const pay = (tool: 'charge' | 'refund' | 'transfer', reference: string) => ({ tool, args: { reference } });

/** The answer shows what the model was given: its instructions, how many inputs, and the last result. */
function follow({ input, instructions, messages, results }: ScriptedRequest) {
  const calls: ScriptedCall[] = JSON.parse(/\[(\{.*)?\]$/m.exec(input)?.[0] ?? '[]');
  const turn = messages.slice(messages.findLastIndex(({ role }) => role === 'user'));
  const inputs = messages.filter(({ role }) => role === 'user').length;
  return calls[turn.filter(({ role }) => role === 'assistant').length] ?? `${instructions} Input ${inputs}: ${results}`;
}

export function agentsOf(bank: Bank) {
  const input = z.object({ reference: z.string() });
  async function execute({ reference }: { reference: string }, call: Pick<ToolCall, 'idempotencyKey'>) {
    await bank.pay({ reference, key: call.idempotencyKey });
    return `paid ${reference}`;
  }
  const tools = [
    tool({ name: 'charge', input, execute }),
    tool({ name: 'refund', input, execute, approval: true }),
    tool({
      name: 'transfer',
      input,
      execute,
      reconcile: (_, call) => ({ done: bank.payments.some(({ key }) => key === call.idempotencyKey), result: 'found' }),
    }),
    tool({ name: 'manual', effect: 'read', execute: () => 'A long page. '.repeat(10_000) }),
    askPerson(),
  ];
  const model = { id: scriptedModel(follow), price: { input: 1, output: 2 } };
  const clerk = agent({
    name: 'clerk',
    model,
    instructions: prompt('clerk', { label: 'live' }),
    tools,
    resultChars: 200,
  });

  return [
    clerk,
    agent({ name: 'lead', model, instructions: 'Lead.', tools: [clerk] }),
    agent({
      name: 'coder',
      model,
      instructions: 'Code.',
      tools: [...sandboxTools({ backend: 'quickjs' }), askPerson()],
    }),
    workflow({
      name: 'order',
      async run(ctx) {
        const deposit = await ctx.step('deposit', (call) => execute({ reference: 'deposit' }, call));
        await ctx.sleep('cool-off', { days: 7 });
        return [deposit, await ctx.step('balance', (call) => execute({ reference: 'balance' }, call))];
      },
    }),
    board({ name: 'desk', roles: { clerk, printer: 'outside' } }),
    schedule({ name: 'yearly', cron: '0 0 1 1 *', agent: clerk, input: plan() }),
  ];
}
