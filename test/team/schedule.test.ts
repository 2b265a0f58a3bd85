import { type ScheduleOptions, schedule, workflow } from 'perdure';
import { describe, expect, onTestFinished, test } from 'vitest';
import { startRuntime } from '../../src/api/runtime.js';
import { systemClock } from '../../src/kernel/clock.js';
import { openStore } from '../../src/store/open.js';
import { eventsOf, openRuntime } from '../support/runtime.js';
import { onEachStore, sqliteDb } from '../support/stores.js';

const echo = workflow({ name: 'echo', run: (_ctx, input) => input });
const held = workflow({ name: 'held', run: (ctx) => ctx.receive('go') });
const define = (options: Partial<ScheduleOptions>) => schedule({ name: 's', agent: echo, ...options });

/** Workers on one store whose clock stands still until it is moved. */
function world(start: string) {
  const db = sqliteDb();
  let now = Date.parse(start);
  const clock = { ...systemClock, now: () => now };
  const moveTo = (time: string | number) => {
    now = new Date(time).getTime();
  };
  async function deploy(...agents) {
    const runtime = await startRuntime({ agents }, clock, () => openStore(db, clock));
    onTestFinished(() => runtime.close({ graceSeconds: 0 }));
    const session = runtime.session('schedule:s');
    /** Waits until nothing is due. */
    async function rest() {
      runtime.core.worker.wake();
      for await (const _event of session.events({ follow: true })) {
        const { wakeAt } = await session.settled();
        if (wakeAt === null || wakeAt > now) return;
      }
    }
    await rest();
    const state = () => runtime.schedules.get('s');
    async function nextSlot() {
      moveTo((await state()).nextAt);
      await rest();
    }
    const slots = async () =>
      (await eventsOf(session, 'slot.taken')).map(({ data }) => new Date(data.slot).toISOString().slice(5, 16));
    return { runtime, session, rest, state, nextSlot, slots };
  }
  return { deploy, moveTo };
}

onEachStore('a schedule', (newDb) => {
  test('runs once in each slot, however many workers there are', async () => {
    const db = await newDb();
    const ran: string[] = [];
    const agent = workflow<string>({ name: 'note', run: (ctx, slot) => ctx.step('note', () => ran.push(slot)) });
    const agents = [define({ every: { seconds: 1 }, agent, overlap: 'allow', missed: 'all', input: (slot) => slot })];
    const runtimes = await Promise.all([1, 2, 3].map(() => openRuntime({ db, agents })));
    const session = runtimes[0].session('schedule:s');
    for await (const { type, data } of session.events({ follow: true }))
      if (type === 'child.started' && data.key === 'run-2') break;
    await runtimes[1].schedules.pause('s');
    await session.settled();
    const times = ran.map(Date.parse).sort();
    expect(times.length).toBeGreaterThanOrEqual(2);
    expect(times).toEqual(times.map((_, index) => times[0] + index * 1000));
  });
});

describe('a schedule', () => {
  test.each([
    ['a skipped time runs at the change', '30 2 * * *', '2027-03-13', ['03-13T07:30', '03-14T07:00', '03-15T06:30']],
    ['a repeated time runs once', '30 1 * * *', '2027-11-06', ['11-06T05:30', '11-07T05:30', '11-08T06:30']],
    [
      'an hourly line runs in both repeated hours',
      '0 * * * *',
      '2027-11-07T04:30Z',
      ['11-07T05:00', '11-07T06:00', '11-07T07:00'],
    ],
    [
      'an hourly line runs once at the gap',
      '0 * * * *',
      '2027-03-14T05:30Z',
      ['03-14T06:00', '03-14T07:00', '03-14T08:00'],
    ],
  ])('across daylight saving: %s', async (_name, cron, start, expected) => {
    const { nextSlot, slots } = await world(start).deploy(define({ cron, timezone: 'America/New_York' }));
    for (const _slot of expected) await nextSlot();
    expect(await slots()).toEqual(expected);
  });

  test.each([
    ['latest', ['01-01T03:00']],
    ['skip', []],
    ['all', ['01-01T01:00', '01-01T02:00', '01-01T03:00']],
  ])('after downtime, with missed: %s', async (missed, expected) => {
    const { deploy, moveTo } = world('2027-01-01T00:10Z');
    const hourly = define({ cron: '0 * * * *', missed });
    await (await deploy(hourly)).runtime.close();
    moveTo('2027-01-01T03:30Z');
    const { slots, state } = await deploy(hourly);
    expect(await slots()).toEqual(expected);
    expect((await state()).nextAt).toBe(Date.parse('2027-01-01T04:00Z'));
  });

  test.each([
    ['skip', ['running'], { skipped: 1, queued: 0 }],
    ['queue', ['running'], { skipped: 0, queued: 1 }],
    ['allow', ['running', 'running'], { skipped: 0, queued: 0 }],
    ['replace', ['running', 'cancelled'], { skipped: 0, queued: 0 }],
  ])('during an unfinished run, with overlap: %s', async (overlap, statuses, counts) => {
    const { runtime, rest, nextSlot, state } = await world('2027-01-01').deploy(
      define({ every: { hours: 1 }, agent: held, overlap }),
    );
    await nextSlot();
    await nextSlot();
    const during = await state();
    expect(during).toMatchObject({ ...counts, runs: statuses.map((status) => ({ status })) });
    await runtime.session(during.runs[0].sessionId).signal('go');
    await rest();
    expect((await state()).started).toBe(overlap === 'skip' ? 1 : 2);
  });

  test('stays paused over a restart, runs now when asked, and makes up no slots on resuming', async () => {
    const { deploy, moveTo } = world('2027-01-01T00:10Z');
    const hourly = define({ cron: '0 * * * *' });
    const first = await deploy(hourly);
    await first.runtime.schedules.pause('s');
    await first.rest();
    await first.runtime.close();
    moveTo('2027-01-01T05:20Z');
    const { runtime, rest, state, nextSlot, slots } = await deploy(hourly);
    expect((await state()).status).toBe('paused');
    await rest();
    expect(await runtime.prune({ olderThan: { ms: 0 } })).toEqual({ removed: [] });
    for (const _time of [1, 2]) await runtime.schedules.run('s', { id: 'once' });
    for (const command of ['resume', 'pause', 'resume']) await runtime.schedules[command]('s');
    await rest();
    await nextSlot();
    expect(await slots()).toEqual(['01-01T05:20', '01-01T06:00']);
  });

  test('follows a changed definition from the next start, and a removed one runs no more', async () => {
    const { deploy, moveTo } = world('2027-01-01T00:10Z');
    await (await deploy(define({ cron: '0 * * * *' }))).runtime.close();
    const changed = await deploy(define({ cron: '0 9 * * *' }));
    await changed.nextSlot();
    expect(await changed.slots()).toEqual(['01-01T09:00']);
    await changed.runtime.close();
    const without = await deploy(echo);
    moveTo('2027-01-03');
    await (await without.runtime.start('echo', 1)).settled();
    expect(await without.state()).toMatchObject({ status: 'overdue', started: 1 });
  });

  test('goes on after a malformed command, and after a slot that could not start', async () => {
    const { runtime, session, rest, nextSlot, state } = await world('2027-01-01').deploy(
      define({ every: { hours: 1 }, budget: 'team' }),
    );
    for (const junk of ['hello', { schedule: 'start' }, { schedule: 'tick', slot: 5 }]) await session.send(junk);
    await rest();
    await nextSlot();
    expect(await state()).toMatchObject({ started: 0, error: expect.stringContaining('no budget "team"') });
    await runtime.budgets.set('team', { usd: 1 });
    await nextSlot();
    expect(await state()).toMatchObject({ started: 1, error: null });
  });

  test('does not start under an on-demand worker, where it can be run once', async () => {
    const runtime = await openRuntime({
      agents: [define({ every: { hours: 1 }, input: 'Hi' })],
      worker: { onDemand: true },
    });
    expect((await (await runtime.start('s')).settled()).output).toBe('Hi');
    expect(await runtime.schedules.list()).toEqual([]);
  });

  test.each([
    [{ cron: '61 * * * *' }, 'Invalid value for minute: 61'],
    [{ cron: 'daily' }, 'the cron line "daily" is invalid'],
    [{ cron: '0 0 30 2 *' }, 'never comes'],
    [{ cron: '0 9 * * *', timezone: 'Mars/Olympus' }, 'time zone "Mars/Olympus" is unknown'],
    [{ cron: '0 9 * * *', every: { hours: 1 } }, 'either "cron" or "every"'],
    [{ every: { ms: 0 } }, 'one second or more'],
  ])('refuses %j with the cause', (options, cause) => {
    expect(() => define(options)).toThrow(cause);
  });
});

test("a slot's input may come from an async function", async () => {
  const input = async (slot: Date) => `For ${slot.toISOString().slice(0, 10)}`;
  const { runtime, state, nextSlot } = await world('2030-01-01T12:00Z').deploy(define({ cron: '@daily', input }));
  await nextSlot();
  expect((await runtime.session((await state()).runs[0].sessionId).settled()).output).toBe('For 2030-01-02');
});
