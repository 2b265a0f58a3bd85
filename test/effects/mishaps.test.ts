import { PerdureError } from 'perdure';
import { describe, expect, test } from 'vitest';
import { answered, signalled, site } from '../deploys/rig.js';
import { eventOf, latch } from '../support/runtime.js';
import { sqliteDb } from '../support/stores.js';

const READ = { effect: 'read' } as const;
const lost = () => Promise.reject(new PerdureError('outcome_unknown', 'The connection dropped.'));
const down = () => Promise.reject(new Error('The bank is down.'));

/** Starts the session "s" under this code, with a cap of 10 units a day. */
async function capped(code) {
  const shop = site(sqliteDb());
  const runtime = await shop.deploy(code);
  await runtime.budgets.set('refunds', { units: 10, per: 'day' });
  const units = async () => {
    const { spentUnits, reservedUnits } = await runtime.budgets.get('refunds');
    return [spentUnits, reservedUnits];
  };
  return { shop, runtime, units, session: await runtime.start('flow', 'first', { id: 's' }) };
}

/** A turn that failed while its payment of 8 was in doubt. Any later payment goes through. */
async function failedInDoubt(firstAttempt, options = {}) {
  const asked = latch();
  const bank = { attempts: 0, failing: true };
  const pay = () => (++bank.attempts === 1 ? firstAttempt() : 'paid');
  const other = () => asked.opened.then(() => bank.failing && down());
  const opened = await capped((ctx) =>
    Promise.all([ctx.step('pay', pay, { spends: { refunds: 8 }, ...options }), ctx.step('other', other, READ)]),
  );
  await eventOf(opened.session, 'request.opened').then(() => asked.open());
  expect([(await opened.session.settled()).status, await opened.units()]).toEqual(['failed', [8, 0]]);
  bank.failing = false;
  return { ...opened, bank };
}

describe('a turn that is retried', () => {
  test("needs room under today's cap for a call that was counted yesterday", async () => {
    const { runtime, session, bank, units } = await failedInDoubt(lost);
    const { database } = runtime.core.store;
    await database.all('update perdure.budgets set resets_at = resets_at - 86400000');
    await database.all('update perdure.effects set charged_at = charged_at - 86400000');
    await (await runtime.start('flow', 'today')).settled();
    await session.retry();
    expect((await answered(session, 'retry')).requests).toMatchObject([{ kind: 'budget' }]);
    expect([bank.attempts, await units()]).toEqual([2, [8, 0]]);
  });

  test('takes units anew for a call whose forgotten attempts may have taken effect', async () => {
    const attempts = [lost, down];
    const { session, units } = await capped((ctx) =>
      ctx.step('pay', () => attempts.shift()?.() ?? 'paid', { effect: 'idempotent', spends: { refunds: 4 } }),
    );
    expect([(await session.settled()).status, await units()]).toEqual(['failed', [4, 0]]);
    await session.retry();
    expect([(await session.settled()).output, await units()]).toEqual(['paid', [8, 0]]);
  });

  test('does not count again a call whose outcome came while the turn was over', async () => {
    const finish = latch<string>();
    const { session, bank, units } = await failedInDoubt(() => finish.opened, { timeoutSeconds: 0.01 });
    finish.open('paid late');
    await eventOf(session, 'step.late');
    await session.retry();
    expect((await answered(session, 'done')).status).toBe('completed');
    expect([bank.attempts, await units()]).toEqual([1, [8, 0]]);
  });

  test('leaves open a request that it made after its failure, and now makes again', async () => {
    let failing = true;
    const { session } = await capped(async (ctx) => {
      const look = ctx.step('look', () => failing && down(), READ);
      const ok = look.catch(() => {}).then(() => ctx.approve('ok', {}));
      await look.catch((error) => ctx.sleep('cool', { ms: 1 }).then(() => Promise.reject(error)));
      return (await ok).decision;
    });
    expect((await session.settled()).status).toBe('failed');
    failing = false;
    await session.retry();
    expect((await answered(session, 'approve')).output).toBe('approve');
  });
});

describe('a step that is undone', () => {
  test('is not counted again, nor given back its key, by the late outcome of an earlier attempt', async () => {
    const finish = latch<string>();
    const attempts = [finish.opened, 'paid'];
    const options = { effect: 'idempotent', timeoutSeconds: 0.05, once: 'pay', spends: { refunds: 4 } } as const;
    const { runtime, session, units } = await capped(async (ctx) => {
      await ctx.step('pay', () => attempts.shift(), { ...options, compensate() {} });
      await ctx.receive('go').then(down);
    });
    await session.settled();
    expect((await signalled(session)).status).toBe('failed');
    finish.open('paid');
    await eventOf(session, 'step.late');
    expect([await units(), (await runtime.once.list()).items]).toEqual([[4, 0], []]);
  });

  test('keeps its key if the turn ends before anyone knows that the undoing worked', async () => {
    const { shop, session } = await capped((ctx) =>
      ctx.step('pay', () => 'paid', { once: 'pay', compensate: lost }).then(down),
    );
    expect((await session.settled()).requests).toMatchObject([{ kind: 'in_doubt' }]);
    const runtime = await shop.deploy(down);
    await runtime.s.signal('wake', null);
    expect((await answered(runtime.s, 'deny', 'code_changed')).status).toBe('failed');
    expect((await runtime.once.get('pay')).state).toBe('done');
  });
});

describe('a deploy', () => {
  test('that renames a step in doubt has the new step ask about the old one, once the code is approved', async () => {
    const { shop, session } = await capped((ctx) => ctx.step('charge', lost, { once: 'pay' }));
    await session.settled();
    const { s } = await shop.deploy((ctx) => ctx.step('bill', shop.does('bill'), { once: 'pay' }));
    await s.signal('wake', null);
    await answered(s, 'approve', 'code_changed');
    const asked = await eventOf(s, 'request.opened', (await eventOf(s, 'request.answered')).seq);
    expect([asked.data.kind, shop.done]).toEqual(['in_doubt', []]);
    expect((await answered(s, 'failed')).output).toBe('bill');
  });

  test('that drops a step holds the session before the next one, which has so far only waited at a cap', async () => {
    const spends = { refunds: 11 };
    const { shop, session } = await capped(async (ctx) => {
      await ctx.step('reserve', () => 'reserved');
      return ctx.step('pay', () => 'paid', { spends });
    });
    await session.settled();
    const runtime = await shop.deploy((ctx) => ctx.step('pay', shop.does('pay'), { spends }));
    await runtime.budgets.set('refunds', { units: 100 });
    expect([(await runtime.s.settled()).held?.reason, shop.done]).toEqual(['code_changed', []]);
  });
});
