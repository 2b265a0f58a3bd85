// Types that programs rely on, with no `Register`. test/users/types.test.ts compiles it against the built package.
import { dynamicTool, jsonSchema, tool as sdkTool, type ToolSet } from 'ai';
import { agent, tool, workflow } from 'perdure';
import { harness } from 'perdure/harness';
import { z } from 'zod';
import { z as z3 } from 'zod/v3';

const model = 'openai/gpt-5';
const input = z.object({ cents: z.number() });

const own = tool({
  name: 'own',
  input,
  approval: ({ cents }, call) => cents > 1 && call.metadata.plan !== call.user,
  execute: ({ cents }, call) => [cents.toFixed(), call.metadata.plan, call.rootSessionId.length],
  reconcile: (_args, call) => ({ done: call.metadata.plan === 'pro' }),
});
tool({ name: 'page', input, client: true, approval: ({ cents }, { metadata }) => cents > Number(metadata.most) });
// @ts-expect-error Its type is unknown until it is registered.
tool({ name: 'untyped', execute: (_args, call) => call.context.db });
// @ts-expect-error A misspelt option.
tool({ name: 'misspelt', aproval: true, execute() {} });
// @ts-expect-error The arguments are typed from the schema.
tool({ name: 'mistyped', input, execute: ({ dollars }) => dollars });

agent({
  name: 'inline',
  model,
  instructions: ({ metadata }) => `Plan: ${metadata.plan}`,
  hooks: {
    beforeTool: ({ metadata }) => ({ deny: `${metadata.plan}` }),
    afterModel: (call) => void call.metadata.plan,
  },
});
workflow({ name: 'flow', run: (ctx) => ctx.step('step', (call) => [call.metadata.plan, ctx.metadata.plan]) });
harness({ name: 'own', run: (turn) => turn.step('step', (call) => [call.metadata.plan, turn.metadata.plan]) });

const refund = sdkTool({ inputSchema: input, needsApproval: ({ cents }) => cents > 1, execute: async () => 1 });
const old = sdkTool({ inputSchema: z3.object({ city: z3.string() }), execute: ({ city }) => city });
const inPage = sdkTool({ inputSchema: jsonSchema<{ to: string }>({ type: 'object' }) });
const dynamic = dynamicTool({ inputSchema: input, execute: () => 1 });
declare const set: ToolSet;

agent({ name: 'record', model, tools: { refund, old, inPage, dynamic } });
agent({ name: 'set', model, tools: set });
agent({ name: 'list', model, tools: [own, { refund }, [set]], instructions: ({ metadata }) => `${metadata.plan}` });
agent({ name: 'ruled', model, tools: { refund: { ...refund, effect: 'idempotent', approver: 'user' } } });
agent({ name: 'ruled', model, tools: [{ old: { ...old, approval: (_args, { user }) => user === undefined } }] });
// @ts-expect-error It has no name.
agent({ name: 'bare', model, tools: [refund] });
// @ts-expect-error There is no such effect.
agent({ name: 'wrong', model, tools: { refund: { ...refund, effect: 'safe' } } });
// @ts-expect-error A misspelt option.
agent({ name: 'misspelt', model, tols: [] });
