// `Register` holds for a whole program, so test/users/types.test.ts compiles this file by itself.
import { agent, createRuntime, tool, workflow } from 'perdure';
import { currentCall } from 'perdure/harness';
import { crashAtEveryCommit } from 'perdure/testing';

declare module 'perdure' {
  interface Register {
    context: { balance(): number };
  }
}

const pay = tool({
  name: 'pay',
  approval: (_args, { context }) => context.balance() < 0,
  execute: (_args, { context }) => context.balance() + (currentCall()?.context.balance() ?? 0),
});
// @ts-expect-error The context has no such field.
tool({ name: 'wrong', execute: (_args, { context }) => context.db });

const teller = agent({
  name: 'teller',
  model: 'openai/gpt-5',
  tools: [pay, { kind: 'toolkit', tools: ({ context }) => (context.balance() > 0 ? [] : []) }],
  instructions: ({ context }) => context.balance().toFixed(),
});
workflow({
  name: 'flow',
  run: (ctx) =>
    ctx.step('step', ({ context }) => context.balance(), { compensate: (_, call) => call.context.balance() }),
});

await createRuntime({
  context: async ({ user }) => ({ balance: () => user?.length ?? 0 }),
  hooks: { beforeTool: ({ context }) => void context.balance() },
});
// @ts-expect-error It does not give what was registered.
await createRuntime({ context: () => ({}) });
await crashAtEveryCommit(() => ({ agent: teller, user: 'ada', context: () => ({ balance: () => 1 }), check() {} }));
