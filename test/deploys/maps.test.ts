import { expect, test } from 'vitest';
import { eventsOf } from '../support/runtime.js';
import { sqliteDb } from '../support/stores.js';
import { answered, signalled, site } from './rig.js';

/** Pays each item, and waits for a signal after the first `before` of them. */
const paying =
  ({ does }, items, { before = items.length, key = 'all', was = undefined } = {}) =>
  (ctx) =>
    ctx.map(
      key,
      items,
      async (each, item, index) => {
        await each.step('pay', does(item.id ?? item));
        if (index === before - 1) await each.receive('go');
      },
      { concurrency: 1, was },
    );

test.for([
  ['an item was put in front', ['a', 'b'], ['x', 'a', 'b'], {}],
  ['the items were reordered', ['a', 'b'], ['b', 'a'], {}],
  ['the map was renamed too', ['a', 'b'], ['b', 'a'], { key: 'each', was: 'all' }],
  ['items of another shape have one more in front', ['a', 'b'], [{ id: 'x' }, { id: 'a' }, { id: 'b' }], {}],
])('a map is held if %s, as check foretells, and a roll-back finishes it', async ([, old, items, options]) => {
  const shop = site(sqliteDb());
  await shop.begin(paying(shop, old, { before: 1 }));
  const changed = paying(shop, items, { before: 1, ...options });
  expect((await shop.check(changed)).problems).toMatchObject([{ reason: 'code_changed' }]);
  const { held } = await signalled((await shop.deploy(changed)).s);
  expect([held?.message, shop.done]).toEqual([expect.stringContaining('position 0'), ['a']]);
  const { s } = await shop.deploy(paying(shop, old, { before: 1 }));
  expect([(await s.settled()).status, shop.done]).toEqual(['completed', ['a', 'b']]);
});

test('items that have not begun may change, and are then checked in their new places', async () => {
  const shop = site(sqliteDb());
  const code = (items) => async (ctx) => {
    await paying(shop, items, { before: 1 })(ctx);
    await ctx.receive('end');
  };
  await shop.begin(code(['a', 'b', 'c']));
  const { s } = await shop.deploy(code(['a', 'c', 'b', 'd']));
  await signalled(s);
  expect((await shop.check(code(['a', 'c', 'd', 'b']))).ok).toBe(false);
  expect([(await signalled(s, 'end')).status, shop.done]).toEqual(['completed', ['a', 'c', 'b', 'd']]);
});

test('a person may approve a map whose items have moved', async () => {
  const shop = site(sqliteDb());
  await shop.begin(paying(shop, ['a', 'b'], { before: 1 }));
  const { s } = await shop.deploy(paying(shop, ['b', 'a'], { before: 1 }));
  await signalled(s);
  expect([(await answered(s, 'approve')).status, shop.done]).toEqual(['completed', ['a', 'a']]);
});

test('unchanged code is not held for items that differ in each replay or are no JSON, nor for two maps under one key', async () => {
  const shop = site(sqliteDb());
  let replays = 0;
  const { s } = await shop.begin(async (ctx) => {
    const items = ['a', 'b'].map((id) => ({ id, replay: replays++ }));
    const loop = { id: 'c', act() {} };
    Object.assign(loop, { loop });
    await ctx.map('fresh', items, (each, { id }) => each.step('pay', shop.does(id)));
    await ctx.map('odd', [loop], (each, { id }) => each.step('pay', shop.does(id)));
    await ctx.map('twice', ['d', 'e'], (each, id) => each.step('pay', shop.does(id)));
    await ctx.map('twice', ['e', 'd'], (each, id) => each.step('mail', shop.does(id)));
    await ctx.receive('go');
  });
  expect([(await signalled(s)).status, shop.done.join('')]).toEqual(['completed', 'abcdeed']);
  expect(await eventsOf(s, 'listing.completed')).toHaveLength(4);
});

test('one retry runs every item of a map that failed, but none whose failure was handled', async () => {
  const shop = site(sqliteDb());
  let down = true;
  const pay = (id) => () => {
    if (down && id !== 'a') throw new Error(`Down for ${id}.`);
    return shop.does(`pay ${id}`)();
  };
  const { s } = await shop.begin((ctx) =>
    ctx.map('all', ['a', 'b', 'c', 'd', 'e'], async (each, id) => {
      const paid = each.step('pay', pay(id));
      await (id === 'e' ? paid.catch(() => each.step('voucher', shop.does('voucher e'))) : paid);
      await each.sleep('settle', { ms: 20 });
      await each.step('mail', () => id);
    }),
  );
  down = false;
  await s.retry();
  expect([(await s.settled()).status, shop.done]).toEqual([
    'completed',
    ['pay a', 'voucher e', 'pay b', 'pay c', 'pay d'],
  ]);
});

test.for([
  ['inside a map', (ctx, act) => ctx.map('all', [1], (each) => each.step('credit', act))],
  ['under a new key', (ctx, act) => ctx.step('issue-credit', act, { was: 'credit' })],
])("a tool's switch stops a step of that name %s", async ([, code]) => {
  const shop = site(sqliteDb());
  const runtime = await shop.deploy((ctx) => code(ctx, shop.does('credit')));
  await runtime.switches.off('tool', 'credit');
  const { error } = await (await runtime.start('flow', 'in')).settled();
  expect([error?.message, shop.done]).toEqual([expect.stringContaining('turned "credit" off'), []]);
});
