import { setTimeout as pause } from 'node:timers/promises';
import { harness } from 'perdure/harness';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { eventsOf } from '../support/runtime.js';
import { onEachStore, sqliteDb } from '../support/stores.js';
import { answered, flow, signalled, site } from './rig.js';

const READ = { effect: 'read' } as const;

/** Code that does these steps, waits for "go", and ships. */
const steps =
  ({ does }, ...keys: string[]) =>
  async (ctx) => {
    for (const key of keys) await ctx.step(key, does(key));
    await ctx.receive('go');
    return ctx.step('ship', does('ship'));
  };

onEachStore('a step that was renamed', (newDb) => {
  test('holds its session, says why, and a roll-back finishes it', async () => {
    const shop = site(await newDb());
    await shop.begin(steps(shop, 'charge'));
    const { s } = await shop.deploy(steps(shop, 'bill'));
    const state = await signalled(s);
    expect(state).toMatchObject({
      status: 'waiting',
      held: {
        reason: 'code_changed',
        message: expect.stringMatching(/step "bill".*step "charge"/),
        since: expect.any(Number),
      },
      requests: [{ kind: 'code_changed' }],
    });

    // Another start of the same code asks no second time.
    const again = await (await shop.deploy(steps(shop, 'bill'))).s.settled();
    expect([again.held, again.requests]).toEqual([state.held, state.requests]);

    const back = await shop.deploy(steps(shop, 'charge'));
    const end = await back.s.settled();
    expect(end).toMatchObject({ status: 'completed', requests: [] });
    expect(end).not.toHaveProperty('held');
    expect(shop.done).toEqual(['charge', 'ship']);
    const types = (await eventsOf(back.s)).map(({ type }) => type).filter((type) => /^(session|request)\./.test(type));
    expect(types).toEqual(['request.opened', 'session.held', 'request.closed', 'session.freed']);
  });

  test('goes on under "was", with its idempotency key', async () => {
    const shop = site(await newDb());
    await shop.begin(steps(shop, 'charge'));
    const { s } = await shop.deploy(async (ctx) => {
      const paid = await ctx.step('bill', shop.does('bill'), { was: ['pay', 'charge'] });
      await ctx.receive('proceed', { was: 'go' });
      return paid;
    });
    expect(await signalled(s)).toMatchObject({ status: 'completed', output: 'charge' });
    expect(shop.done).toEqual(['charge']);
  });
});

test.for([
  [
    'a step added before an effect',
    ['screen', 'reserve', 'charge'],
    /starts the step "screen".*"reserve" and the step "charge"/,
  ],
  ['a step that was removed', ['charge'], /reaches the receive "go" without having reached the step "reserve"/],
])('%s holds the session, as check foretells', async ([, keys, message]) => {
  const shop = site(sqliteDb());
  await shop.begin(steps(shop, 'reserve', 'charge'));
  const { problems } = await shop.check(steps(shop, ...keys));
  const { held } = await signalled((await shop.deploy(steps(shop, ...keys))).s);
  expect(held?.message).toMatch(message);
  expect(problems).toEqual([{ session: 's', reason: 'code_changed', message: `"flow": ${held?.message}` }]);
  expect(shop.done).toEqual(['reserve', 'charge']);
});

test.for([
  ['swapping finished steps', (shop) => steps(shop, 'charge', 'reserve'), []],
  ['a step added where the turn has not been', (shop) => steps(shop, 'reserve', 'charge', 'mail'), ['mail']],
  [
    'an added read',
    (shop) => async (ctx) =>
      ctx.step('peek', shop.does('peek'), READ).then(() => steps(shop, 'reserve', 'charge')(ctx)),
    ['peek'],
  ],
])('%s holds nothing', async ([, code, added]) => {
  const shop = site(sqliteDb());
  await shop.begin(steps(shop, 'reserve', 'charge'));
  expect((await signalled((await shop.deploy(code(shop))).s)).status).toBe('completed');
  expect(shop.done).toEqual(['reserve', 'charge', ...added, 'ship']);
});

test.for([
  [
    'a step that becomes an approval',
    (ctx) => ctx.step('k', () => 1),
    (ctx) => ctx.approve('k', {}),
    /step "k".*approval "k"/,
  ],
  [
    'a sleep that becomes a step',
    (ctx) => ctx.sleep('k', { ms: 1 }),
    (ctx) => ctx.step('k', () => 1),
    /sleep "k".*step "k"/,
  ],
  [
    'a sleep that becomes a receive',
    (ctx) => ctx.sleep('k', { ms: 1 }),
    (ctx) => ctx.receive('k'),
    /sleep "k".*receive "k"/,
  ],
  [
    'code that now ends early',
    (ctx) => ctx.step('k', () => 1),
    () => Promise.reject(new Error('Oops.')),
    /fails \("Oops\."\)/,
  ],
])('%s is held, and takes no slot', async ([, before, after, message]) => {
  const shop = site(sqliteDb());
  await shop.begin((ctx) => before(ctx).then(() => ctx.receive('go')));
  const runtime = await shop.deploy((ctx) => after(ctx).then(() => ctx.receive('go')));
  expect((await signalled(runtime.s)).held?.message).toMatch(message);
  await expect.poll(() => runtime.core.worker?.active).toBe(0);
});

test('a workflow is given the arguments that the person was shown', async () => {
  const shop = site(sqliteDb());
  await shop.begin((ctx) => ctx.approve('refund', { cents: 100 }));
  const { s } = await shop.deploy((ctx) => ctx.approve('refund', { cents: 100_000 }));
  expect((await answered(s, 'approve')).output).toMatchObject({ decision: 'approve', args: { cents: 100 } });
});

test('a deploy cannot pass over an approval that is open, or lose a signal that was taken', async () => {
  const asking = site(sqliteDb());
  await asking.begin((ctx) => ctx.approve('ok', {}).then(() => ctx.step('pay', asking.does('pay'))));
  const { s } = await asking.deploy((ctx) => ctx.step('pay', asking.does('pay')));
  expect((await answered(s, 'deny')).held?.message).toContain('approval "ok"');
  expect(asking.done).toEqual([]);

  const taking = site(sqliteDb());
  await signalled((await taking.begin((ctx) => ctx.receive('paid').then(() => ctx.receive('go')))).s, 'paid', 1);
  const renamed = await taking.deploy((ctx) => ctx.receive('payment').then(() => ctx.receive('go')));
  expect((await signalled(renamed.s)).held?.message).toContain('receive "paid"');
});

test('a person decides about changed code: retry asks again, approve goes on, and deny fails the turn', async () => {
  const shop = site(sqliteDb());
  const runtime = await shop.begin(steps(shop, 'charge'));
  await (await runtime.start('flow', 'in', { id: 'other' })).settled();
  const next = await shop.deploy(steps(shop, 'bill'));
  const [first] = (await signalled(next.s)).requests;
  await expect(next.s.answer(first.id, { decision: 'approve', args: {} })).rejects.toThrow('takes no "args"');
  const [second] = (await answered(next.s, 'retry')).requests;
  expect([second.kind, second.id === first.id]).toEqual(['code_changed', false]);
  expect((await answered(next.s, 'approve')).status).toBe('completed');

  await signalled(next.session('other'));
  const refused = await answered(next.session('other'), 'deny');
  expect(refused).toMatchObject({
    status: 'failed',
    error: { code: 'code_changed', message: expect.stringContaining('ops') },
  });
  expect(shop.done).toEqual(['charge', 'charge', 'bill', 'ship']);

  const other = (await shop.deploy(steps(shop, 'charge'))).session('other');
  await other.retry();
  expect((await other.settled()).status).toBe('completed');
});

test('a held session that runs straight to its end under the old code is logged as freed', async () => {
  const shop = site(sqliteDb());
  const code = (key) => (ctx) => ctx.step(key, () => 1).then(() => ctx.receive('go'));
  await shop.begin(code('charge'));
  await signalled((await shop.deploy(code('bill'))).s);
  const { s } = await shop.deploy(code('charge'));
  await s.settled();
  expect((await eventsOf(s)).slice(-2).map(({ type }) => type)).toEqual(['session.freed', 'turn.ended']);
});

test('approving one change does not let a later one repeat an effect', async () => {
  const shop = site(sqliteDb());
  await shop.begin(steps(shop, 'charge'));
  const { s } = await shop.deploy(steps(shop, 'screen', 'charge'));
  await signalled(s, 'other');
  expect(await answered(s, 'approve')).toMatchObject({ status: 'waiting', requests: [] });
  const { held } = await signalled((await shop.deploy(steps(shop, 'screen', 'bill'))).s);
  expect([held?.reason, shop.done]).toEqual(['code_changed', ['charge', 'screen']]);
});

test('approved code may use a key for another kind, and the request that it leaves out is closed', async () => {
  const shop = site(sqliteDb());
  await shop.begin((ctx) => ctx.approve('k', {}));
  const { s } = await shop.deploy((ctx) => ctx.step('k', shop.does('k')).then(() => ctx.receive('go')));
  await signalled(s, 'other');
  expect(await answered(s, 'approve', 'code_changed')).toMatchObject({ status: 'waiting', requests: [] });
  expect([(await signalled(s)).status, shop.done]).toEqual(['completed', ['k']]);
});

test('patched is false in turns that were past it, true in others, and stays so', async () => {
  const shop = site(sqliteDb());
  const code = (patch: boolean) => async (ctx) => {
    await ctx.receive('begin');
    if (patch && (await ctx.patched('fraud'))) await ctx.step('fraud', shop.does(`fraud ${ctx.sessionId}`));
    await steps(shop, 'charge')(ctx);
    return patch && ctx.patched('fraud');
  };
  const old = await shop.begin(code(false));
  await signalled(old.s, 'begin');
  await (await old.start('flow', 'in', { id: 'early' })).settled();
  expect((await shop.check(code(true))).ok).toBe(true);
  const runtime = await shop.deploy(code(true));
  await signalled(runtime.session('early'), 'begin');
  expect([(await signalled(runtime.s)).output, (await signalled(runtime.session('early'))).output]).toEqual([
    false,
    true,
  ]);
  expect(shop.done).toEqual(['charge', 'fraud early', 'charge', 'ship', 'ship']);
});

test('a map that is renamed with "was" finds the steps of its items', async () => {
  const shop = site(sqliteDb());
  const code = (key, was?) => (ctx) =>
    ctx.map(key, ['a', 'b'], (each, item) => each.step('pay', shop.does(item)), { was }).then(() => ctx.receive('go'));
  await shop.begin(code('items'));
  expect((await shop.check(code('lines'))).problems[0].message).toContain('items/0/pay');
  expect((await signalled((await shop.deploy(code('lines', 'items'))).s)).status).toBe('completed');
  expect(shop.done).toEqual(['a', 'b']);
});

test('a recorded result that no longer fits "output" holds the session, and a new one throws in every replay', async () => {
  const shop = site(sqliteDb());
  const code = (output) => async (ctx) => {
    const receipt = await ctx.step('charge', () => ({ id: 7 }), { output }).catch((error) => error.code);
    await ctx.receive('go');
    return receipt;
  };
  const [fits, stricter] = [z.object({ id: z.number(), tax: z.number().default(0) }), z.object({ id: z.string() })];
  await shop.begin(code(fits));
  const runtime = await shop.deploy(code(stricter));
  expect((await signalled(runtime.s)).held?.message).toMatch(/"charge" does not fit.*id: /);
  const fresh = await runtime.start('flow', 'in');
  await fresh.settled();
  expect((await signalled(fresh)).output).toBe('check_failed');
  expect((await (await shop.deploy(code(fits))).s.settled()).output).toEqual({ id: 7, tax: 0 });
});

test('a required input field that is added holds a turn under way', async () => {
  const shop = site(sqliteDb());
  const code = (input) => [flow((ctx) => ctx.receive('go'), { input })];
  await shop.begin(code(z.object({ order: z.number() })), { order: 1 });
  const { s } = await shop.deploy(code(z.object({ order: z.number(), region: z.string() })));
  expect((await signalled(s)).held?.message).toMatch(/input does not fit.*region/);
  expect((await answered(s, 'approve')).status).toBe('completed');
});

test('unchanged code is not held for a race, a caught refusal, a fork that asks again, or a moment outside a step', async () => {
  const shop = site(sqliteDb());
  const code = async (ctx) => {
    await ctx.run('typo', 'nobody').catch(() => {});
    await ctx.approve('ok', { at: Math.random() });
    await Promise.race([ctx.step('quick', shop.does('quick')), ctx.step('slow', () => pause(30))]);
    await Promise.all([
      ctx.receive('go').then(() => ctx.step('last', shop.does('last'))),
      pause(20).then(() => ctx.step('late', () => 1)),
      ctx.step('busy', () => pause(100)),
    ]);
  };
  await answered((await shop.begin(code)).s, 'approve');
  expect(await shop.check(code)).toEqual({ ok: true, checked: 1, problems: [] });
  const { s } = await shop.deploy(code);
  const fork = await s.fork({ effects: 'live' });
  await answered(fork, 'approve');
  for (const session of [s, fork]) {
    expect((await signalled(session)).status).toBe('completed');
    expect(await eventsOf(session, 'session.held')).toEqual([]);
  }
});

test('a harness is checked for kinds, and for what it leaves out only with strictReplay', async () => {
  const made = (shop, key, options, verb = 'step') => [
    harness({
      name: 'flow',
      ...options,
      async run(turn) {
        await (verb === 'step' ? turn.step(key, shop.does(key)) : turn.sleep(key, { ms: 1 }));
        await turn.tool({
          name: 'outer',
          args: {},
          run: () => turn.tool({ name: 'inner', args: {}, run: shop.does('inner') }),
        });
        await turn.receive('go');
      },
    }),
  ];
  const outcome = async (options, key, verb?) => {
    const shop = site(sqliteDb());
    await shop.begin(made(shop, 'charge', options));
    const { status, held } = await signalled((await shop.deploy(made(shop, key, options, verb))).s);
    return held?.reason ?? status;
  };
  const strict = { strictReplay: true };
  expect(
    await Promise.all([
      outcome(strict, 'charge'),
      outcome(strict, 'bill'),
      outcome({}, 'bill'),
      outcome({}, 'charge', 'sleep'),
    ]),
  ).toEqual(['completed', 'code_changed', 'completed', 'code_changed']);
});
