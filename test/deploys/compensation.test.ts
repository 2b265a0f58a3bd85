import { setTimeout as pause } from 'node:timers/promises';
import { crashAtEveryCommit } from 'perdure/testing';
import { expect, test } from 'vitest';
import { eventOf, eventsOf, latch } from '../support/runtime.js';
import { onEachStore, sqliteDb } from '../support/stores.js';
import { answered, flow, signalled, site } from './rig.js';

const book = ({ does }, ctx, key, name = key, options = {}) =>
  ctx.step(key, does(name), { compensate: (result) => does(`undo ${result}`)(), ...options });

/** Books two things, and then fails if it is signalled to. */
const trip =
  (shop, hotel = 'hotel') =>
  async (ctx) => {
    await book(shop, ctx, 'flight');
    await book(shop, ctx, hotel, 'hotel');
    if (await ctx.receive('go')) throw new Error('No car.');
    await book(shop, ctx, 'car');
  };
const UNDONE = ['flight', 'hotel', 'undo hotel', 'undo flight'];

async function cancelled(session) {
  await session.cancel();
  return session.settled();
}

onEachStore('steps are undone, last first', (newDb) => {
  test('when the turn fails, which can then not be retried', async () => {
    const shop = site(await newDb());
    const { s } = await shop.begin(trip(shop));
    expect(await signalled(s, 'go', true)).toMatchObject({ status: 'failed', error: { message: 'No car.' } });
    expect(shop.done).toEqual(UNDONE);
    await expect(s.retry()).rejects.toThrow('have been undone');
  });

  test('when a parked turn is cancelled on another worker, with a signal and a message unread', async () => {
    const shop = site(await newDb());
    await shop.begin(trip(shop));
    const idle = await shop.deploy(trip(shop), { worker: false });
    await idle.s.signal('go');
    await idle.s.send('next');
    await idle.s.cancel({ by: 'ops' });
    const { s } = await shop.deploy(trip(shop));
    expect([(await s.settled()).status, shop.done]).toEqual(['cancelled', UNDONE]);
    expect(await eventsOf(s, 'session.cancelled')).toMatchObject([{ data: { by: 'ops' } }]);
  });
});

test('nothing is undone when the turn completes, and an interrupt undoes before the next turn', async () => {
  const shop = site(sqliteDb());
  const { s } = await shop.begin(trip(shop));
  await s.send('again', { mode: 'interrupt' });
  await s.settled();
  await signalled(s);
  expect(shop.done).toEqual([...UNDONE, 'flight', 'hotel', 'car']);
});

test('a cancel under changed code is held until the code agrees, and passes an added read and sleep', async () => {
  const shop = site(sqliteDb());
  await shop.begin(trip(shop));
  const { held } = await cancelled((await shop.deploy(trip(shop, 'room'))).s);
  expect([held?.message, shop.done]).toEqual([expect.stringMatching(/to be undone.*"hotel"/), ['flight', 'hotel']]);
  const { s } = await shop.deploy(async (ctx) => {
    await ctx.step('peek', () => 1, { effect: 'read' });
    await ctx.sleep('cool-off', { days: 1 });
    await trip(shop)(ctx);
  });
  expect([(await s.settled()).status, shop.done]).toEqual(['cancelled', UNDONE]);
});

test('refusing the code ends a cancel, and says that nothing was undone', async () => {
  const shop = site(sqliteDb());
  await shop.begin(trip(shop));
  const { s } = await shop.deploy(trip(shop, 'room'));
  await s.cancel();
  expect(await answered(s, 'deny')).toMatchObject({ status: 'cancelled', requests: [] });
  expect((await eventOf(s, 'turn.ended')).data.error.message).toContain('could not be undone');
});

test('a step that new code no longer knows how to undo is named in the error', async () => {
  const shop = site(sqliteDb());
  await shop.begin(trip(shop));
  const { s } = await shop.deploy(async (ctx) => {
    await book(shop, ctx, 'flight');
    await ctx.step('hotel', shop.does('hotel'));
    await ctx.receive('go');
  });
  await cancelled(s);
  expect([(await eventOf(s, 'turn.ended')).data.error, shop.done]).toEqual([
    { code: 'compensation_failed', message: expect.stringContaining('"hotel" could not be undone') },
    ['flight', 'hotel', 'undo flight'],
  ]);
});

test('unchanged code that awaits something slow outside its steps passes check, and is undone', async () => {
  const shop = site(sqliteDb());
  const slow = (ctx) => pause(700).then(() => trip(shop)(ctx));
  const { s } = await shop.begin(slow);
  expect((await shop.check(slow)).problems).toEqual([]);
  expect([(await cancelled(s)).status, shop.done]).toEqual(['cancelled', UNDONE]);
});

test('a fork undoes only the steps that it ran itself', async () => {
  const shop = site(sqliteDb());
  const { s } = await shop.begin(trip(shop));
  const fork = await s.fork({ at: (await eventOf(s, 'step.completed')).seq, effects: 'live' });
  await fork.settled();
  await cancelled(fork);
  expect(shop.done).toEqual(['flight', 'hotel', 'hotel', 'undo hotel']);
});

test('an undo that keeps throwing is named in the error, and the earlier steps are undone all the same', async () => {
  const shop = site(sqliteDb());
  let tries = 0;
  const compensate = () => Promise.reject(new Error(`Refused ${++tries} times.`));
  const { s } = await shop.begin(async (ctx) => {
    await book(shop, ctx, 'flight');
    await book(shop, ctx, 'hotel', 'hotel', { compensate, retry: { attempts: 2, firstSeconds: 0.01 } });
    await ctx.step('car', () => Promise.reject(new Error('No car.')), { compensate: shop.does('undo car') });
  });
  expect((await s.state()).error).toEqual({
    code: 'compensation_failed',
    message: 'No car.\nThe step "hotel" could not be undone: Refused 2 times.',
  });
  expect(shop.done).toEqual(['flight', 'hotel', 'undo flight']);
});

test.for(['finishes', 'throws'])(
  'a step that a cancel aborts is undone if it %s and turns out to have run',
  async (how) => {
    const shop = site(sqliteDb());
    const started = latch();
    const charge = async ({ signal }) => {
      started.open();
      await new Promise((resolve) => signal.addEventListener('abort', resolve));
      await pause(20);
      return how === 'finishes' ? 'receipt' : Promise.reject(signal.reason);
    };
    const runtime = await shop.deploy((ctx) =>
      ctx.step('charge', charge, { compensate: (result) => shop.does(`undo ${result}`)() }),
    );
    const s = await runtime.start('flow');
    await started.opened;
    const { requests } = await cancelled(s);
    expect(requests.map(({ kind }) => kind)).toEqual(how === 'throws' ? ['in_doubt'] : []);
    for (const { id } of requests) await s.answer(id, { decision: 'done', result: 'receipt' });
    expect([(await s.settled()).status, shop.done]).toEqual(['cancelled', ['undo receipt']]);
  },
);

test('each step is undone once, with a crash at any commit', async () => {
  await crashAtEveryCommit(() => {
    const shop = site('unused');
    return {
      agent: flow(trip(shop)),
      answer: ({ tool }) => (shop.done.includes(tool) ? { decision: 'done', result: tool } : { decision: 'retry' }),
      followUps: [(session) => session.cancel()],
      check: ({ state }) => expect([state.status, state.error, shop.done]).toEqual(['cancelled', null, UNDONE]),
    };
  });
});
