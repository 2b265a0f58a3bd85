import { agent, delegate, type RuntimeOptions, type Session } from 'perdure';
import { fromA2A } from 'perdure/a2a';
import { scriptedModel } from 'perdure/testing';
import { expect, test } from 'vitest';
import { officialAgent } from '../a2a/official-agent.js';
import { flaky } from '../support/flaky.js';
import { eventsOf, openRuntime } from '../support/runtime.js';
import { sqliteDb } from '../support/stores.js';
import { heldFor } from './rig.js';
import { SERVICES } from './services.js';

/** Runs `main` to its first request, answers that while no worker runs, and starts a worker with new definitions. */
async function answerAndRestart(
  define: () => RuntimeOptions['agents'],
  input: string,
  answer: Parameters<Session['answer']>[1],
  beforeRestart: () => void,
) {
  const db = sqliteDb();
  const first = await openRuntime({ db, agents: define() });
  const { id, requests } = await (await first.start('main', input)).settled();
  await first.close();
  const desk = await openRuntime({ db });
  await desk.session(id).answer(requests[0].id, answer);
  await desk.close();
  beforeRestart();
  return (await openRuntime({ db, agents: define() })).session(id);
}

async function remoteAgent() {
  const remote = await officialAgent('1.0');
  const proxy = await flaky(remote.url);
  const define = (name: string) => fromA2A(proxy.url, { name, description: 'Paints.', endpoint: proxy.url });
  return { proxy, define, heard: () => remote.heard.map(({ text }) => text) };
}

test.each(['MCP', 'OpenAPI'] as const)(
  'an approved call runs once, though %s answers a 503 after a restart',
  async (name) => {
    const { proxy, kit, refunds } = await SERVICES[name]();
    const model = scriptedModel([{ tool: 'refund', args: {} }, 'Done']);
    let failed: unknown[] = [];
    const define = () => [agent({ name: 'main', model, tools: [kit()] })];
    const session = await answerAndRestart(define, 'Refund me', { decision: 'approve' }, () => {
      failed = proxy.failOnce(503, ({ body }) => name === 'OpenAPI' || body.includes('"initialize"'));
    });
    expect(await session.settled()).toMatchObject({ status: 'completed', output: 'Done' });
    expect([failed.length, refunds()]).toEqual([1, 1]);
  },
);

test('an approved delegate runs once, though its A2A card answers a 503 after a restart', async () => {
  const remote = await remoteAgent();
  const model = scriptedModel([{ tool: 'painter', args: { input: 'the door' } }, 'Done']);
  let failed: unknown[] = [];
  const define = () => [
    agent({ name: 'main', model, tools: [delegate(remote.define('painter'), { approval: true })] }),
  ];
  const session = await answerAndRestart(define, 'Paint', { decision: 'approve' }, () => {
    failed = remote.proxy.failOnce(503);
  });
  expect((await session.settled()).status).toBe('completed');
  expect((await eventsOf(session, 'child.completed')).map(({ data }) => data.output)).toEqual(['Did the door']);
  expect([failed.length, remote.heard()]).toEqual([1, ['the door']]);
});

test('an answer reaches a remote agent once, though its card answers a 503 after a restart', async () => {
  const remote = await remoteAgent();
  let failed: unknown[] = [];
  const define = () => [remote.define('main')];
  const session = await answerAndRestart(define, 'ask', { decision: 'reply', value: 'red' }, () => {
    failed = remote.proxy.failOnce(503);
  });
  expect(await session.settled()).toMatchObject({ status: 'completed', output: 'Did red' });
  expect([failed.length, remote.heard()]).toEqual([1, ['ask', 'red']]);
});

test('an approved call waits for an MCP server that went down while the worker stayed up', async () => {
  const { proxy, kit, refunds } = await SERVICES.MCP();
  const model = scriptedModel([{ tool: 'refund', args: {} }, 'Done']);
  const session = await (await openRuntime({ agents: [agent({ name: 'main', model, tools: [kit()] })] })).start(
    'main',
    'Go',
  );
  const { requests } = await session.settled();
  proxy.fault = () => 503;
  await session.answer(requests[0].id, { decision: 'approve' });
  await heldFor(session, 'unavailable');
  proxy.fault = () => undefined;
  expect([(await session.settled()).output, refunds()]).toEqual(['Done', 1]);
});
