/** An agent file whose input names the tool to call, and whose answer is that tool's result. */
export const AGENTS = `
import { appendFileSync } from 'node:fs';
import { agent, askPerson, tool, workflow } from 'perdure';
import { scriptedModel } from 'perdure/testing';
import { z } from 'zod';

const input = z.object({ cents: z.number() });
const record = (args: unknown): string => (appendFileSync('ledger', JSON.stringify(args)), 'Charged.');
const tools = [
  askPerson(),
  tool({ name: 'charge', description: 'Charge.', input, approval: true, execute: record }),
  tool({ name: 'crash', description: 'Die.', input, execute: (args) => process.kill(process.pid, record(args) && 'SIGKILL') }),
  tool({ name: 'big', description: 'Return much.', input, effect: 'read', execute: () => 'x'.repeat(90_000) }),
];
const model = scriptedModel(({ input, results, messages }) => {
  if (messages.at(-1).role === 'tool') return results[0];
  if (input === 'ask') return { tool: 'ask_person', args: { question: 'Which?', choices: ['red', 'blue'] } };
  return tools.some(({ name }) => name === input) ? { tool: input, args: { cents: 5 } } : 'Heard: ' + input;
});

export default [
  agent({ name: 'shop', model, tools }),
  agent({ name: 'looper', model: scriptedModel(() => ({ tool: 'big', args: { cents: 1 } })), tools, limits: { steps: 1 } }),
  workflow({ name: 'sum', input: z.object({ a: z.number(), b: z.number() }), run: (_, { a, b }) => ({ sum: a + b }) }),
  workflow({ name: 'broken', run: () => { throw new Error('No stock.'); } }),
  workflow({ name: 'nap', run: (ctx) => ctx.sleep('nap', { seconds: 3600 }) }),
];
`;

export const HOSTED = `import { agent } from 'perdure';\nexport default agent({ name: 'hosted', model: process.env.MODEL ?? 'compat/m' });`;

export const STACK_FRAME = /^\s+at /m;
