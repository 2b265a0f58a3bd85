import { agent, delegate, type Session, tool, workflow } from 'perdure';
import { type ScriptedRequest, scriptedModel } from 'perdure/testing';
import { expect, test } from 'vitest';
import { mockProvider } from '../support/provider.js';
import { eventOf, eventsOf, openRuntime } from '../support/runtime.js';
import { onEachStore } from '../support/stores.js';

const pay = tool({ name: 'pay', approval: true, execute: () => 'paid' });
/** Calls one tool, and then repeats its result. */
const relay = (name: string, args = {}) => scriptedModel([{ tool: name, args }, ({ results }) => results[0]]);
const childId = async (session: Session) => String((await eventOf(session, 'child.started')).data.sessionId);

async function approveNext(session: Session) {
  const [request] = (await session.settled()).requests;
  await session.answer(request.id, { decision: 'approve' });
  return { request, state: await session.settled() };
}

onEachStore('a child', (newDb) => {
  test("gets its own tools, input and budget, and none of its parent's conversation", async () => {
    const asked: ScriptedRequest[] = [];
    const model = scriptedModel((request) => (asked.push(request) === 1 ? { tool: 'pay' } : request.results[0]));
    const child = agent({ name: 'child', model, tools: [tool({ name: 'look', execute: () => 'seen' })] });
    const tools = [pay, delegate(child, { budget: 'junior' })];
    const parent = agent({ name: 'parent', instructions: 'Private.', model: relay('child', { input: 'Task' }), tools });
    const runtime = await openRuntime({ db: await newDb(), agents: [parent] });
    for (const name of ['senior', 'junior']) await runtime.budgets.set(name, { tokens: 100_000 });
    const session = await runtime.start(parent, 'Private too.', { budget: 'senior' });
    const { output, usage } = await session.settled();

    expect(output).toContain('There is no tool "pay". The tools are: look.');
    expect(asked[0]).toMatchObject({
      input: 'Task',
      tools: ['look'],
      instructions: undefined,
      messages: { length: 1 },
    });
    const own = (await runtime.session(await childId(session)).state()).usage;
    const spent = (await runtime.budgets.list()).map(({ spentTokens }) => spentTokens);
    expect(spent).toEqual([own, usage].map((each) => each.inputTokens + each.outputTokens));
  });

  test('shows its request and its cost at the root while it waits, and is counted once', async () => {
    const leaf = agent({ name: 'leaf', model: relay('pay'), tools: [pay] });
    const middle = agent({ name: 'middle', model: relay('leaf', { input: 'Pay' }), tools: [leaf] });
    const root = workflow({ name: 'root', uses: [middle], run: (ctx) => ctx.run('go', middle, 'Pay') });
    const runtime = await openRuntime({ db: await newDb(), agents: [root] });
    const session = await runtime.start(root);
    expect((await session.settled()).usage.steps).toBe(2);
    expect((await runtime.sessions()).items[0].usage.steps).toBe(2);
    const { request, state } = await approveNext(session);
    expect(request).toMatchObject({ tool: 'pay', sessionId: expect.stringMatching(/^leaf-/) });
    expect(state).toMatchObject({ output: 'paid', usage: { steps: 4 } });
  });

  test('is cancelled with its own children, whose cost still shows at the root', async () => {
    const provider = await mockProvider([{ calls: [{ tool: 'pay' }] }]);
    const model = provider.model('compat', { price: { input: 1000, output: 0 } });
    const leaf = agent({ name: 'leaf', model, tools: [pay] });
    const middle = workflow({ name: 'middle', uses: [leaf], run: (ctx) => ctx.run('go', leaf, 'Pay') });
    const root = workflow({ name: 'root', uses: [middle], run: (ctx) => ctx.run('go', middle) });
    const runtime = await openRuntime({ db: await newDb(), agents: [root] });
    const session = await runtime.start(root);
    const [{ sessionId }] = (await session.settled()).requests;
    await session.cancel();
    const state = await session.settled();
    expect(state).toMatchObject({ status: 'cancelled', requests: [] });
    for (const id of [await childId(session), sessionId])
      expect((await runtime.session(id).state()).status).toBe('cancelled');
    expect((await runtime.cost(session.id)).total.usd).toBe(0.01);
    expect(state.usage.usd).toBe(0.01);
  });

  test('may be its parent over again, down to the depth limit, on a worker with one slot', async () => {
    const deep = workflow({
      name: 'deep',
      run: (ctx, depth: number): Promise<unknown> =>
        ctx.run('next', 'deep', depth + 1).catch(async ({ code }) => [depth, code, await ctx.ask('ok', 'Seen?')]),
    });
    const options = { worker: { concurrency: 1 }, limits: { childDepth: 3 } };
    const session = await (await openRuntime({ db: await newDb(), agents: [deep], ...options })).start(deep, 0);
    const [request] = (await session.settled()).requests;
    await session.answer(request.id, { decision: 'reply', value: 'yes' });
    expect((await session.settled()).output).toEqual([3, 'limit_exceeded', 'yes']);
  });

  test("gets its approval when it is a tool under its parent's name", async () => {
    const child = agent({ name: 'child', model: relay('pay'), tools: [pay] });
    const tools = [delegate(child, { name: 'boss' })];
    const boss = agent({ name: 'boss', model: relay('boss', { input: 'Pay' }), tools });
    const session = await (await openRuntime({ db: await newDb(), agents: [boss] })).start(boss, 'Go');
    expect((await approveNext(session)).state.output).toBe('paid');
  });

  test('may be another definition with the name of its ancestors, across a restart', async () => {
    const db = await newDb();
    const define = () => {
      const inner = agent({ name: 'same', model: relay('pay'), tools: [pay] });
      const middle = agent({ name: 'same', model: relay('same', { input: 'Pay' }), tools: [inner] });
      return workflow({ name: 'same', uses: [middle], run: (ctx) => ctx.run('go', middle, 'Pay') });
    };
    const first = await openRuntime({ db, agents: [define()] });
    const { id } = await (await first.start('same')).settled();
    await first.close();
    const { request, state } = await approveNext((await openRuntime({ db, agents: [define()] })).session(id));
    expect([request.sessionId, state.output]).toEqual([expect.stringMatching(/^same\.same\.same-/), 'paid']);
  });

  test('may have a hundred siblings, on a worker with four slots', async () => {
    const echo = workflow({ name: 'echo', run: (_ctx, input) => input });
    const all = Array.from({ length: 101 }, (_, index) => index);
    const parent = workflow({
      name: 'parent',
      uses: [echo],
      run: (ctx) => ctx.map('all', all, (each, item) => each.run('echo', echo, item), { concurrency: 50 }),
    });
    const runtime = await openRuntime({ db: await newDb(), agents: [parent], worker: { concurrency: 4 } });
    expect((await (await runtime.start(parent)).settled()).output).toEqual(all);
  });
});

onEachStore('a handoff', (newDb) => {
  test('lasts through turns and restarts, and a fork has whoever had the conversation then', async () => {
    const db = await newDb();
    const billing = agent({
      name: 'billing',
      instructions: 'Bill.',
      tools: [pay],
      model: scriptedModel(({ instructions, tools, messages }) =>
        [instructions, tools, JSON.stringify(messages).includes('Hello')].join(' '),
      ),
    });
    const model = scriptedModel(({ input }) => (input === 'Money' ? { tool: 'transfer_to_billing' } : 'Front desk.'));
    const agents = [agent({ name: 'desk', model, handoffs: [billing] })];
    const say = (session: Session, text: string) => session.send(text).then(() => session.settled());

    const first = await openRuntime({ db, agents });
    const before = await (await first.start('desk', 'Hello', { id: 's' })).settled();
    expect((await say(first.session('s'), 'Money')).output).toBe('Bill. pay true');
    await first.close();

    const runtime = await openRuntime({ db, agents });
    const session = runtime.session('s');
    expect((await say(session, 'More')).output).toBe('Bill. pay true');
    expect((await (await session.fork({ input: 'More' })).settled()).output).toBe('Bill. pay true');
    expect((await (await session.fork({ at: before.seq, input: 'More' })).settled()).output).toBe('Front desk.');
    expect(await eventsOf(session, 'child.started')).toEqual([]);
    expect((await runtime.cost('s')).byAgent).toMatchObject([
      { agent: 'billing', steps: 2 },
      { agent: 'desk', steps: 2 },
    ]);
  });
});

test('two unrelated definitions of one name, and a misspelt option, are refused', async () => {
  const [one, two] = [1, 2].map((value) => workflow({ name: 'twin', run: () => value }));
  await expect(openRuntime({ agents: [one, two] })).rejects.toThrow('two different agents or workflows are named');
  expect(() => delegate(one, { budgt: 'x' } as never)).toThrow('Did you mean "budget"?');
});
