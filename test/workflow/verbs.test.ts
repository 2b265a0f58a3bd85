import { type WorkflowContext, workflow } from 'perdure';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { project } from '../support/cli.js';
import { eventOf, eventsOf, latch, openRuntime } from '../support/runtime.js';
import { onEachStore, sqliteDb } from '../support/stores.js';
import { READ, started } from './run.js';

onEachStore('a workflow', (newDb) => {
  test('runs a step once through its waits, and anew for each message', async () => {
    const keys: string[] = [];
    const session = await started(await newDb(), async (ctx, input) => {
      const count = await ctx.step('count', ({ idempotencyKey }) => keys.push(idempotencyKey));
      await ctx.sleep('nap', { ms: 20 });
      return [input, count];
    });
    expect((await session.settled()).output).toEqual(['in', 1]);
    await session.send('again');
    expect((await session.settled()).output).toEqual(['again', 2]);
    expect(new Set(keys).size).toBe(2);
    const [start, end] = (await eventsOf(session)).filter(({ type }) => type.startsWith('wait.'));
    expect(end.time).toBeGreaterThanOrEqual(Number(start.data.until));
  });

  test('asks a question and an approval, and gets the edited arguments', async () => {
    const session = await started(await newDb(), async (ctx) => [
      await ctx.ask('size', 'Which size?', { choices: ['S', 'L'] }),
      await ctx.approve('pay', { cents: 5 }),
      (await ctx.approve('again', 1)).decision,
    ]);
    const answers = [
      [
        { kind: 'question', args: { question: 'Which size?', choices: ['S', 'L'] } },
        { decision: 'reply', value: 'L' },
      ],
      [
        { kind: 'approval', args: { cents: 5 } },
        { decision: 'approve', args: { cents: 3 }, by: 'lead' },
      ],
      [{ tool: 'again' }, { decision: 'deny' }],
    ] as const;
    for (const [shown, answer] of answers) {
      const [request] = (await session.settled()).requests;
      expect(request).toMatchObject(shown);
      await session.answer(request.id, answer);
    }
    const { output } = await session.settled();
    expect(output).toEqual(['L', { decision: 'approve', args: { cents: 3 }, by: 'lead' }, 'deny']);
  });

  test('takes the default when a question, an approval or a signal is not on time', async () => {
    const session = await started(await newDb(), async (ctx) => [
      await ctx.ask('who', 'Who?', { expiry: { seconds: 0.01, value: 'no one' } }),
      (await ctx.approve('pay', 1, { expiry: { seconds: 0.01 } })).decision,
      (await ctx.receive('news', { timeout: { ms: 10 } })) === undefined,
    ]);
    expect((await eventOf(session, 'turn.ended')).data.output).toEqual(['no one', 'deny', true]);
  });

  test('keeps early signals in order, once for each id', async () => {
    const session = await started(await newDb(), async (ctx) => [
      await ctx.receive('go'),
      await ctx.receive('first', { topic: 'bid' }),
      await ctx.receive('second', { topic: 'bid' }),
    ]);
    for (const [value, id] of [
      [1, 'a'],
      [9, 'a'],
      [2, 'b'],
    ] as const)
      await session.signal('bid', value, { id });
    expect((await session.settled()).status).toBe('waiting');
    await session.signal('go');
    expect((await session.settled()).output).toEqual([null, 1, 2]);
  });

  test('sends another session a signal and a later message once, and hears of one that is missing', async () => {
    const listener = workflow({ name: 'listener', run: (ctx, input) => input ?? ctx.receive('ping') });
    const session = await started(
      await newDb(),
      async (ctx) => {
        await ctx.receive('go');
        await ctx.send('signal', 'ear', 7, { topic: 'ping' });
        await ctx.send('message', 'ear', 'hello', { after: { ms: 20 } });
        await ctx.sleep('replay', { ms: 30 });
        return ctx.send('lost', 'no-one', 1).catch((error) => error.code);
      },
      { agents: [listener] },
    );
    const ear = await session.runtime.start(listener, null, { id: 'ear' });
    await session.signal('go');
    expect((await session.settled()).output).toBe('not_found');
    await ear.settled();
    expect((await eventsOf(ear, 'turn.ended')).map(({ data }) => data.output)).toEqual([7, 'hello']);
  });

  test("gets a child's output, and a rejection that says why a child did not complete", async () => {
    const double = workflow({ name: 'double', input: z.number(), run: (_ctx, number) => 2 * number });
    const session = await started(
      await newDb(),
      async (ctx) => [
        await ctx.run('good', double, 4),
        await ctx.run('bad', 'double', 'four').catch(({ code, message }) => `${code} ${message}`),
        await ctx.run('unknown', 'duble').catch(({ message }) => message),
      ],
      { agents: [double] },
    );
    expect((await session.settled()).output).toEqual([
      8,
      expect.stringMatching(/^child_failed "double" \(session .*The input of "double" is invalid/),
      expect.stringContaining('Did you mean "double"?'),
    ]);
  });

  test('maps with no more at once than its bound, and keeps the order', async () => {
    const full = latch();
    let [running, most] = [0, 0];
    const square = async (number: number) => {
      most = Math.max(most, ++running);
      if (running === 3) full.open();
      await full.opened;
      await new Promise(setImmediate);
      running -= 1;
      return number ** 2;
    };
    const numbers = Array.from({ length: 10 }, (_, index) => index);
    const session = await started(await newDb(), (ctx) =>
      ctx.map('all', numbers, (each, number) => each.step('square', () => square(number)), { concurrency: 3 }),
    );
    expect((await session.settled()).output).toEqual(numbers.map((number) => number ** 2));
    expect(most).toBe(3);
  });

  test('starts no item of a map after a failure, and finishes those under way', async () => {
    const done: number[] = [];
    const each = async (ctx: WorkflowContext, item: number) => {
      if (item === 1) throw new Error('Item 1 is bad.');
      await ctx.sleep('slow', { ms: 20 });
      await ctx.step('do', () => done.push(item));
    };
    const session = await started(await newDb(), (ctx) => ctx.map('all', [0, 1, 2, 3], each, { concurrency: 2 }));
    expect(await session.settled()).toMatchObject({ status: 'failed', error: { message: 'Item 1 is bad.' } });
    expect(done).toEqual([0]);
  });
});

const noop = () => 1;
test.each<[string, (ctx: WorkflowContext) => unknown, string, string]>([
  ['a key used twice', (ctx) => ctx.step('a', noop).then(() => ctx.sleep('a', { ms: 1 })), 'duplicate_key', '"a"'],
  [
    'a key used twice at once',
    (ctx) => Promise.all([ctx.step('a', noop), ctx.step('a', noop)]),
    'duplicate_key',
    '"a"',
  ],
  ['a sleep in a step', (ctx) => ctx.step('a', () => ctx.sleep('b', { ms: 1 })), 'wait_inside_step', 'the step "a"'],
  ['a child in a step', (ctx) => ctx.step('a', () => ctx.run('b', 'flow'), READ), 'wait_inside_step', 'ctx.run("b")'],
  ['a step in a step', (ctx) => ctx.step('a', () => ctx.step('b', noop)), 'wait_inside_step', 'ctx.step("b")'],
  ['a step without a key', (ctx) => ctx.step(noop as never, noop), 'invalid_input', 'is its key'],
  ['a bare number as a time', (ctx) => ctx.sleep('a', 5 as never), 'invalid_input', '{ seconds: 90 }'],
  ['a timeout of a bare 0', (ctx) => ctx.receive('a', { timeout: 0 as never }), 'invalid_input', 'length of time'],
  ['a misspelt budget option', (ctx) => ctx.run('a', 'flow', 1, { budgt: 'b' } as never), 'invalid_config', '"budget"'],
  ['a misspelt bound', (ctx) => ctx.map('a', [], noop, { concurency: 1 } as never), 'invalid_config', '"concurrency"'],
  ['a promise as a step', (ctx) => ctx.step('a', Promise.resolve() as never), 'invalid_config', 'give a function'],
  ['a child without a key', (ctx) => ctx.run({ name: 'x' } as never, 'flow'), 'invalid_input', 'the type object'],
  ['an expiry in days', (ctx) => ctx.ask('a', 'Now?', { expiry: { days: 1 } as never }), 'invalid_config', 'seconds'],
  ['an expiry without a time', (ctx) => ctx.approve('a', 1, { expiry: {} as never }), 'invalid_config', 'seconds'],
  [
    'an approval that expires with a reply',
    (ctx) => ctx.approve('a', 1, { expiry: { seconds: 1, decision: 'reply' as never } }),
    'invalid_config',
    'approve, deny',
  ],
  [
    "caps as a child's budget",
    (ctx) => ctx.run('a', 'flow', 1, { budget: { usd: 1 } as never }),
    'invalid_config',
    'name',
  ],
  ['a handle as a recipient', (ctx) => ctx.send('a', { id: 's' } as never, 1), 'invalid_config', '"sessionId"'],
  ['a map without items', (ctx) => ctx.map('a', 3 as never, noop), 'invalid_config', 'the items'],
  ['a bound of 0', (ctx) => ctx.map('a', [1], noop, { concurrency: 0 }), 'invalid_config', 'above 0'],
])('%s fails the turn with the cause', async (_name, run, code, words) => {
  const { status, error } = await (await started(sqliteDb(), run)).settled();
  expect([status, error]).toMatchObject(['failed', { code, message: expect.stringContaining(words) }]);
});

test('a workflow that uses a name in place of a definition is refused', () => {
  expect(() => workflow({ name: 'w', uses: ['writer'] as never, run: noop })).toThrow(
    '"uses" must be an array of agents',
  );
});

test('perdure signal reaches a waiting workflow from another process', async () => {
  const db = sqliteDb();
  const waiter = workflow({ name: 'waiter', run: (ctx) => ctx.receive('paid') });
  const session = await (await openRuntime({ db, agents: [waiter] })).start(waiter);
  expect((await project().perdure('signal', session.id, 'paid', '{"cents":5}', '--db', db)).status).toBe(0);
  expect((await session.settled()).output).toEqual({ cents: 5 });
});
