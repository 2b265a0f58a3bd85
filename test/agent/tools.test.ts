import { agent, tool } from 'perdure';
import { scriptedModel } from 'perdure/testing';
import { describe, expect, expectTypeOf, test } from 'vitest';
import { z } from 'zod';
import { eventOf, eventsOf, latch, openRuntime } from '../support/runtime.js';
import { onEachStore } from '../support/stores.js';
import { charger, charging, run, saying, start, untilAborted } from './rig.js';

test('calls of one step run at once, commit as they end, and reach the model in their own order', async () => {
  const slow = latch();
  const { tools } = charger({ execute: ({ cents }) => (cents === 1 ? slow.opened.then(() => 'slow') : 'fast') });
  const { session, sent } = await start([{ text: 'Both.', ...charging(1, 2) }, 'Done.'], { tools });
  expect((await eventOf(session, 'tool.completed')).data.result).toBe('fast');
  slow.open();
  await session.settled();
  expect(sent().slice(-2)).toEqual(['result: slow', 'result: fast']);
  expect(await session.steps()).toMatchObject([
    {
      turn: 1,
      text: 'Both.',
      calls: [{ tool: 'charge', args: { cents: 1 }, result: 'slow' }, { result: 'fast' }],
      usage: { inputTokens: 10 },
    },
    { turn: 1, text: 'Done.', calls: [] },
  ]);
});

describe('arguments', () => {
  const pair = (rule: object, $schema?: string) => ({
    $schema,
    type: 'object',
    properties: { pair: { type: 'array', ...rule } },
    required: ['pair'],
  });
  const items = [{ type: 'string' }, { type: 'number' }];
  const validate = (value) =>
    typeof value.pair[1] === 'number'
      ? { value }
      : { issues: [{ message: 'not a number', path: ['pair', { key: 1 }] }] };

  test.for([
    ['Zod', z.object({ pair: z.tuple([z.string(), z.number()]) })],
    ['JSON Schema draft 7', pair({ items }, 'http://json-schema.org/draft-07/schema#')],
    ['JSON Schema 2020-12', pair({ prefixItems: items }, 'https://json-schema.org/draft/2020-12/schema')],
    [
      'a bare Standard Schema',
      { '~standard': { version: 1, vendor: 'own', validate: async (value) => validate(value) } },
    ],
  ] as const)('are checked by %s', async ([, input]) => {
    const tools = [tool({ name: 't', input: Object(input), execute: (args) => args })];
    const calls = [
      ['a', 'b'],
      ['a', 1],
    ].map((value) => ({ tool: 't', args: { pair: value } }));
    const { sent, provider } = await run([{ calls }, 'Done.'], { tools });
    expect(sent().slice(-2)).toEqual([saying('did not run', 'pair.1', 'number'), 'result: {"pair":["a",1]}']);
    expect(provider.requests[0].body.tools[0].function.parameters).toMatchObject({ type: 'object' });
  });

  test('reach the tool typed, with defaults and transforms applied', async () => {
    const input = z.object({ day: z.string().transform((text) => new Date(text)), count: z.number().default(2) });
    const plan = tool({
      name: 'plan',
      input,
      execute(args) {
        expectTypeOf(args).toEqualTypeOf<{ day: Date; count: number }>();
        return args.day.getUTCFullYear() + args.count;
      },
    });
    const { sent } = await run([{ calls: [{ tool: 'plan', args: { day: '2000-01-02' } }] }, 'Done.'], {
      tools: [plan],
    });
    expect(sent().at(-1)).toBe('result: 2002');
  });
});

test.for([
  ['', /empty/],
  [[{ type: 'image', data: './cat.png' }], /read it first/],
  [[{ type: 'file', data: 'aGk=' }], /mediaType/],
] as const)('the input %j is refused', async ([input, message]) => {
  await expect(start([], { input })).rejects.toThrow(message);
});

describe('a timeout', () => {
  const hanging = { timeoutSeconds: 0.02, execute: (_args, { signal }) => untilAborted(signal) };

  test('of an unsafe tool is in doubt, and "failed" tells the model', async () => {
    const { charged, tools } = charger(hanging);
    const { state, session, sent } = await run([charging(1), 'Done.'], { tools });
    expect(state.requests).toMatchObject([{ kind: 'in_doubt' }]);
    await session.answer(state.requests[0].id, { decision: 'failed' });
    await session.settled();
    expect([charged, sent().at(-1)]).toEqual([[1], saying('result: Error')]);
  });

  test('of an unsafe tool is settled by reconcile', async () => {
    const { charged, tools } = charger({ ...hanging, reconcile: () => ({ done: true, result: 'found' }) });
    const { sent } = await run([charging(1), 'Done.'], { tools });
    expect([charged, sent().at(-1)]).toEqual([[1], 'result: found']);
  });

  test('of an idempotent tool runs it again with the same key, a bounded number of times', async () => {
    const keys: string[] = [];
    const { tools } = charger({
      ...hanging,
      effect: 'idempotent',
      execute: (_args, call) => keys.push(call.idempotencyKey) && untilAborted(call.signal),
    });
    const { sent } = await run([charging(1), 'Done.'], { tools });
    expect([keys.length, new Set(keys).size, sent().at(-1)]).toEqual([3, 1, saying('result: Error')]);
  });
});

test('the model sees the first 100,000 characters of a result, and past the limit it is stored cut', async () => {
  const { tools } = charger({ execute: () => 'x'.repeat(300_000) });
  const { sent, session } = await run([charging(1), 'Done.'], { tools, runtime: { limits: { resultBytes: 200_000 } } });
  expect(sent().at(-1)).toMatch(/^result: x{100000}\n\n\[The result was cut/);
  const { data } = await eventOf(session, 'tool.completed');
  expect([String(data.result).length, data.cutFromBytes]).toEqual([200_000, 300_000]);
});

onEachStore('results', (newDb) => {
  test('are normalised once, the same live and after a restart, and a cycle is a clear error', async () => {
    const cycle = { self: {} };
    cycle.self = cycle;
    const values = [
      new Date(0),
      { big: 2n ** 64n, gone: undefined },
      undefined,
      new Uint8Array([104, 105]),
      'a\0b',
      cycle,
    ];
    const { tools } = charger({ execute: ({ cents }) => values[cents] });
    const { sent, restart } = await run([charging(...values.keys()), 'One.', 'Two.'], {
      tools,
      db: await newDb(),
      input: 'G\0o',
    });
    const live = sent();
    expect(live[0]).toBe('user: G\0o');
    expect(live.slice(-6)).toEqual([
      'result: "1970-01-01T00:00:00.000Z"',
      'result: {"big":"18446744073709551616"}',
      expect.stringMatching(/^result: (null)?$/),
      'result: "aGk="',
      'result: a\0b',
      saying('The call ran', 'cannot be stored'),
    ]);
    const session = await restart();
    await session.send('Again');
    await session.settled();
    expect(sent().slice(0, live.length)).toEqual(live);
  });

  test('take room in the log in proportion to their number', async () => {
    const { tools } = charger({ execute: ({ cents }) => `${cents}`.padEnd(2048, 'x') });
    const model = scriptedModel(({ step, input }) =>
      step < Number(input) ? { tool: 'charge', args: { cents: step } } : 'Done.',
    );
    const runtime = await openRuntime({ db: await newDb(), agents: [agent({ name: 'a', model, tools })] });
    for (const count of [10, 60]) {
      const session = await runtime.start('a', `${count}`);
      expect((await session.settled()).usage.steps).toBe(count + 1);
      expect(JSON.stringify(await eventsOf(session)).length / count).toBeLessThan(3500);
    }
  });
});
