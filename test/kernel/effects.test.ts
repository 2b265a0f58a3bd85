import { setTimeout } from 'node:timers/promises';
import { type ToolCall, type ToolOptions, tool } from 'perdure';
import { expect, test } from 'vitest';
import { eventOf, latch, openRuntime } from '../support/runtime.js';
import { onEachStore } from '../support/stores.js';
import { caller, crashAndRestart, fieldOf, hang } from './fixtures.js';

onEachStore('a call that is cut off', (newDb) => {
  /** The first attempt hangs until `first` is opened, and later ones return "again". */
  async function cutBy(cause: string, options: Partial<ToolOptions>) {
    const calls: ToolCall[] = [];
    const [started, first] = [latch(), latch<string>()];
    const execute = (_args: unknown, call: ToolCall) => {
      started.open();
      return calls.push(call) === 1 ? first.opened : 'again';
    };
    const timeoutSeconds = cause === 'timeout' ? 0.03 : undefined;
    let runtime = await openRuntime({
      db: await newDb(),
      agents: [caller(tool({ name: 'act', execute, timeoutSeconds, ...options }))],
    });
    await runtime.start('caller', 'Go', { id: 's' });
    await started.opened;
    if (cause === 'crash') runtime = await crashAndRestart(runtime);
    const session = runtime.session('s');
    return { calls, first, session, state: await session.settled() };
  }
  const keysOf = (calls: ToolCall[]) => new Set(calls.map(({ idempotencyKey }) => idempotencyKey));

  for (const cause of ['crash', 'timeout']) {
    test.for(['read', 'idempotent'] as const)(
      `by a ${cause} is aborted and runs again with the same key, if it is %s`,
      async (effect) => {
        const { calls, state } = await cutBy(cause, { effect });
        expect(state.output).toBe('again');
        expect(calls.map(({ signal }) => signal.aborted)).toEqual([true, false]);
        expect(keysOf(calls).size).toBe(1);
      },
    );

    test.for([
      [{ decision: 'done', result: 'by hand' }, 'by hand', 1],
      [{ decision: 'failed', by: 'ops', reason: 'Bounced.' }, 'ops marked it as failed. Reason: Bounced.', 1],
      [{ decision: 'retry' }, 'again', 2],
    ] as const)(`by a ${cause} waits for a person if it is unsafe, who answers %j`, async ([answer, output, runs]) => {
      const { calls, state, session } = await cutBy(cause, {});
      expect(state).toMatchObject({ status: 'waiting', requests: [{ kind: 'in_doubt', tool: 'act' }] });
      expect(calls).toHaveLength(1);
      await session.answer(state.requests[0].id, answer);
      expect((await session.settled()).output).toContain(output);
      expect([calls.length, keysOf(calls).size]).toEqual([runs, 1]);
    });

    test.for([
      [true, 'found', 1],
      [false, 'again', 2],
    ] as const)(`by a ${cause} is settled by a reconcile that says done is %s`, async ([done, output, runs]) => {
      const asked: ToolCall[] = [];
      const { calls, state } = await cutBy(cause, {
        reconcile: (_args, call) => ({ done: asked.push(call) > 0 && done, result: 'found' }),
      });
      expect([state.output, calls.length, asked.length, keysOf([...calls, ...asked]).size]).toEqual([
        output,
        runs,
        1,
        1,
      ]);
    });
  }

  test.for([
    ['throws', () => Promise.reject(new Error('Billing is down.')), 'Billing is down.'],
    ['returns nothing', () => undefined as never, 'did not return { done }'],
  ] as const)('goes to a person if its reconcile %s', async ([, reconcile, trouble]) => {
    const { calls, state } = await cutBy('crash', { reconcile });
    expect(state.requests).toMatchObject([{ kind: 'in_doubt', message: expect.stringContaining(trouble) }]);
    expect(calls).toHaveLength(1);
  });

  test('is settled by its own late outcome, and the request then takes no answer', async () => {
    const { calls, first, state, session } = await cutBy('timeout', {});
    first.open('late');
    await eventOf(session, 'turn.ended');
    expect(await session.settled()).toMatchObject({ output: 'late', requests: [] });
    await expect(session.answer(state.requests[0].id, { decision: 'retry' })).rejects.toMatchObject({
      code: 'conflict',
    });
    expect(calls).toHaveLength(1);
  });

  test('has an outcome that comes after the turn logged, without changing the output', async () => {
    const { first, state, session } = await cutBy('timeout', {});
    await session.answer(state.requests[0].id, { decision: 'done', result: 'by hand' });
    await session.settled();
    first.open('late');
    expect((await eventOf(session, 'tool.late')).data.result).toBe('late');
    expect(await session.settled()).toMatchObject({ status: 'completed', output: 'by hand' });
  });

  test('by timeouts three times is an error that the model is told of', async () => {
    const stuck = tool({ name: 'stuck', effect: 'read', timeoutSeconds: 0.01, execute: () => hang() });
    const session = await (await openRuntime({ db: await newDb(), agents: [caller(stuck)] })).start('caller', 'Go');
    expect((await session.settled()).output).toContain('Timed out');
    expect(await fieldOf(session, 'tool.started', 'attempt')).toEqual([1, 2, 3]);
  });

  test('stays in doubt if a deploy then declares it safe', async () => {
    const started = latch();
    const db = await newDb();
    const old = await openRuntime({ db, agents: [caller(tool({ name: 'act', execute: () => hang(started.open) }))] });
    await old.start('caller', 'Go', { id: 's' });
    await started.opened;
    const next = await crashAndRestart(old, {
      db,
      agents: [caller(tool({ name: 'act', effect: 'read', execute: () => 'ran' }))],
    });
    expect((await next.session('s').settled()).requests).toMatchObject([{ kind: 'in_doubt' }]);
  });
});

onEachStore('a call', (newDb) => {
  test('that runs for longer than the lease is not started again by another worker', async () => {
    let runs = 0;
    const slow = tool({ name: 'slow', effect: 'read', execute: () => setTimeout(3200, `run ${++runs}`) });
    const options = { db: await newDb(), agents: [caller(slow)], leaseMs: 1500 };
    const [runtime] = [await openRuntime(options), await openRuntime(options)];
    expect((await (await runtime.start('caller', 'Go')).settled()).output).toBe('run 1');
    expect(runs).toBe(1);
  });

  test('is aborted by a cancel from another runtime, and is marked as possibly done', async () => {
    const started = latch<AbortSignal>();
    const db = await newDb();
    const act = tool({ name: 'act', execute: (_args, { signal }) => hang(() => started.open(signal)) });
    const session = await (await openRuntime({ db, agents: [caller(act)] })).start('caller', 'Go');
    const signal = await started.opened;
    await (await openRuntime({ db })).session(session.id).cancel();
    expect(await session.settled()).toMatchObject({ status: 'cancelled', requests: [] });
    expect(signal.aborted).toBe(true);
    expect(await fieldOf(session, 'tool.completed', 'error')).toMatchObject([
      { message: expect.stringContaining('may have taken effect') },
    ]);
  });
});
