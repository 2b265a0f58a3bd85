import { setTimeout as sleep } from 'node:timers/promises';
import { agent, askPerson, delegate } from 'perdure';
import { scriptedModel } from 'perdure/testing';
import { expect, test } from 'vitest';
import { eventOf, eventsOf, latch, openRuntime } from '../support/runtime.js';
import { onEachStore } from '../support/stores.js';
import { charger, charging, run, saying, start } from './rig.js';

const approve = { decision: 'approve' } as const;

onEachStore('people and time', (newDb) => {
  /** A session that waits for approval to charge these amounts. */
  async function awaiting(amounts: number[], ...replies: string[]) {
    const { charged, tools } = charger({ approval: true });
    const db = await newDb();
    const rig = await run([charging(...amounts), 'Done.', ...replies], { tools, db });
    return { ...rig, db, charged, ids: rig.state.requests.map(({ id }) => id) };
  }
  const elsewhere = async (db: string) => (await openRuntime({ db, worker: false })).session('s');

  test('two calls to one tool make two requests, answered in any order', async () => {
    const { session, state, ids, charged, sent } = await awaiting([1, 2]);
    expect(state).toMatchObject({ status: 'waiting', requests: [{ args: { cents: 1 } }, { args: { cents: 2 } }] });
    await session.answer(ids[1], approve);
    expect((await session.settled()).requests).toMatchObject([{ id: ids[0] }]);
    await session.answer(ids[0], approve);
    await session.settled();
    expect([charged, sent().slice(-2)]).toEqual([
      [2, 1],
      ['result: charged 1', 'result: charged 2'],
    ]);
  });

  test('of two approvals at once one is refused, as are a repeat and an unknown request, and they approve nothing else', async () => {
    const { session, db, ids, charged } = await awaiting([1, 2]);
    const both = await Promise.allSettled(
      [session, await elsewhere(db)].map((handle) => handle.answer(ids[0], approve)),
    );
    expect(both.map(({ status }) => status).sort()).toEqual(['fulfilled', 'rejected']);
    await session.settled();
    await expect(session.answer(ids[0], approve)).rejects.toThrow(/answered/);
    await expect(session.answer('r999', approve)).rejects.toThrow(/r999/);
    expect([(await session.settled()).requests.length, charged]).toEqual([1, [1]]);
  });

  test('edited arguments are checked again, and the model is shown the call that ran', async () => {
    const { session, ids, charged, sent } = await awaiting([100, 200]);
    await session.answer(ids[0], { ...approve, args: { cents: 50 } });
    await expect(session.answer(ids[1], { ...approve, args: { cents: 'half' } })).rejects.toThrow(/cents/);
    await session.answer(ids[1], approve);
    await session.settled();
    expect(charged.toSorted()).toEqual([200, 50]);
    expect(sent().slice(1)).toEqual([
      'call: charge {"cents":50}',
      'call: charge {"cents":200}',
      'result: charged 50',
      'result: charged 200',
    ]);
  });

  test('messages that arrive while an approval is open answer nothing, and are handled in order', async () => {
    const { session, ids, charged, sent } = await awaiting([1], 'Two.', 'Three.');
    await session.send('yes, approve');
    await session.send('Third');
    expect([(await session.settled()).status, charged]).toEqual(['waiting', []]);
    await session.answer(ids[0], approve);
    expect((await session.settled()).output).toBe('Three.');
    expect(sent().slice(3)).toEqual(['assistant: Done.', 'user: yes, approve', 'assistant: Two.', 'user: Third']);
  });

  test('a message sent in mid-tool queues, and one that steers joins the next step', async () => {
    const release = latch<string>();
    const { session, sent } = await start([charging(1), 'One.', 'Two.'], {
      db: await newDb(),
      tools: charger({ execute: () => release.opened }).tools,
    });
    await eventOf(session, 'tool.started');
    await session.send('Later');
    await session.send('Now', { mode: 'steer' });
    release.open('ok');
    await session.settled();
    expect(sent().slice(2)).toEqual(['result: ok', 'user: Now', 'assistant: One.', 'user: Later']);
  });

  test('a message that steers joins the turn, after the results of its open calls', async () => {
    const { session, ids, sent } = await awaiting([1]);
    await session.send('And be brief', { mode: 'steer' });
    await session.answer(ids[0], approve);
    await session.settled();
    expect(sent().slice(2)).toEqual(['result: charged 1', 'user: And be brief']);
  });

  test('a fork just after an approval asks again, and its parent is untouched', async () => {
    const { session, ids, charged } = await awaiting([1]);
    await session.answer(ids[0], approve);
    const before = await session.settled();
    const fork = await session.fork({ at: (await eventOf(session, 'request.answered')).seq, effects: 'live' });
    expect((await fork.settled()).requests).toMatchObject([{ kind: 'approval', args: { cents: 1 } }]);
    expect([charged, await session.state()]).toEqual([[1], before]);
  });

  test('a session resumes under a new prompt, and its call to a removed tool gets an error', async () => {
    const { restart, ids, charged, sent, provider } = await awaiting([1]);
    const session = await restart({ tools: [], instructions: 'New rules.' });
    await session.answer(ids[0], approve);
    expect(await session.settled()).toMatchObject({ output: 'Done.', requests: [] });
    expect([charged, sent().at(-1)]).toEqual([[], saying('no tool "charge"')]);
    expect(provider.requests[1].body.messages[0].content).toBe('New rules.');
  });

  test('a reader that leaves cancels nothing, and a cancel works from another runtime', async () => {
    const db = await newDb();
    const { session, provider } = await start([{ text: 'Well', cut: 'hang' }], { db });
    const other = await elsewhere(db);
    await eventOf(other, 'model.delta');
    expect((await session.state()).status).toBe('running');
    await other.cancel();
    await provider.requests[0].closed;
    expect((await session.settled()).status).toBe('cancelled');
  });

  test("the model's question is answered from another runtime, after a restart", async () => {
    const db = await newDb();
    const args = { question: 'Which plan?', choices: ['basic', 'pro'] };
    const { state, restart, sent } = await run([{ calls: [{ tool: 'ask_person', args }] }, 'Pro it is.'], {
      db,
      tools: [askPerson()],
    });
    expect(state.requests).toMatchObject([{ kind: 'question', message: 'Which plan?', args }]);
    const session = await restart();
    const other = await elsewhere(db);
    await expect(other.answer(state.requests[0].id, approve)).rejects.toThrow(/reply/);
    await other.answer(state.requests[0].id, { decision: 'reply', value: 'pro' });
    expect([(await session.settled()).output, sent().at(-1)]).toEqual(['Pro it is.', 'result: pro']);
  });

  test('an approval that no one answers gets its default', async () => {
    const { charged, tools } = charger({ approval: true, approvalExpiry: { seconds: 0.05, decision: 'deny' } });
    const { session, sent } = await start([charging(1), 'Done.'], { db: await newDb(), tools });
    await eventOf(session, 'turn.ended');
    expect([charged, sent().at(-1)]).toEqual([[], saying('denied')]);
  });

  test('the approval of a child that has the name of its parent reaches the child', async () => {
    const { charged, tools } = charger({ approval: true });
    const model = scriptedModel(
      ({ input, results }) =>
        results[0] ??
        (input === 'outer' ? { tool: 'self', args: { input: 'inner' } } : { tool: 'charge', args: { cents: 1 } }),
    );
    const self = agent({ name: 'self', model, tools: [...tools, { kind: 'toolkit', tools: () => [delegate(self)] }] });
    const session = await (await openRuntime({ db: await newDb(), agents: [self] })).start('self', 'outer');
    const [request] = (await session.settled()).requests;
    expect(request.sessionId).not.toBe(session.id);
    await session.answer(request.id, approve);
    expect([(await session.settled()).output, charged]).toEqual(['charged 1', [1]]);
  });

  test('a tool that runs for longer than the lease is not started again by another worker', async () => {
    const leaseMs = 1500;
    const { charged, tools } = charger({ effect: 'read', execute: () => sleep(leaseMs * 1.5, 'slow') });
    const agents = [
      agent({ name: 'a', model: scriptedModel([{ tool: 'charge', args: { cents: 1 } }, 'Done.']), tools }),
    ];
    const options = { db: await newDb(), agents, leaseMs };
    await openRuntime(options);
    const session = await (await openRuntime(options)).start('a', 'Go');
    expect([(await session.settled()).output, charged]).toEqual(['Done.', [1]]);
    expect(await eventsOf(session, 'tool.started')).toHaveLength(1);
  });
});
