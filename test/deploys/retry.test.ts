import { agent, tool, workflow } from 'perdure';
import { crashAtEveryCommit, scriptedModel } from 'perdure/testing';
import { expect, test } from 'vitest';
import { crashAndRestart, fieldOf, hang } from '../kernel/fixtures.js';
import { olderStore } from '../store/fixtures.js';
import { eventOf, eventsOf, latch } from '../support/runtime.js';
import { onEachStore, sqliteDb } from '../support/stores.js';
import { answered, flow, overloaded, signalled, site } from './rig.js';

/** The function of a step that throws so many times, and then does `name`. */
function flaky(shop, name, failures, keys = []) {
  return ({ idempotencyKey }) => {
    if (keys.push(idempotencyKey) <= failures) throw new Error(`${name} is down.`);
    return shop.does(name)();
  };
}

async function retried(session) {
  await session.retry({ by: 'ops' });
  return session.settled();
}

onEachStore('a failed turn that is retried', (newDb) => {
  test('goes on in an agent with one copy of its message, no finished call again, and its cost kept', async () => {
    const shop = site(await newDb());
    let failures = 2;
    const model = scriptedModel(({ step, messages }) => {
      if (step === 0) return { calls: [{ tool: 'pay' }], usage: { inputTokens: 10, outputTokens: 1 } };
      if (failures-- > 0) throw overloaded();
      return { text: messages.map(({ role }) => role).join(), usage: { inputTokens: 20, outputTokens: 1 } };
    });
    const clerk = agent({
      name: 'clerk',
      model,
      retry: { attempts: 1 },
      tools: [tool({ name: 'pay', execute: shop.does('pay') })],
    });
    const { s } = await shop.begin([clerk]);
    expect((await s.state()).status).toBe('failed');
    expect((await retried(s)).status).toBe('failed');
    expect(await retried(s)).toMatchObject({
      status: 'completed',
      output: 'user,assistant,tool',
      usage: { steps: 2, inputTokens: 30 },
    });
    expect([shop.done, await fieldOf(s, 'turn.started', 'turn'), await fieldOf(s, 'turn.retried', 'by')]).toEqual([
      ['pay'],
      [1],
      ['ops', 'ops'],
    ]);
    await expect(s.retry()).rejects.toMatchObject({
      code: 'conflict',
      message: expect.stringContaining('it is completed'),
    });
    await s.send('Again');
    expect((await s.settled()).output).toBe('user,assistant,tool,assistant,user');
  });

  test('runs only the step that failed it, under the same idempotency key', async () => {
    const shop = site(await newDb());
    const keys = [];
    const [cardA, ship] = [flaky(shop, 'card-a', 1), flaky(shop, 'ship', 1, keys)];
    const { s } = await shop.begin(async (ctx) => {
      await ctx.step('card-a', cardA).catch(() => ctx.step('card-b', shop.does('card-b')));
      try {
        await ctx.step('ship', ship);
      } catch (error) {
        await ctx.step('apologise', shop.does('apologise'));
        throw new Error(`Shipping failed: ${error.message}`);
      }
    });
    await Promise.allSettled([s.retry(), s.retry()]);
    expect((await s.settled()).status).toBe('completed');
    expect([shop.done, keys.length, new Set(keys).size]).toEqual([['card-b', 'apologise', 'ship'], 2, 1]);
  });

  test('retries the child that failed it and the one that was cancelled with it, and counts their cost once', async () => {
    const shop = site(await newDb());
    const parked = latch();
    let down = true;
    const usage = { inputTokens: 10, outputTokens: 0 };
    const model = scriptedModel([
      { calls: [{ tool: 'pay' }], usage },
      () => (down ? parked.opened.then(() => Promise.reject(overloaded())) : { text: 'paid', usage }),
    ]);
    const payer = agent({
      name: 'payer',
      model,
      retry: { attempts: 1 },
      tools: [tool({ name: 'pay', execute: shop.does('pay') })],
    });
    const asker = workflow({
      name: 'asker',
      run: (ctx) =>
        ctx
          .step('note', shop.does('note'))
          .then(() => ctx.approve('ok', {}))
          .then(({ decision }) => decision),
    });
    const runtime = await shop.deploy([
      flow((ctx) => Promise.all([ctx.run('a', payer, 'go'), ctx.run('b', asker)]), { uses: [payer, asker] }),
    ]);
    const s = await runtime.start('flow');
    await eventOf(s, 'request.opened');
    parked.open();
    await eventOf(s, 'turn.ended');
    expect((await s.settled()).error?.code).toBe('child_failed');
    const failed = (await runtime.tree(s.id)).children.find(({ agent }) => agent === 'payer');
    await expect(runtime.session(failed.id).retry()).rejects.toThrow(`retry that instead`);

    down = false;
    await s.retry();
    await eventOf(s, 'turn.retried');
    expect(await answered(s, 'approve')).toMatchObject({
      output: ['paid', 'approve'],
      usage: { steps: 2, inputTokens: 20 },
    });
    expect(shop.done.sort()).toEqual(['note', 'pay']);
  });
});

test('a retry leaves alone a failure that the code had handled, and takes up mended code', async () => {
  const shop = site(sqliteDb());
  const cardA = flaky(shop, 'card-a', 1);
  const code = (end) => (ctx) =>
    ctx
      .step('card-a', cardA)
      .catch(() => ctx.step('card-b', shop.does('card-b')))
      .then(end);
  await shop.begin(code(() => Promise.reject(new Error('A bug.'))));
  expect([(await retried((await shop.deploy(code(() => 'mended'))).s)).output, shop.done]).toEqual([
    'mended',
    ['card-b'],
  ]);
});

test('a retry finds the step that failed the turn through the cause of an error', async () => {
  const shop = site(sqliteDb());
  const card = flaky(shop, 'card', 1);
  const { s } = await shop.begin((ctx) =>
    ctx.step('card', card).catch(async (cause) => {
      await ctx.step('alert', shop.does('alert'));
      throw new Error('The refund failed.', { cause });
    }),
  );
  expect([(await retried(s)).status, shop.done]).toEqual(['completed', ['alert', 'card']]);
});

test.for(['failed', 'was cancelled'])('a retry is refused if a child %s and undid its steps', async (fate) => {
  const shop = site(sqliteDb());
  const booked = latch();
  const trip = workflow({
    name: 'trip',
    async run(ctx) {
      await ctx.step('book', shop.does('book'), { compensate: shop.does('unbook') });
      if (fate === 'failed') throw new Error('No rooms.');
      booked.open();
      await ctx.receive('never');
    },
  });
  const agency = workflow({ name: 'agency', uses: [trip], run: (ctx) => ctx.run('trip', trip) });
  const pay = () => booked.opened.then(() => Promise.reject(new Error('No card.')));
  const parent = (ctx) => Promise.all([ctx.run('agency', agency), fate !== 'failed' && ctx.step('pay', pay)]);
  const { s } = await shop.begin([flow(parent, { uses: [agency] })]);
  await expect(s.retry()).rejects.toThrow(/its child "trip-\w+" undoes its steps/);
});

test('one retry clears the failures of steps that ran at once, asks again what was open, and goes on with a sleep', async () => {
  const shop = site(sqliteDb());
  const [a, b] = [flaky(shop, 'a', 1), flaky(shop, 'b', 1)];
  const { s } = await shop.begin((ctx) =>
    Promise.all([ctx.approve('ok', {}), ctx.sleep('nap', { ms: 50 }), ctx.step('a', a), ctx.step('b', b)]),
  );
  expect((await retried(s)).requests).toMatchObject([{ id: 'r2', tool: 'ok' }]);
  expect([(await answered(s, 'approve')).status, shop.done]).toEqual(['completed', ['a', 'b']]);
});

test('an unsafe call that the failure cut off is in doubt after a retry, and an approved one still runs', async () => {
  const shop = site(sqliteDb());
  const started = latch();
  const tools = [
    tool({ name: 'wire', execute: () => hang(started.open) }),
    tool({ name: 'pay', approval: true, execute: shop.does('pay') }),
  ];
  let down = false;
  const kit = { kind: 'toolkit', tools: () => (down ? Promise.reject(new Error('It is down.')) : tools) };
  const clerk = agent({
    name: 'clerk',
    tools: [kit],
    model: scriptedModel([{ calls: [{ tool: 'wire' }, { tool: 'pay' }] }, 'Done.']),
  });
  const first = await shop.deploy([clerk], { outageSeconds: 0.05 });
  await first.start('clerk', 'Go', { id: 's' });
  await Promise.all([started.opened, eventOf(first.s, 'request.opened')]);
  down = true;
  first.core.worker.kill();
  await first.s.answer('r1', { decision: 'approve' });
  const s = (await crashAndRestart(first)).session('s');
  expect(await s.settled()).toMatchObject({ status: 'failed', error: { message: 'It is down.' } });
  down = false;
  expect((await retried(s)).requests).toMatchObject([{ kind: 'in_doubt', tool: 'wire' }]);
  expect([(await answered(s, 'done')).output, shop.done]).toEqual(['Done.', ['pay']]);
});

test('a step that ran is not run again because its result did not fit', async () => {
  const shop = site(sqliteDb());
  const code = (type) => (ctx) => ctx.step('pay', shop.does('pay'), { output: { type } });
  expect((await (await shop.begin(code('number'))).s.state()).error?.code).toBe('check_failed');
  expect([(await retried((await shop.deploy(code('string'))).s)).output, shop.done]).toEqual(['pay', ['pay']]);
});

test('a store that an earlier release can open refuses a retry, and names the command', async () => {
  const db = sqliteDb();
  await olderStore(db);
  const { s } = await site(db).begin(() => Promise.reject(new Error('No.')));
  await expect(s.retry()).rejects.toThrow('perdure upgrade');
});

test("a step's retry runs it again after a throw under one key, holding no worker, until its attempts are used up", async () => {
  const shop = site(sqliteDb());
  const keys = [];
  const [pay, mail] = [flaky(shop, 'pay', 2, keys), flaky(shop, 'mail', 9)];
  const retry = { attempts: 3, firstSeconds: 0.01 };
  const { s } = await shop.begin((ctx) =>
    ctx.step('pay', pay, { retry }).then(() => ctx.step('mail', mail, { retry })),
  );
  expect((await s.state()).error?.message).toBe('mail is down.');
  expect([shop.done, keys.length, new Set(keys).size]).toEqual([['pay'], 3, 1]);
  expect(await fieldOf(s, 'step.started', 'attempt')).toEqual([1, 2, 3, 1, 2, 3]);
  expect((await eventsOf(s, 'turn.resumed')).length).toBeGreaterThan(0);
  expect(
    (await signalled((await site(sqliteDb()).begin((ctx) => ctx.step('x', pay, { retry: { attempts: 0 } }))).s)).error
      ?.code,
  ).toBe('invalid_config');
});

test('a retry survives a crash at any commit', async () => {
  await crashAtEveryCommit(() => {
    const done = [];
    let mended = false;
    const step = (ctx, name, works) =>
      ctx.step(name, () => (works() ? done.push(name) : Promise.reject(new Error('The carrier is down.'))), {
        reconcile: () => ({ done: done.includes(name) }),
      });
    const retry = (session) => {
      mended = true;
      return session.retry();
    };
    return {
      agent: flow((ctx) => step(ctx, 'pay', () => true).then(() => step(ctx, 'ship', () => mended))),
      followUps: [retry],
      check: ({ state }) => expect([state.status, done]).toEqual(['completed', ['pay', 'ship']]),
    };
  });
});
