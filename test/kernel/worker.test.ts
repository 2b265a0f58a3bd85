import { tool, workflow } from 'perdure';
import { expect, test, vi } from 'vitest';
import { eventsOf, latch, openRuntime } from '../support/runtime.js';
import { onEachStore } from '../support/stores.js';
import { caller, crashAndRestart, echo, fieldOf, gated, hang } from './fixtures.js';

onEachStore('a worker', (newDb) => {
  test('runs a session that keeps killing it alone after two crashes, and fails it after five', async () => {
    let reached = latch();
    let neighbourMayFinish = false;
    const company: number[] = [];
    let neighbourStarted = latch();
    const poison = workflow({
      name: 'poison',
      run: (ctx, input) => input ?? ctx.step('boom', () => hang(reached.open), { effect: 'read' }),
    });
    const neighbour = workflow({
      name: 'neighbour',
      run: (ctx) =>
        ctx.step('work', () => (neighbourMayFinish ? 'fine' : hang(neighbourStarted.open)), { effect: 'read' }),
    });
    let runtime = await openRuntime({ db: await newDb(), agents: [poison, neighbour] });
    await Promise.all([runtime.start(poison, null, { id: 'p' }), runtime.start(neighbour, null, { id: 'n' })]);
    for (let crashes = 0; crashes < 5; crashes++) {
      await Promise.all([reached.opened, crashes < 2 && neighbourStarted.opened]);
      company.push(Number(runtime.core.worker?.active) - 1);
      [reached, neighbourStarted, neighbourMayFinish] = [latch(), latch(), crashes >= 1];
      runtime = await crashAndRestart(runtime);
    }
    expect(company).toEqual([1, 1, 0, 0, 0]);
    expect(await runtime.session('p').settled()).toMatchObject({ status: 'failed', error: { code: 'poison' } });
    expect(await runtime.session('n').settled()).toMatchObject({ status: 'completed', output: 'fine' });
    await runtime.session('p').send('harmless');
    expect(await runtime.session('p').settled()).toMatchObject({ status: 'completed', output: 'harmless' });
  });

  test('that closes lets a call finish, starts no other, and hands the session back', async () => {
    const [started, finish] = [latch(), latch<string>()];
    const ran: string[] = [];
    const two = workflow({
      name: 'two',
      async run(ctx) {
        const first = await ctx.step('first', () => {
          started.open();
          return finish.opened;
        });
        return ctx.step('second', () => ran.push(first));
      },
    });
    const options = { db: await newDb(), agents: [two], leaseMs: 3_600_000 };
    const old = await openRuntime(options);
    await old.start(two, null, { id: 's' });
    await started.opened;
    const closed = old.close({ graceSeconds: 50 });
    setTimeout(finish.open, 20, 'done');
    await closed;
    expect(ran).toEqual([]);
    const session = (await openRuntime(options)).session('s');
    expect(await session.settled()).toMatchObject({ status: 'completed' });
    expect(ran).toEqual(['done']);
    expect(await fieldOf(session, 'turn.resumed', 'recovered')).toEqual([undefined]);
  });

  test('that closes without grace hands back at once, with the unsafe call in doubt', async () => {
    const started = latch();
    const options = {
      db: await newDb(),
      agents: [caller(tool({ name: 'act', execute: () => hang(started.open) }))],
      leaseMs: 3_600_000,
    };
    const old = await openRuntime(options);
    await old.start('caller', 'Go', { id: 's' });
    await started.opened;
    await old.close({ graceSeconds: 0 });
    expect((await (await openRuntime(options)).session('s').settled()).requests).toMatchObject([{ kind: 'in_doubt' }]);
  });

  test('is not held by sessions that wait', async () => {
    const runtime = await openRuntime({ db: await newDb(), agents: [gated], worker: { concurrency: 1 } });
    const sessions = await Promise.all(Array.from({ length: 10 }, () => runtime.start(gated, 'wait')));
    for (const session of sessions) expect((await session.settled()).status).toBe('waiting');
    await vi.waitUntil(() => runtime.core.worker?.active === 0);
    expect(
      await runtime.core.store.database.all(
        'select uid from perdure.sessions where owner is not null or due_at is not null',
      ),
    ).toEqual([]);
    await sessions[3].signal('go');
    expect((await sessions[3].settled()).status).toBe('completed');
  });

  test('leaves alone the sessions of agents that it does not have', async () => {
    const db = await newDb();
    const foreign = await (await openRuntime({ db, agents: [gated], worker: false })).start(gated);
    await (await (await openRuntime({ db, agents: [echo] })).start(echo)).settled();
    expect(await eventsOf(foreign)).toEqual([]);
  });
});
