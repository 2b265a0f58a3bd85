import { agent, delegate, tool, workflow } from 'perdure';
import { harness } from 'perdure/harness';
import { scriptedModel } from 'perdure/testing';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { holdsOf } from '../../src/features/holds/holds.js';
import { hang } from '../kernel/fixtures.js';
import { eventsOf, latch, openRuntime } from '../support/runtime.js';
import { onEachStore, sqliteDb } from '../support/stores.js';
import { answered, heldFor, signalled, site } from './rig.js';

const waiter = (name, options = {}) =>
  workflow({ name, ...options, run: (ctx) => ctx.receive('go').then(() => 'waited') });
const calling = (name, tools, call, options = {}) =>
  agent({ name, tools, model: scriptedModel([call, ({ results }) => results[0]]), ...options });

onEachStore('an agent that is missing or off', (newDb) => {
  test('holds the sessions of a renamed workflow, until it has an alias', async () => {
    const shop = site(await newDb());
    await shop.begin([waiter('refund')]);
    expect((await shop.check([waiter('refunds')])).problems).toMatchObject([{ session: 's', reason: 'unknown_agent' }]);
    const renamed = await shop.deploy([waiter('refunds')]);
    await renamed.s.signal('go');
    expect((await renamed.sessions()).items[0].held).toMatchObject({
      reason: 'unknown_agent',
      message: expect.stringContaining('aliases'),
    });
    expect(await holdsOf(renamed.core).counts()).toEqual({
      code_changed: 0,
      unknown_agent: 1,
      unavailable: 0,
      switched_off: 0,
    });

    const aliased = await shop.deploy([waiter('refunds', { aliases: ['refund'] })], { worker: false });
    expect((await aliased.s.state()).held).toBeUndefined();
    await aliased.switches.off('agent', 'refunds');
    const runtime = await shop.deploy([waiter('refunds', { aliases: ['refund'] })]);
    await heldFor(runtime.s, 'switched_off');
    await runtime.switches.on('agent', 'refunds');
    expect(await runtime.s.settled()).toMatchObject({ status: 'completed', agent: 'refund' });
    expect((await (await runtime.start('refund')).state()).agent).toBe('refunds');
  });

  test('leaves a session that was handed to a new agent for a worker that has it', async () => {
    const shop = site(await newDb());
    const pay = tool({ name: 'pay', approval: true, execute: shop.does('pay') });
    const expert = agent({
      name: 'expert',
      tools: [pay],
      model: scriptedModel(({ step }) => (step === 1 ? { tool: 'pay' } : 'Paid.')),
    });
    const desk = (handoffs) => [
      agent({ name: 'desk', handoffs, model: scriptedModel([{ tool: 'transfer_to_expert' }]) }),
    ];
    await shop.begin(desk([expert]));
    expect((await shop.check(desk([]))).problems).toMatchObject([{ reason: 'unknown_agent' }]);
    const old = await shop.deploy(desk([]));
    await old.s.answer('r1', { decision: 'approve' });
    expect((await heldFor(old.s, 'unknown_agent')).held.message).toContain('"expert"');

    await openRuntime({ ...old.core.options, agents: desk([expert]) });
    expect(await old.s.settled()).toMatchObject({ status: 'completed', output: 'Paid.' });
    expect([shop.done, (await eventsOf(old.s, 'session.held')).length]).toEqual([['pay'], 1]);
  });

  test('stops an agent that is handed a conversation while it is off, and a cancel still works', async () => {
    const shop = site(await newDb());
    const pay = tool({ name: 'pay', execute: shop.does('pay') });
    const expert = agent({
      name: 'expert',
      tools: [pay],
      model: scriptedModel(({ step }) => (step === 1 ? { tool: 'pay' } : 'Paid.')),
    });
    const runtime = await shop.deploy([
      agent({ name: 'desk', handoffs: [expert], model: scriptedModel([{ tool: 'transfer_to_expert' }]) }),
    ]);
    await runtime.switches.off('agent', 'expert', { reason: 'It overpays.' });
    const [kept, cancelled] = await Promise.all([runtime.start('desk', 'a'), runtime.start('desk', 'b')]);
    for (const session of [kept, cancelled])
      expect((await heldFor(session, 'switched_off')).held.message).toContain('It overpays.');
    await cancelled.cancel();
    expect([(await cancelled.settled()).status, shop.done]).toEqual(['cancelled', []]);
    await runtime.switches.on('agent', 'expert');
    expect([(await kept.settled()).output, shop.done]).toEqual(['Paid.', ['pay']]);
  });
});

test("a switch on an agent's earlier name still binds it", async () => {
  const shop = site(sqliteDb());
  const renamed = [waiter('refunds', { aliases: ['refund'] })];
  const first = await shop.begin(renamed);
  await first.switches.off('agent', 'refund');
  await expect(first.start('refunds')).rejects.toThrow('"refund" has been turned off');
  await first.s.signal('go');
  await heldFor(first.s, 'switched_off');
  await first.switches.on('agent', 'refund');
  expect((await first.s.settled()).status).toBe('completed');
});

test("a parent shows its parked child's hold, and gets its result after a rename or a new input field", async () => {
  const shop = site(sqliteDb());
  const parent = (child) => [calling('boss', [child], { tool: 'clerk', args: { order: 1 } })];
  const first = await shop.begin(parent(waiter('clerk', { input: z.object({ order: z.number() }) })));
  const [{ id }] = (await first.tree('s')).children;
  const renamed = await shop.deploy(parent(waiter('assistant')));
  expect((await renamed.s.state()).held?.message).toMatch(new RegExp(`child "${id}" is held.*"clerk"`));

  const input = z.object({ order: z.number(), region: z.string().default('eu') });
  const runtime = await shop.deploy([
    calling('boss', [], 'unused'),
    waiter('assistant', { aliases: ['clerk'], input }),
  ]);
  await runtime.session(id).signal('go');
  expect(await runtime.s.settled()).toMatchObject({ status: 'completed', output: 'waited' });
});

test('an approved call to a child that has been renamed runs under its alias', async () => {
  const shop = site(sqliteDb());
  const parent = (name, aliases?) => [
    calling('boss', [delegate(workflow({ name, aliases, run: () => name }), { approval: true })], {
      tool: 'clerk',
      args: { input: 'x' },
    }),
  ];
  await shop.begin(parent('clerk'));
  expect((await shop.check(parent('assistant'))).problems).toMatchObject([{ reason: 'unknown_tool' }]);
  expect((await shop.check(parent('assistant', ['clerk']))).ok).toBe(true);
  expect((await answered((await shop.deploy(parent('assistant', ['clerk']))).s, 'approve')).output).toBe('assistant');
});

test('an alias that stands for two definitions, or is no list, is refused', async () => {
  await expect(openRuntime({ agents: [waiter('a', { aliases: ['b'] }), waiter('b')] })).rejects.toThrow(
    '"b" is an alias of "a"',
  );
  expect(() => waiter('a', { aliases: 'b' })).toThrow('"aliases" must be a list');
});

test('a message that steered before an interrupt is read before it', async () => {
  const thinking = latch();
  const model = scriptedModel(({ input, messages }) =>
    input === 'Hello' ? hang(thinking.open) : messages.map(({ content }) => content[0].text).join(' | '),
  );
  const session = await (await openRuntime({ agents: [agent({ name: 'a', model })] })).start('a', 'Hello');
  await thinking.opened;
  await session.send('refund 50', { mode: 'steer' });
  await session.send('do not refund', { mode: 'interrupt' });
  expect([(await session.settled()).output, model.calls]).toEqual(['Hello | refund 50 | do not refund', 2]);
});

test('a workflow does not run a withdrawn order after its withdrawal', async () => {
  const shop = site(sqliteDb());
  const { s } = await shop.begin((ctx, input) =>
    input === 'in' ? ctx.receive('go') : ctx.step('act', shop.does(input)),
  );
  await s.send('refund 50', { mode: 'steer' });
  await s.send('do not refund', { mode: 'interrupt' });
  await s.settled();
  expect(shop.done).toEqual(['do not refund']);
});

test('signals to an agent are accepted, dropped and logged, and do not fill its inbox', async () => {
  const runtime = await openRuntime({
    limits: { unread: 2 },
    agents: [agent({ name: 'a', model: scriptedModel(({ input }) => input) })],
  });
  const session = await runtime.start('a', 'one');
  for (const value of [1, 2, 3]) expect((await signalled(session, 'paid', value)).output).toBe('one');
  await session.send('two');
  expect((await session.settled()).output).toBe('two');
  const dropped = (await eventsOf(session, 'message.dropped')).map(({ data }) => data);
  expect(dropped).toMatchObject([1, 2, 3].map((input) => ({ input, reason: expect.stringContaining('"paid"') })));
});

test.for(['step', 'send', 'harness send'])(
  'a default fork asks before a %s, and a recorded one reuses it',
  async (verb) => {
    const shop = site(sqliteDb());
    const target = workflow({ name: 'target', run: (_ctx, input) => input === 'ping' && shop.does('act')() });
    const actor = {
      step: harness({
        name: 'actor',
        run: async (turn) => (await turn.step('act', shop.does('act'))).error?.code ?? 'acted',
      }),
      send: workflow({
        name: 'actor',
        run: (ctx) =>
          ctx.send('act', 't', 'ping').then(
            () => 'acted',
            ({ code }) => code,
          ),
      }),
      'harness send': harness({
        name: 'actor',
        run: (turn) =>
          turn.send('act', 't', 'ping').then(
            () => 'acted',
            ({ code }) => code,
          ),
      }),
    }[verb];
    const runtime = await shop.deploy([actor, target]);
    const other = await runtime.start('target', 'idle', { id: 't' });
    const session = await runtime.start('actor', 'in');
    await session.settled();
    const [denied, approved] = [await session.fork({ at: 1 }), await session.fork({ at: 1 })];
    expect((await denied.settled()).requests).toMatchObject([{ kind: 'approval', tool: 'act' }]);
    expect((await answered(denied, 'deny')).output).toBe('denied');
    expect((await (await session.fork({ at: 1, effects: 'recorded' })).settled()).output).toBe('acted');
    await other.settled();
    expect(shop.done).toEqual(['act']);
    expect((await answered(approved, 'approve')).output).toBe('acted');
    await other.settled();
    expect(shop.done).toEqual(['act', 'act']);
  },
);
