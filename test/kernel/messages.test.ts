import { agent, tool } from 'perdure';
import { scriptedModel } from 'perdure/testing';
import { expect, test } from 'vitest';
import { eventOf, eventsOf, latch, openRuntime } from '../support/runtime.js';
import { onEachStore } from '../support/stores.js';
import { caller, echo, fieldOf, gated } from './fixtures.js';

const count = (length: number, prefix: string) => Array.from({ length }, (_, n) => `${prefix}${n}`);

onEachStore('messages', (newDb) => {
  async function parked() {
    const session = await (await openRuntime({ db: await newDb(), agents: [gated] })).start(gated, 'wait');
    await session.settled();
    return session;
  }

  test('that queue behind a waiting turn are handled in order, once for each id', async () => {
    const session = await parked();
    for (const text of [...count(40, 'm'), 'm3']) await session.send(text, { id: text });
    await session.signal('go');
    await session.settled();
    expect(await fieldOf(session, 'turn.ended', 'output')).toEqual(['wait', ...count(40, 'm')]);
  });

  test('that a cancel finds queued or future-dated are logged as dropped, and later ones are handled', async () => {
    const session = await parked();
    for (const text of count(20, 'now')) await session.send(text);
    for (const text of count(20, 'later')) await session.send(text, { at: Date.now() + 3_600_000 });
    await session.cancel();
    await session.send('after');
    expect(await session.settled()).toMatchObject({ status: 'completed', output: 'after', wakeAt: null });
    expect(await fieldOf(session, 'message.dropped', 'input')).toEqual([...count(20, 'now'), ...count(20, 'later')]);
    expect(await fieldOf(session, 'turn.ended', 'status')).toEqual(['cancelled', 'completed']);
  });

  test('that are future-dated do not hold up settled(), and come no sooner than their time', async () => {
    const session = await (await openRuntime({ db: await newDb(), agents: [echo] })).start(echo, 'first');
    const far = Date.now() + 3_600_000;
    await session.send('far', { at: far });
    const { seq, ...state } = await session.settled();
    expect(state).toMatchObject({ output: 'first', wakeAt: far });
    const at = Date.now() + 200;
    await session.send('near', { at });
    const started = await eventOf(session, 'turn.started', seq);
    expect(started.data.input).toBe('near');
    expect(started.time).toBeGreaterThanOrEqual(at);
  });

  test('a cancel with nothing to stop leaves a completed session as it is', async () => {
    const session = await (await openRuntime({ db: await newDb(), agents: [echo] })).start(echo, 'done');
    const { seq } = await session.settled();
    await session.cancel();
    expect(await session.settled()).toMatchObject({ status: 'completed', output: 'done', seq });
  });

  test('one that interrupts ends the turn and goes ahead of the queue', async () => {
    const session = await parked();
    await session.send('queued');
    await session.send('urgent', { mode: 'interrupt' });
    await session.settled();
    expect(await fieldOf(session, 'turn.started', 'input')).toEqual(['wait', 'urgent', 'queued']);
    expect((await fieldOf(session, 'turn.ended', 'stopReason'))[0]).toBe('interrupted');
  });

  test('one sent with "reject" is refused during a turn, and taken between turns', async () => {
    const session = await parked();
    await expect(session.send('refused', { mode: 'reject' })).rejects.toMatchObject({ code: 'busy' });
    await session.signal('go');
    await session.settled();
    await session.send('taken', { mode: 'reject' });
    await session.settled();
    expect(await fieldOf(session, 'turn.started', 'input')).toEqual(['wait', 'taken']);
  });

  test('one that steers reaches the model at the next step of the same turn', async () => {
    const [started, finish] = [latch(), latch()];
    const execute = () => {
      started.open();
      return finish.opened;
    };
    const model = scriptedModel([{ tool: 'slow' }, ({ input }) => `Heard: ${input}`]);
    const steered = agent({ name: 'steered', model, tools: [tool({ name: 'slow', execute })] });
    const session = await (await openRuntime({ db: await newDb(), agents: [steered] })).start(steered, 'Go');
    await started.opened;
    await session.send('Turn left', { mode: 'steer' });
    finish.open();
    expect((await session.settled()).output).toBe('Heard: Turn left');
    expect(await eventsOf(session, 'turn.started')).toHaveLength(1);
  });
});

onEachStore('requests', (newDb) => {
  test('two people who approve at once cause one execution, and a message answers nothing', async () => {
    let runs = 0;
    const options = {
      db: await newDb(),
      agents: [caller(tool({ name: 'pay', approval: true, execute: () => ++runs }))],
    };
    const runtimes = [await openRuntime(options), await openRuntime(options)];
    const session = await runtimes[0].start('caller', 'Go');
    const [{ id }] = (await session.settled()).requests;
    await session.send('approve');
    expect([(await session.settled()).requests.length, runs]).toEqual([1, 0]);
    await expect(session.answer('r9', { decision: 'approve' })).rejects.toMatchObject({ code: 'not_found' });
    const answers = await Promise.allSettled(
      runtimes.map((each) => each.session(session.id).answer(id, { decision: 'approve' })),
    );
    expect(answers.map((each) => ('reason' in each ? each.reason.code : 'used')).toSorted()).toEqual([
      'conflict',
      'used',
    ]);
    await session.settled();
    expect(runs).toBe(1);
  });

  test.for([
    ['deny', 'denied by expiry'],
    ['approve', 'paid'],
  ] as const)('one that expires is answered with %s', async ([decision, output]) => {
    const pay = tool({
      name: 'pay',
      approval: true,
      approvalExpiry: { seconds: 0.1, decision },
      execute: () => 'paid',
    });
    const session = await (await openRuntime({ db: await newDb(), agents: [caller(pay)] })).start('caller', 'Go');
    expect((await eventOf(session, 'turn.ended')).data.output).toContain(output);
    await expect(session.answer('r1', { decision: 'approve' })).rejects.toMatchObject({ code: 'conflict' });
  });
});
