import { readFileSync } from 'node:fs';
import { setTimeout } from 'node:timers/promises';
import { agent, askPerson, delegate, tool, workflow } from 'perdure';
import { scriptedModel } from 'perdure/testing';
import { expect, test } from 'vitest';
import { eventOf, eventsOf, latch, openRuntime } from '../support/runtime.js';
import { onEachStore, sqliteDb } from '../support/stores.js';
import { caller, echo, fieldOf, gated } from './fixtures.js';

const nested = (depth: number) => JSON.parse('['.repeat(depth) + ']'.repeat(depth));
const overLimit = (limit: number) => ({ code: 'limit_exceeded', message: expect.stringContaining(String(limit)) });

onEachStore('limits', (newDb) => {
  test('a message that is too large or deep, or a long id, is refused by name and nothing is stored', async () => {
    const runtime = await openRuntime({ db: await newDb(), agents: [echo] });
    await expect(runtime.start(echo, 'x'.repeat(10 * 2 ** 20))).rejects.toMatchObject(overLimit(10 * 2 ** 20));
    await expect(runtime.start(echo, nested(129))).rejects.toMatchObject(overLimit(128));
    await expect(runtime.start(echo, 1, { id: 'x'.repeat(201) })).rejects.toMatchObject(overLimit(200));
    for (const id of ['', 'a\0b', '\ud800'])
      await expect(runtime.start(echo, 1, { id })).rejects.toMatchObject({ code: 'invalid_input' });
    expect((await runtime.sessions()).items).toEqual([]);
    const session = await runtime.start(echo, nested(128), { id: 'x'.repeat(200) });
    expect((await session.settled()).output).toEqual(nested(128));
  });

  test('an inbox takes 1,000 unread messages, and then only a cancel', async () => {
    const session = await (await openRuntime({ db: await newDb(), agents: [gated] })).start(gated, 'wait');
    await session.settled();
    await Promise.all(Array.from({ length: 1000 }, (_, n) => session.send(n)));
    await expect(session.send('more')).rejects.toMatchObject(overLimit(1000));
    await session.cancel();
    expect((await session.settled()).status).toBe('cancelled');
    expect(await eventsOf(session, 'message.dropped')).toHaveLength(1000);
  });

  test('children nest 16 deep, and a turn stops after 100 steps', async () => {
    const dive = workflow<number>({
      name: 'dive',
      run: (ctx, depth) => ctx.run('down', 'dive', depth + 1).catch(({ code }) => `${code} at ${depth}`),
    });
    const model = scriptedModel(({ step }) => ({ tool: 'next', args: { step } }));
    const endless = agent({ name: 'endless', model, tools: [tool({ name: 'next', execute: ({ step }) => step })] });
    const runtime = await openRuntime({ db: await newDb(), agents: [dive, endless] });
    expect((await (await runtime.start(dive, 0)).settled()).output).toBe('limit_exceeded at 16');
    expect(await (await runtime.start(endless, 'Go')).settled()).toMatchObject({
      status: 'stopped',
      usage: { steps: 100 },
    });
  });

  test('a result past the limit is stored cut at a whole character, and marked', async () => {
    const big = caller(tool({ name: 'big', execute: () => '😀'.repeat(100) }));
    const session = await (await openRuntime({ db: await newDb(), agents: [big], limits: { resultBytes: 10 } })).start(
      big,
      'Go',
    );
    await session.settled();
    expect(await eventsOf(session, 'tool.completed')).toMatchObject([{ data: { result: '😀😀', cutFromBytes: 400 } }]);
  });
});

onEachStore('tenants', (newDb) => {
  test("share ids, but never see each other's sessions, requests or keys", async () => {
    const who = caller(
      tool({ name: 'who', approval: true, execute: (_args, call) => [call.tenant, call.idempotencyKey].join() }),
    );
    const runtime = await openRuntime({ db: await newDb(), agents: [who] });
    const [a, b] = await Promise.all(['a', 'b'].map((name) => runtime.tenant(name).start(who, 'Go', { id: 's' })));
    await Promise.all([a.settled(), b.settled()]);
    const stranger = runtime.session('s');
    for (const use of [
      () => stranger.state(),
      () => stranger.send('x'),
      () => stranger.cancel(),
      () => stranger.fork(),
      () => eventsOf(stranger),
      () => stranger.answer('r1', { decision: 'approve' }),
    ])
      await expect(use()).rejects.toMatchObject({ code: 'not_found' });
    expect([(await runtime.sessions()).items, (await runtime.requests()).items]).toEqual([[], []]);
    await a.answer('r1', { decision: 'approve' });
    const [tenant, key] = String((await a.settled()).output).split(',');
    expect([tenant, (await b.state()).requests.length]).toEqual(['a', 1]);
    await b.answer('r1', { decision: 'approve' });
    expect((await b.settled()).output).toMatch(new RegExp(`^b,(?!${key})`));
  });
});

const SECRET = 'dummy-secret-0123456789';

test('a secret in an input, a result, an error or an answer never reaches the file', async () => {
  const db = sqliteDb();
  const leaky = workflow({
    name: 'leaky',
    uses: [echo],
    async run(ctx) {
      await ctx.step('result', () => ({ [SECRET]: `Bearer ${SECRET}` }));
      await ctx.run('child', echo, SECRET);
      await ctx.approve('ask', { SECRET });
      await ctx.send('later', ctx.sessionId, SECRET, { after: { days: 1 } });
      throw new Error(`Bad key ${SECRET}`);
    },
  });
  const runtime = await openRuntime({ db, agents: [leaky], secrets: [SECRET] });
  const session = await runtime.start(leaky, SECRET);
  await session.settled();
  await session.answer('r1', { decision: 'deny', reason: SECRET });
  expect((await session.settled()).error?.message).toBe('Bad key [redacted]');
  for (const file of [db, `${db}-wal`]) expect(readFileSync(file).includes(SECRET), file).toBe(false);
});

test('a secret that a model streams in pieces cannot be put together from the log', async () => {
  const firstLogged = latch();
  const scripted = scriptedModel([`${'Some words. '.repeat(9)}${SECRET}`]);
  // Holds back the secret's end until what came before it has been logged.
  const split = new TransformStream({
    async transform(part, controller) {
      if (part.type !== 'text-delta') return controller.enqueue(part);
      controller.enqueue({ ...part, delta: part.delta.slice(0, -5) });
      await firstLogged.opened;
      controller.enqueue({ ...part, delta: part.delta.slice(-5) });
      await setTimeout(100);
    },
  });
  const model: typeof scripted = {
    ...scripted,
    doStream: async (options) => ({ stream: (await scripted.doStream(options)).stream.pipeThrough(split) }),
  };
  const runtime = await openRuntime({ agents: [agent({ name: 'a', model })], secrets: [SECRET] });
  const session = await runtime.start('a', 'Go');
  await eventOf(session, 'model.delta');
  firstLogged.open();
  expect((await session.settled()).output).toContain('[redacted]');
  expect((await fieldOf(session, 'model.delta', 'text')).join('')).not.toContain(SECRET);
});

test('a misspelt option of a handle is refused by name, and nothing is stored', async () => {
  const runtime = await openRuntime({ agents: [echo] });
  const session = await runtime.start(echo, 1, { id: 's' });
  const { seq } = await session.settled();
  const mistakes: [Promise<unknown>, string][] = [
    [runtime.start(echo, 1, { sessionId: 'q' }), 'start(): unknown option "sessionId"'],
    [session.send(2, { mod: 'steer' }), '"mode"'],
    [session.fork(3), 'fork(): expected an object'],
    [session.settled({ timeout: 1 }), 'Options: signal'],
    [runtime.memory('m').recall('q', { limt: 1 }), '"limit"'],
    [runtime.prune({ olderThan: { days: 0 }, dryrun: true }), '"dryRun"'],
    [runtime.export('s').next(), 'a list of session ids'],
  ];
  await Promise.all(
    mistakes.map(([call, words]) =>
      expect(call).rejects.toMatchObject({ code: 'invalid_input', message: expect.stringContaining(words) }),
    ),
  );
  expect((await runtime.sessions()).items).toMatchObject([{ id: 's', seq }]);
});

test("a tool's options are checked where it is defined", () => {
  expect(delegate(echo, { untrusted: true, outward: true })).toMatchObject({ untrusted: true, outward: true });
  expect(() => askPerson({ expiry: { days: 1 } })).toThrow('unknown option "days"');
  expect(() => tool({ name: 't', input: { type: 'string' }, execute() {} })).toThrow('always an object');
});
