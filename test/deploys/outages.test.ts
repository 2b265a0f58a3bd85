import { agent, tool } from 'perdure';
import { scriptedModel } from 'perdure/testing';
import { expect, onTestFinished, test, vi } from 'vitest';
import { eventOf, eventsOf, latch, openRuntime } from '../support/runtime.js';
import { onEachStore } from '../support/stores.js';
import { flow, heldFor, overloaded } from './rig.js';

/** A model that answers 503 while `down`. */
function provider(retryAfterMs?: number) {
  const state = {
    down: true,
    model: scriptedModel(() => (state.down ? Promise.reject(overloaded(retryAfterMs)) : 'Back.')),
  };
  return state;
}

onEachStore("a provider's outage", (newDb) => {
  test('holds many sessions, of which one at a time probes, and all finish when it ends', async () => {
    const service = provider();
    const runtime = await openRuntime({
      db: await newDb(),
      outageSeconds: 600,
      agents: [agent({ name: 'a', model: service.model })],
    });
    const sessions = await Promise.all(Array.from({ length: 60 }, () => runtime.start('a', 'Hi')));
    const states = await Promise.all(sessions.map((session) => heldFor(session, 'unavailable')));
    expect(states[0].held.message).toContain('503');
    const wakeTimes = (await runtime.sessions({ limit: 60, status: 'waiting' })).items
      .map(({ wakeAt }) => wakeAt)
      .sort();
    // Transactions that overlap may hand out one place twice, but the queue still stretches over half a minute.
    expect(wakeTimes.at(-1) - wakeTimes[0]).toBeGreaterThan(25_000);
    expect(service.model.calls).toBeLessThan(90);

    service.down = false;
    for (const session of sessions) expect((await session.settled()).output).toBe('Back.');
    const ends = await Promise.all(sessions.map(async (session) => (await eventOf(session, 'turn.ended')).time));
    expect(Math.max(...ends), 'those at the back were woken early').toBeLessThan(wakeTimes.at(-1));
    expect((await eventsOf(sessions[0])).map(({ type }) => type).filter((type) => type.startsWith('session.'))).toEqual(
      ['session.held', 'session.freed'],
    );
  });

  test("does not disturb a backoff or limits.seconds when the worker's clock steps an hour forward", async () => {
    const [calling, stepped] = [latch(), latch()];
    const look = tool({
      name: 'look',
      effect: 'read',
      execute: () => Promise.resolve(calling.open()).then(() => stepped.opened),
    });
    let tries = 0;
    const model = scriptedModel([{ tool: 'look' }, () => (++tries > 1 ? 'Done.' : Promise.reject(overloaded()))]);
    const runtime = await openRuntime({
      db: await newDb(),
      agents: [agent({ name: 'a', model, tools: [look], limits: { seconds: 60 } })],
    });
    const session = await runtime.start('a', 'Hi');
    await calling.opened;
    stepClock(3_600_000);
    stepped.open();
    expect(await session.settled()).toMatchObject({ status: 'completed', output: 'Done.' });
    expect((await eventsOf(session, 'turn.resumed')).filter(({ data }) => data.recovered)).toEqual([]);
  });
});

function stepClock(ms: number) {
  const now = Date.now.bind(Date);
  const spy = vi.spyOn(Date, 'now').mockImplementation(() => now() + ms);
  onTestFinished(() => spy.mockRestore());
}

test('after the clock of a SQLite store has stepped, a new wait lasts as long as it says', async () => {
  const calling = latch();
  const runtime = await openRuntime({
    agents: [
      flow(async (ctx) => {
        await ctx.step('work', async () => {
          calling.open();
          await followed.opened;
        });
        await ctx.receive('go', { timeout: { minutes: 10 } });
      }),
    ],
  });
  const followed = latch();
  const now = runtime.core.store.now.bind(runtime.core.store);
  runtime.core.store.now = () => now().finally(() => setImmediate(followed.open));
  const session = await runtime.start('flow');
  await calling.opened;
  stepClock(3_600_000);
  const { status, wakeAt } = await session.settled();
  expect([status, Math.round((wakeAt - Date.now()) / 60_000)]).toEqual(['waiting', 10]);
});

test('an outage that outlasts outageSeconds fails the turn, which can then be retried', async () => {
  const service = provider(5);
  const runtime = await openRuntime({ outageSeconds: 0.5, agents: [agent({ name: 'a', model: service.model })] });
  const session = await runtime.start('a', 'Hi');
  const state = await session.settled();
  expect([state.status, state.error?.code, state.held]).toEqual(['failed', 'transient', undefined]);
  expect(await eventsOf(session, 'session.held')).toHaveLength(1);
  service.down = false;
  await session.retry();
  expect((await session.settled()).output).toBe('Back.');
});

test.for([
  ['by default', {}, {}, 5],
  ["with an agent's own retry", { outageSeconds: 600 }, { retry: { attempts: 2 } }, 2],
])('%s, no outage is waited out', async ([, options, own, calls]) => {
  const { model } = provider(1);
  const runtime = await openRuntime({ ...options, agents: [agent({ name: 'a', model, ...own })] });
  expect([(await (await runtime.start('a', 'Hi')).settled()).status, model.calls]).toEqual(['failed', calls]);
});

test('a session is held only when its fallback is down too, goes on with whichever is back, and can be cancelled', async () => {
  const [main, spare] = [provider(1), provider(1)];
  const runtime = await openRuntime({
    outageSeconds: 600,
    agents: [agent({ name: 'a', model: main.model, fallbacks: [spare.model] })],
  });
  const [kept, cancelled] = await Promise.all([runtime.start('a', 'Hi'), runtime.start('a', 'Hi')]);
  await Promise.all([heldFor(kept, 'unavailable'), heldFor(cancelled, 'unavailable')]);
  expect(spare.model.calls).toBeGreaterThan(0);
  await cancelled.cancel();
  expect(await cancelled.settled()).not.toHaveProperty('held');
  main.down = false;
  expect((await kept.settled()).output).toBe('Back.');
});

test('a refusal that waiting cannot mend fails the turn at once, and a bad outageSeconds is refused', async () => {
  const model = scriptedModel(() => Promise.reject(Object.assign(new Error('No.'), { statusCode: 401 })));
  const runtime = await openRuntime({ outageSeconds: 600, agents: [agent({ name: 'a', model })] });
  expect((await (await runtime.start('a', 'Hi')).settled()).error?.code).toBe('auth');
  await expect(openRuntime({ outageSeconds: -1 })).rejects.toThrow('"outageSeconds" is -1');
});
