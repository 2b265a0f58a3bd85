import { agent, workflow } from 'perdure';
import { scriptedModel } from 'perdure/testing';
import { expect, test } from 'vitest';
import { LONG } from '../support/long.js';
import { eventOf, eventsOf, latch } from '../support/runtime.js';
import { onEachStore } from '../support/stores.js';
import { exportOf, KEY, openFleet, openStuck } from './rig.js';

onEachStore('a concurrency key', (newDb, kind) => {
  // A new PostgreSQL database is slow to make, so the cases that depend least on the store run there only in the long run.
  const costly = test.runIf(LONG || kind === 'sqlite');

  test('runs turns one at a time, in the order of their messages, and holds up no other key or tenant', async () => {
    const { ran, one, two, send, settled, expectOnly } = await openFleet(await newDb(), { worker: { concurrency: 1 } });
    await send('a1?', 'b1?', 'a2', 'c1', 'b2');
    await two.start('job', 'urgent', { id: 'u', priority: 1000, ...KEY });
    await settled('a');
    await (await one.start('job', 'other key', { concurrencyKey: 'order:8' })).settled();
    await (await one.tenant('acme').start('job', 'other tenant', KEY)).settled();
    await expectOnly('a1?', 'other key', 'other tenant');
    expect(await one.session('b').state()).toMatchObject({ status: 'running', seq: 0 });

    await one.session('a').signal('go');
    await settled('b');
    await expectOnly('a1?', 'other key', 'other tenant', 'b1?');
    await one.session('b').signal('go');
    await settled('u');
    expect(ran.slice(3)).toEqual(['b1?', 'a2', 'c1', 'b2', 'urgent']);
  });

  test('keeps that order when one session has more messages queued than a worker reads at once', async () => {
    const { ran, one, send, settled } = await openFleet(await newDb());
    const names = ['a?', ...Array.from({ length: 22 }, (_, at) => `${at === 3 || at === 19 ? 'b' : 'a'}${at}`)];
    await send(...names);
    await one.session('a').signal('go');
    await settled('b');
    await settled('a');
    expect(ran).toEqual(names);
  });

  test.for(['cancel', 'remove'])(
    'passes on when you %s the holder, and skips one that was in the queue',
    async (how) => {
      const { ran, two, send, settled, expectOnly } = await openFleet(await newDb());
      async function end(id: string) {
        if (how === 'remove') return two.remove(id, { force: true });
        await two.session(id).cancel();
        expect(await settled(id)).toMatchObject([{ status: 'cancelled' }]);
      }
      await send('a1?', 'b1', 'a2', 'c1', 'b2');
      await settled('a');
      await end('b');
      await expectOnly('a1?');
      await end('a');
      await settled('c');
      await send('b3');
      await settled('b');
      expect(ran).toEqual(['a1?', 'c1', 'b3']);
    },
  );

  costly('stays with a turn whose worker has crashed', async () => {
    const db = await newDb();
    await (await openStuck(db, { leaseMs: 200 })).core.close(undefined);
    const { one, settled, expectOnly } = await openFleet(db);
    await settled('a');
    await expectOnly('a?');
    await one.session('a').signal('go');
    await settled('b');
    expect((await eventOf(one.session('a'), 'turn.resumed')).data.recovered).toBe(true);
  });

  test('is freed by a failure, and a retry joins the end of the queue and then keeps the key', async () => {
    const { one, send, settled, expectOnly } = await openFleet(await newDb());
    await send('a!?', 'b?', 'c');
    expect(await settled('ab')).toMatchObject([{ status: 'failed' }, { status: 'waiting' }]);
    await one.session('a').retry();
    await send('d');
    await expectOnly('a!?', 'b?');
    await one.session('b').signal('go');
    await settled('a');
    await expectOnly('a!?', 'b?', 'c', 'a!?');
    await one.session('a').signal('go');
    await settled('d');
  });

  costly("lets an interrupt end the holder's turn, but not pass other sessions", async () => {
    const { ran, one, send, settled, expectOnly } = await openFleet(await newDb());
    await send('a1?', 'b1?');
    await settled('a');
    await one.send('job', 'c', 'c1', { mode: 'interrupt', ...KEY });
    await one.send('job', 'c', 'c2', { mode: 'steer' });
    await expectOnly('a1?');
    await one.send('job', 'a', 'a2', { mode: 'interrupt' });
    await settled('b');
    await expectOnly('a1?', 'b1?');
    await one.session('b').signal('go');
    await settled('ac');
    expect(ran).toEqual(['a1?', 'b1?', 'c1', 'c2', 'a2']);
  });

  costly("lets a message steer the holder's turn, and keeps no place for it afterwards", async () => {
    const [asked, steered] = [latch(), latch()];
    const model = scriptedModel(async ({ messages }) => {
      asked.open();
      await steered.opened;
      return `Read ${messages.filter(({ role }) => role === 'user').length}`;
    });
    const { one, two, send, settled } = await openFleet(await newDb(), { agents: [agent({ name: 'chat', model })] });
    const chat = await one.send('chat', 'a', 'Hi', KEY);
    await asked.opened;
    await send('b');
    await two.send('chat', 'a', 'In French', { mode: 'steer' });
    await send('c');
    steered.open();
    expect(await settled('abc')).toMatchObject([{ output: 'Read 2' }, { output: 'b' }, { output: 'c' }]);
    expect(await eventsOf(chat, 'turn.started')).toHaveLength(2 - (await eventsOf(chat, 'message.steered')).length);
  });

  test('gives a message that is dated in the future its place when it comes due', async () => {
    const { ran, one, send, settled, expectOnly } = await openFleet(await newDb());
    await send('a1', 'z1');
    const [{ seq }] = await settled('az');
    await one.session('z').send('z2', { at: Date.now() + 3_600_000 });
    await send('b?');
    const at = (await one.core.store.now()) + 150;
    await one.session('a').send('a2', { at });
    await send('c');
    const inTime = (await one.core.store.now()) < at;
    // A session without the key shows when the time has come.
    const alarm = await one.start('echo', 1);
    const { seq: before } = await alarm.settled();
    await alarm.send(2, { at: at + 1 });
    await eventOf(alarm, 'turn.ended', before);
    await send('d');
    await expectOnly('a1', 'z1', 'b?');
    await one.session('b').signal('go');
    await eventOf(one.session('a'), 'turn.ended', seq);
    await settled('d');
    expect(ran.slice(3)).toEqual(inTime ? ['c', 'a2', 'd'] : [expect.any(String), expect.any(String), 'd']);
  });

  costly('does not bind children or forks, and a late result of a child waits its turn', async () => {
    const child = workflow({ name: 'child', run: (ctx, waits) => (waits ? ctx.receive('go') : Promise.resolve(1)) });
    // Only the kernel's own verb starts a child that outlives its turn.
    async function run(turn) {
      if (turn.input !== 'begin') return { status: 'completed', stopReason: 'final_answer', output: 'heard' };
      await turn.child('now', { agent: 'child', input: false });
      return {
        status: 'completed',
        stopReason: 'final_answer',
        output: turn.spawn('later', { agent: 'child', input: true }),
      };
    }
    const parent = { kind: 'workflow', name: 'parent', members: [child], harness: () => ({ name: 'parent', run }) };
    const { one, send, settled, expectOnly } = await openFleet(await newDb(), { agents: [parent] });
    const session = await one.start('parent', 'begin', KEY);
    const { seq } = await eventOf(session, 'turn.ended');
    await send('b?');
    await settled('b');
    expect((await (await session.fork({ input: 'Hi' })).settled()).output).toBe('heard');
    const spawned = one.session((await eventsOf(session, 'child.started')).at(-1).data.sessionId);
    await spawned.signal('go');
    await eventOf(spawned, 'turn.ended');
    await expectOnly('b?');
    expect(await eventsOf(session, 'turn.started')).toHaveLength(1);
    await one.session('b').signal('go');
    expect((await eventOf(session, 'turn.ended', seq)).data.output).toBe('heard');
  });

  test('keeps a parked holder and the order of its queue through an export and an import', async () => {
    const from = await openFleet(await newDb());
    await from.send('b0', 'a1?', 'c1', 'b1', 'a2');
    // These arrive within one millisecond.
    await Promise.all([...'efgh'].map((id) => from.one.start('job', id, { id, ...KEY })));
    await from.settled('a');
    const copy = await openFleet(await newDb());
    await copy.one.import(await exportOf(from.one, 'hfegcba'));
    await copy.expectOnly();
    for (const { one, send, settled } of [from, copy]) {
      await send('z');
      await one.session('a').signal('go');
      await settled('z');
    }
    expect(copy.ran).toEqual(from.ran.slice(2));
  });

  costly('stays with a turn that was running when it was exported', async () => {
    const file = await exportOf(await openStuck(await newDb()), 'ba');
    const { one, settled, expectOnly } = await openFleet(await newDb());
    await one.import(file);
    await settled('a');
    await expectOnly('a?');
  });
});
