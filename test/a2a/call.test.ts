import { agent, board } from 'perdure';
import { fromA2A } from 'perdure/a2a';
import { scriptedModel } from 'perdure/testing';
import { describe, expect, test } from 'vitest';
import { eventOf, eventsOf, openRuntime } from '../support/runtime.js';
import { billing, openServer } from '../support/server.js';
import { sqliteDb } from '../support/stores.js';
import { officialAgent } from './official-agent.js';
import { listen } from './rig.js';

describe.each(['1.0', '0.3'] as const)('a remote agent that speaks %s', (version) => {
  async function open() {
    const remote = await officialAgent(version);
    const painter = fromA2A(remote.url, {
      name: 'painter',
      headers: { authorization: 'Bearer painter-secret' },
      pollSeconds: 0.1,
    });
    const options = { db: sqliteDb(), agents: [painter], leaseMs: 500 };
    const runtime = await openRuntime(options);
    const restart = () => runtime.core.close(undefined).then(() => openRuntime(options));
    return { remote, runtime, restart };
  }

  test('asks its question, fails with its reason, and keeps its context for a follow-up but not for a fork', async () => {
    const { remote, runtime } = await open();
    const session = await runtime.start('painter', 'ask');
    const { requests } = await session.settled();
    expect(requests).toMatchObject([{ kind: 'question', message: 'Which colour?' }]);
    await session.answer(requests[0].id, { decision: 'reply', value: 'red' });
    expect((await session.settled()).output).toBe('Did red');
    await session.send('fail');
    expect((await session.settled()).error).toMatchObject({
      code: 'remote_failed',
      message: expect.stringContaining('Out of paint.'),
    });
    await (await session.fork({ input: 'blue' })).settled();

    const [asked, answered, followUp, forked] = remote.heard;
    expect([answered.taskId, followUp.contextId]).toEqual([asked.taskId, asked.contextId]);
    expect(followUp.taskId).not.toBe(asked.taskId);
    expect(forked.contextId).not.toBe(asked.contextId);
    expect(remote.wire.authorization).toBe('Bearer painter-secret');
  });

  test('is not sent a message again by a fork that has not asked', async () => {
    const { remote, runtime } = await open();
    const session = await runtime.start('painter', 'blue');
    await session.settled();
    const { requests } = await (await session.fork({ at: 1 })).settled();
    expect([requests, remote.heard.length]).toMatchObject([[{ kind: 'approval' }], 1]);
  });

  test('is reattached to after a crash', async () => {
    const { remote, runtime, restart } = await open();
    const { id } = await runtime.start('painter', 'slow');
    await remote.polled;
    const session = (await restart()).session(id);
    remote.release();
    expect([(await session.settled()).output, remote.heard.length]).toEqual(['Did slow', 1]);
  });

  test('is not started twice by a crash before its task was recorded', async () => {
    const { remote, runtime, restart } = await open();
    const sent = new Promise<void>((resolve) => Object.assign(remote.wire, { swallow: resolve }));
    const { id } = await runtime.start('painter', 'green');
    await sent;
    const session = (await restart()).session(id);
    const { requests } = await session.settled();
    // Only 1.0 can list tasks to find it.
    expect(requests.map(({ kind }) => kind)).toEqual(version === '1.0' ? [] : ['in_doubt']);
    for (const { id } of requests)
      await session.answer(id, { decision: 'done', result: { taskId: remote.heard[0].taskId } });
    expect([(await session.settled()).output, remote.heard.length]).toEqual(['Did green', 1]);
  });

  test('is cancelled along with its parked session', async () => {
    const { remote, runtime } = await open();
    const session = await runtime.start('painter', 'slow');
    await eventOf(session, 'wait.started');
    await session.cancel();
    expect(await remote.cancelled).toBe(remote.heard[0].taskId);
    expect((await session.settled()).status).toBe('cancelled');
  });
});

test('a remote agent is a tool, and a role on a board', async () => {
  const remote = await officialAgent('1.0');
  const painter = fromA2A(remote.url, { name: 'painter', description: 'Paints.' });
  const model = scriptedModel([{ tool: 'painter', args: { input: 'the door' } }, 'Done']);
  const jobs = board({ name: 'jobs', roles: { painter } });
  const runtime = await openRuntime({ agents: [agent({ name: 'boss', model, tools: [painter] }), jobs] });
  const session = await runtime.start('boss', 'Paint');
  await session.settled();
  expect((await eventsOf(session, 'child.completed'))[0].data.output).toBe('Did the door');
  await runtime.board('jobs').add([{ id: 'fence', title: 'The fence', role: 'painter' }]);
  expect((await eventOf(runtime.session('board:jobs'), 'child.completed')).data.output).toContain('The fence');
});

test("another Perdure's approval is asked here, and again if the answer is refused", async () => {
  const { support, charges } = billing();
  const { url, newKey } = await openServer({ agents: [support] });
  const headers = { authorization: `Bearer ${(await newKey('operator')).key}` };
  const agents = [fromA2A(`${url}/a2a/support`, { name: 'far', headers }), fromA2A(url, { name: 'keyless' })];
  const runtime = await openRuntime({ agents });
  const session = await runtime.start('far', 'charge');
  await session.answer((await session.settled()).requests[0].id, { decision: 'reply', value: 'maybe' });
  const [again] = (await session.settled()).requests;
  expect(again.message).toMatch(/not taken.*approve, deny/);
  await session.answer(again.id, { decision: 'reply', value: 'approve' });
  expect([(await session.settled()).status, charges]).toEqual(['completed', [{ cents: 5 }]]);
  expect((await (await runtime.start('keyless', 'Hi')).settled()).error?.message).toContain('401. Check "headers"');
});

test('a card cannot send the headers to another origin', async () => {
  const remote = await officialAgent('1.0');
  const card = await (await fetch(remote.cardUrl)).text();
  const url = await listen((_request, response) => response.end(card));
  const runtime = await openRuntime({
    agents: [fromA2A(url, { name: 'moved' }), fromA2A(url, { name: 'meant', endpoint: remote.url })],
  });
  expect((await (await runtime.start('moved', 'red')).settled()).error?.message).toContain('Set "endpoint"');
  expect(remote.heard).toEqual([]);
  expect((await (await runtime.start('meant', 'red')).settled()).output).toBe('Did red');
});

test('a header that was made from an unset variable is refused', () => {
  const options = { name: 'remote', headers: { authorization: 'Bearer undefined' } };
  expect(() => fromA2A('http://127.0.0.1:1', options)).toThrow('unset?');
});
