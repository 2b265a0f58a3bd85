import { fromA2A } from 'perdure/a2a';
import { expect, test } from 'vitest';
import { isPassing } from '../../src/kernel/errors.js';
import { flaky } from '../support/flaky.js';
import { eventsOf, latch, openRuntime } from '../support/runtime.js';
import { sqliteDb } from '../support/stores.js';
import { officialAgent } from './official-agent.js';

/** A remote agent whose `run` is watched. When it throws, the turn is left open, so that a restart replays it. */
async function open() {
  const remote = await officialAgent('1.0');
  const proxy = await flaky(remote.url);
  const db = sqliteDb();
  async function startWorker() {
    const painter = fromA2A(proxy.url, { name: 'painter', endpoint: proxy.url, pollSeconds: 0.001 });
    const thrown = latch<Error>();
    const harness: typeof painter.harness = (services) => {
      const own = painter.harness(services);
      const stay = (error: Error) => new Promise<never>(() => thrown.open(error));
      return { ...own, run: (turn) => Promise.resolve(own.run(turn)).catch(stay) };
    };
    const runtime = await openRuntime({ db, agents: [{ ...painter, harness }], leaseMs: 500 });
    return { runtime, thrown: thrown.opened, stop: () => runtime.close({ graceSeconds: 0 }) };
  }
  return { remote, proxy, startWorker };
}

test.each([503, 429, 'reset'] as const)('a card that fails with %s is a passing error, and no step', async (fault) => {
  const { remote, proxy, startWorker } = await open();
  proxy.failOnce(fault);
  const { runtime, thrown, stop } = await startWorker();
  const session = await runtime.start('painter', 'red');
  const error = await thrown;
  expect([isPassing(error), error.message]).toEqual([true, expect.stringContaining('No A2A card could be read')]);
  expect(await eventsOf(session, 'step.started')).toEqual([]);
  await stop();
  const { output } = await (await startWorker()).runtime.session(session.id).settled();
  expect([output, remote.heard.length]).toEqual(['Did red', 1]);
});

test.each([401, 404])('a card that answers %i fails the turn', async (status) => {
  const { proxy, startWorker } = await open();
  proxy.failOnce(status);
  const { error } = await (await (await startWorker()).runtime.start('painter', 'red')).settled();
  expect(error).toMatchObject({ code: 'not_found', message: expect.stringContaining(String(status)) });
});

test('a message that a busy agent turned away is a passing error, and is sent again by a replay', async () => {
  const { remote, proxy, startWorker } = await open();
  proxy.failOnce(429, ({ method }) => method === 'POST');
  const { runtime, thrown, stop } = await startWorker();
  const { id } = await runtime.start('painter', 'red');
  expect(isPassing(await thrown)).toBe(true);
  await stop();
  const { output } = await (await startWorker()).runtime.session(id).settled();
  expect([output, remote.heard.length]).toEqual(['Did red', 1]);
});

test('an agent that stays down while it is polled is a passing error, and a replay polls on', async () => {
  const { remote, proxy, startWorker } = await open();
  proxy.fault = ({ body }) => (body.includes('GetTask') ? 503 : undefined);
  const first = await startWorker();
  const { id } = await first.runtime.start('painter', 'slow');
  expect(isPassing(await first.thrown)).toBe(true);
  await first.stop();

  const second = await startWorker();
  expect(isPassing(await second.thrown)).toBe(true);
  const looks = await eventsOf(second.runtime.session(id), 'step.completed');
  expect(looks.filter(({ data }) => data.error)).toHaveLength(40);
  await second.stop();

  proxy.fault = () => undefined;
  remote.release();
  const { output } = await (await startWorker()).runtime.session(id).settled();
  expect([output, remote.heard.length]).toEqual(['Did slow', 1]);
});

test('an agent that keeps refusing to be polled fails the turn', async () => {
  const { proxy, startWorker } = await open();
  proxy.fault = ({ body }) => (body.includes('GetTask') ? 403 : undefined);
  const { error } = await (await (await startWorker()).runtime.start('painter', 'slow')).settled();
  expect(error).toMatchObject({ code: 'remote_unreachable', message: expect.stringContaining('403') });
});
