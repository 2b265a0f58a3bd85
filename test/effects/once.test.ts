import { PerdureError, workflow } from 'perdure';
import { crashAtEveryCommit } from 'perdure/testing';
import { describe, expect, test, vi } from 'vitest';
import { keepUp } from '../../src/store/upkeep.js';
import { all } from '../operations/story.js';
import { project } from '../support/cli.js';
import { eventOf, latch, openRuntime } from '../support/runtime.js';
import { onEachStore, sqliteDb } from '../support/stores.js';
import { clerk, decide, openClerk, orders, outcomesOf, SPENDS } from './bank.js';

const stateOf = async (runtime, order = 'A') => (await runtime.once.get(`refund:${order}`)).state;

/** Leaves the key of order A in doubt, with no turn to settle it. */
async function orphan({ bank, start }, options = {}) {
  bank.lose = 1;
  const first = await start('A:5', { id: 'first', ...options });
  await first.settled();
  await first.cancel();
  await first.settled();
  return first;
}

onEachStore('a once key', (newDb) => {
  test('is paid once in one reply, across sessions and across workers, and later calls are told', async () => {
    const db = await newDb();
    const { bank, ledger, runtime, start, run } = await openClerk(db);
    await openRuntime({ db, agents: [bank.agent] });
    const twice = await run(['A:5', 'A:5'], { id: 'first' });
    expect(twice.output).toBe(
      '{"receipt":1} | This call did not run, because "refund:A" has already been done. This is the result of the earlier call:\n{"receipt":1}',
    );
    const other = await start('A:7');
    expect((await other.settled()).output).toMatch(/arguments differ.*"cents":5.*\n\{"receipt":1\}$/);
    expect(await outcomesOf(other)).toMatchObject([
      { result: { receipt: 1 }, reused: { key: 'refund:A', sessionId: 'first', differs: true } },
    ]);
    expect(await all(runtime.audit.entries({ session: other.id, kind: 'outcome' }))).toMatchObject([
      { outcome: 'reused' },
    ]);

    const states = await Promise.all(Array.from({ length: 24 }, (_, n) => run(`B${n % 3}`)));
    expect(states.filter(({ status }) => status !== 'completed')).toEqual([]);
    expect(ledger.map(({ order }) => order).sort()).toEqual(['A', 'B0', 'B1', 'B2']);
    await (await runtime.tenant('acme').start('clerk', orders('A'))).settled();
    expect(ledger).toHaveLength(5);
  });

  test('makes a second call wait with no worker, and lets it run if the first fails', async () => {
    const { bank, ledger, runtime, start } = await openClerk(await newDb());
    const [began, fail] = [latch(), latch()];
    bank.before = async ({ cents }) => {
      if (cents !== 1) return;
      began.open();
      await fail.opened;
      throw new Error('Declined.');
    };
    await start('A:1', { id: 'first' });
    await began.opened;
    const second = await start('A:2');
    expect((await eventOf(second, 'wait.started')).data.behind).toEqual({ once: 'refund:A', sessionId: 'first' });
    await vi.waitUntil(async () => (await second.state()).status === 'waiting' && runtime.core.worker?.active === 1);
    await expect(runtime.once.release('refund:A')).rejects.toThrow(/"first" still has the call/);
    fail.open();
    expect((await second.settled()).output).toBe('{"receipt":1}');
    expect(ledger).toEqual([{ order: 'A', cents: 2 }]);
  });

  test('in doubt holds others back until a person says, and the model hears of that in words', async () => {
    const { bank, ledger, runtime, start } = await openClerk(await newDb());
    bank.lose = 1;
    const first = await start('A');
    await first.settled();
    const second = await start('A');
    expect(await second.settled()).toMatchObject({ status: 'waiting', requests: [] });
    expect((await runtime.once.list({ open: true })).items).toMatchObject([{ state: 'in_doubt' }]);
    expect((await decide(first, { decision: 'done' })).output).toMatch(
      /^The call was cut off.*confirmed.*repeat it\.$/,
    );
    expect((await second.settled()).output).toMatch(/already been done. No result of the earlier call is known.$/);
    expect(ledger).toHaveLength(1);
  });

  test.each([
    ['done', 1],
    ['failed', 2],
  ])('whose doubt outlived its turn is asked about by later calls: %s', async (decision, payments) => {
    const opened = await openClerk(await newDb());
    await orphan(opened);
    const [second, third] = [await opened.start('A:5'), await opened.start('A:5')];
    expect((await third.settled()).requests).toMatchObject([
      { kind: 'in_doubt', args: { order: 'A', cents: 5 }, message: expect.stringContaining('session "first"') },
    ]);
    expect(await decide(second, { decision })).toMatchObject({ status: 'completed' });
    expect((await eventOf(third, 'turn.ended')).data.status).toBe('completed');
    expect(await outcomesOf(third, 'request.closed')).toHaveLength(1);
    expect(opened.ledger).toHaveLength(payments);
  });

  test('outlives its session, is listed in pages, and runs again after an audited release', async () => {
    const { ledger, runtime, run } = await openClerk(await newDb());
    await run(['A:5', 'B', "it's/../\u0000😀"], { id: 's', user: 'ann' });
    await runtime.remove('s');
    await run('A:5');
    expect(ledger).toHaveLength(3);
    const page = await runtime.once.list({ limit: 2 });
    const keys = [...page.items, ...(await runtime.once.list({ cursor: page.next })).items];
    expect(keys.map(({ key }) => key).sort()).toEqual(['refund:A', 'refund:B', "refund:it's/../\u0000😀"]);
    expect((await runtime.tenant('acme').once.list()).items).toEqual([]);
    expect(await runtime.once.release('refund:A', { by: 'ops', reason: 'Bounced' })).toMatchObject({
      state: 'done',
      sessionId: 's',
      tool: 'refund',
      args: { order: 'A', cents: 5 },
      user: 'ann',
    });
    await expect(runtime.once.release('refund:A')).rejects.toMatchObject({ code: 'not_found' });
    expect(await all(runtime.audit.entries({ actor: 'ops' }))).toMatchObject([
      { type: 'once.release', args: { key: 'refund:A', reason: 'Bounced' } },
    ]);
    await run('A:5');
    expect(ledger).toHaveLength(4);
  });

  test('moves to another store with its session', async () => {
    const from = await openClerk(undefined);
    await orphan(from);
    from.bank.before = ({ order }) => order === 'C' && Promise.reject(new Error('Declined.'));
    await from.run(['B', 'C']);
    from.bank.lose = 1;
    await from.run('D', { id: 'open' });
    const { ledger, runtime, run } = await openClerk(await newDb());
    await runtime.import((await all(from.runtime.export())).join(''));
    await decide(runtime.session('open'), { decision: 'done', result: 'Found.' });
    expect((await run(['B', 'C', 'D'])).output).toMatch(/\{"receipt":2\} \| \{"receipt":1\} \| .*\nFound.$/);
    expect((await run('A')).requests).toMatchObject([{ kind: 'in_doubt' }]);
    expect(ledger).toMatchObject([{ order: 'C' }]);
  });

  test('expires once it is done, but never while it is in doubt', async () => {
    const opened = await openClerk(await newDb(), {}, { onceDays: 1e-9 });
    const { ledger, runtime, run } = opened;
    await orphan(opened);
    await run('B');
    await vi.waitUntil(async () => (await runtime.once.list()).items.length === 1);
    await run('B');
    expect(ledger).toHaveLength(3);
    const { database } = runtime.core.store;
    await vi.waitUntil(() => keepUp(database).then(({ more }) => more));
    expect(await database.all('select state from perdure.effects')).toEqual([{ state: 'orphan' }]);
  });

  test('is in doubt if its session is removed in mid-call, or its turn was ended by a release without keys', async () => {
    const { bank, runtime, start } = await openClerk(await newDb(), SPENDS);
    await runtime.budgets.set('refunds', { units: 100 });
    bank.lose = 2;
    for (const id of ['A', 'B']) await (await start(`${id}:5`, { id })).settled();
    await runtime.remove('A', { force: true });
    const { database } = runtime.core.store;
    await database.all("update perdure.sessions set status = 'completed' where id = 'B'");
    await keepUp(database);
    expect(await database.all('select state from perdure.effects')).toEqual([{ state: 'orphan' }, { state: 'orphan' }]);
    expect(await runtime.budgets.get('refunds')).toMatchObject({ spentUnits: 10, reservedUnits: 0 });
  });
});

describe('a once key', () => {
  test('that is done asks no one, not even in a fork', async () => {
    const { ledger, start, run } = await openClerk(undefined, { approval: true });
    const first = await start('A');
    await decide(first, { decision: 'approve' });
    expect(await run('A')).toMatchObject({ status: 'completed', output: expect.stringContaining('already') });
    for (const effects of ['ask', 'live'])
      expect((await (await first.fork({ input: orders('A'), effects })).settled()).output).toContain('already');
    expect(ledger).toHaveLength(1);
  });

  test("tells another user's call only that it is done or in doubt", async () => {
    const opened = await openClerk(undefined);
    await opened.run('B:4217', { id: 'anns-own', user: 'ann' });
    await orphan(opened, { user: 'ann' });
    for (const user of ['bob', undefined]) {
      const session = await opened.start(['B:1', 'A:1'], { user });
      expect((await session.settled()).requests).toMatchObject([{ kind: 'in_doubt', args: null }]);
      const log = JSON.stringify((await all(session.events())).map(({ data }) => data));
      expect(log).toContain('has already been done');
      expect(log).not.toMatch(/receipt|"cents":(4217|5)|anns-own|"first"|"ann"/);
    }
  });

  test('is settled by the outcome of a call that finishes after its turn was cancelled', async () => {
    const { bank, ledger, runtime, start, run } = await openClerk(undefined);
    const [began, finish] = [latch(), latch()];
    bank.before = () => Promise.all([began.open(), finish.opened]);
    const first = await start('A');
    await began.opened;
    await first.cancel();
    await first.settled();
    expect(await stateOf(runtime)).toBe('in_doubt');
    finish.open();
    await eventOf(first, 'tool.late');
    expect((await run('A')).output).toContain('{"receipt":1}');
    expect(ledger).toHaveLength(1);
  });

  test('and its units are taken by a call that succeeds after a person has said that it failed', async () => {
    const { bank, ledger, runtime, start, run } = await openClerk(undefined, { ...SPENDS, timeoutSeconds: 0.01 });
    await runtime.budgets.set('refunds', { units: 100 });
    const finish = latch();
    bank.before = () => finish.opened;
    const first = await start('A:5');
    expect((await first.settled()).requests[0].message).toContain('may also still be running');
    await decide(first, { decision: 'failed' });
    finish.open();
    await eventOf(first, 'tool.late');
    expect((await run('A:5')).output).toMatch(/already been done. This is the result/);
    expect([ledger.length, await runtime.budgets.get('refunds')]).toMatchObject([
      1,
      { spentUnits: 5, reservedUnits: 0 },
    ]);
  });

  test.each([
    [false, 'paid 2'],
    [true, 'paid 1'],
  ])(
    'is waited for while its step is being undone; if the undoing fails (%s), the next gets: %s',
    async (fails, output) => {
      let payments = 0;
      const [undoing, undone] = [latch(), latch()];
      const compensate = () => Promise.all([undoing.open(), undone.opened]).then(() => fails && JSON.parse(''));
      const pay = workflow({
        name: 'pay',
        async run(ctx, fail) {
          const receipt = await ctx.step('pay', () => `paid ${++payments}`, { once: 'pay', compensate });
          return fail ? JSON.parse('') : receipt;
        },
      });
      const runtime = await openRuntime({ agents: [pay] });
      await runtime.start(pay, true);
      await undoing.opened;
      const second = await runtime.start(pay, false);
      await eventOf(second, 'wait.started');
      undone.open();
      expect((await second.settled()).output).toBe(output);
    },
  );

  test('is not freed by an expiry, which is no one saying that the call failed', async () => {
    const expiry = { in_doubt: { seconds: 0.01, decision: 'failed' } };
    const { bank, ledger, runtime, start } = await openClerk(undefined, {}, { expiry });
    bank.lose = 1;
    await eventOf(await start('A'), 'turn.ended');
    expect((await eventOf(await start('A'), 'tool.completed')).data.error).toMatchObject({ code: 'in_doubt' });
    expect([ledger.length, await stateOf(runtime)]).toEqual([1, 'in_doubt']);
  });

  test('stays in doubt if an idempotent call fails after an attempt that was cut off', async () => {
    const { bank, runtime, run } = await openClerk(undefined, { effect: 'idempotent' });
    bank.lose = 1;
    bank.before = () => {
      if (bank.ledger.length > 0) throw new Error('The bank is down.');
    };
    expect((await run('A')).output).toBe('Error: The bank is down.');
    expect(await stateOf(runtime)).toBe('in_doubt');
  });

  test('makes a tool or a step that is declared a read unsafe, so that a doubt is not run again', async () => {
    const { bank, ledger, run } = await openClerk(undefined, { effect: 'read' });
    bank.lose = 1;
    expect([(await run('A')).requests, ledger.length]).toMatchObject([[{ kind: 'in_doubt' }], 1]);
    const lost = () => Promise.reject(new PerdureError('outcome_unknown', 'Lost.'));
    const pay = workflow({ name: 'pay', run: (ctx) => ctx.step('pay', lost, { effect: 'read', once: 'pay' }) });
    const session = await (await openRuntime({ agents: [pay] })).start(pay);
    expect((await session.settled()).requests).toMatchObject([{ kind: 'in_doubt' }]);
  });

  test('follows what the tool did, and not what a hook or a guardrail made of it', async () => {
    const afterTool = ({ args, error }) => {
      if (args.order === 'A') throw new Error('Oops.');
      return error && { result: 'Never mind.' };
    };
    const guardrails = [
      { name: 'hide', on: 'result', check: ({ value }) => (value.receipt ? { block: 'No.' } : undefined) },
    ];
    const { bank, ledger, runtime, run } = await openClerk(undefined, {}, { hooks: { afterTool }, guardrails });
    bank.before = ({ order }) => order === 'B' && Promise.reject(new Error('Declined.'));
    await run(['A', 'B', 'C']);
    expect((await runtime.once.list()).items.map(({ key }) => key).sort()).toEqual(['refund:A', 'refund:C']);
    expect((await run('C')).output).toMatch(/^Error: .*withheld/);
    expect(ledger).toHaveLength(2);
  });

  test.each([
    [() => undefined, /It gave undefined/],
    [() => ' ', /not empty/],
    [() => 17, /It gave 17/],
    [() => 'k'.repeat(1001), /limit is 1000/],
    [() => 'pay:hunter2-hunter2', /holds a secret/],
    [() => Promise.reject(new Error('No order.')), /No order/],
  ])('that is amiss stops the call with the cause: %#', async (once, cause) => {
    const { ledger, run } = await openClerk(undefined, { once, approval: true }, { secrets: ['hunter2-hunter2'] });
    expect((await run('A')).output).toMatch(cause);
    expect(ledger).toEqual([]);
  });

  test('of a step gives the first result, and is freed by compensation of that step alone', async () => {
    const log: string[] = [];
    const pay = workflow({
      name: 'pay',
      async run(ctx, { order, fail }) {
        const receipt = await ctx.step('pay', () => log.push(`pay ${order}`), {
          once: `pay:${order}`,
          compensate: () => log.push(`undo ${order}`),
        });
        if (fail) throw new Error('Later.');
        return receipt;
      },
    });
    const runtime = await openRuntime({ agents: [pay] });
    const run = async (order, fail = false) => (await (await runtime.start(pay, { order, fail })).settled()).output;
    expect([await run('A'), await run('A', true), await run('A')]).toEqual([1, null, 1]);
    expect([await run('B', true), await run('B')]).toEqual([null, 4]);
    expect(log).toEqual(['pay A', 'pay B', 'undo B', 'pay B']);
  });

  test('that was lost while its turn was over is not run again by a retry of that turn', async () => {
    let [payments, down] = [0, true];
    const asked = latch();
    const pay = workflow({
      name: 'pay',
      run(ctx, first) {
        const act = () => (++payments === 1 ? Promise.reject(new PerdureError('outcome_unknown', 'Lost.')) : payments);
        const fail = async () => {
          await asked.opened;
          if (first && down) throw new Error('Down.');
        };
        return Promise.all([ctx.step('pay', act, { once: 'pay' }), ctx.step('other', fail, { effect: 'read' })]);
      },
    });
    const runtime = await openRuntime({ agents: [pay] });
    const first = await runtime.start(pay, true);
    await eventOf(first, 'request.opened').then(() => asked.open());
    expect((await first.settled()).status).toBe('failed');
    await decide(await runtime.start(pay, false), { decision: 'failed' });
    down = false;
    await first.retry();
    expect((await decide(first, { decision: 'retry' })).output).toEqual([2, null]);
    expect(payments).toBe(2);
  });

  test('is paid once after a crash at any commit', async () => {
    const crashes = await crashAtEveryCommit(async () => {
      const bank = clerk();
      return {
        agent: bank.agent,
        input: orders('A', 'A'),
        answer: () => ({ decision: bank.ledger.length > 0 ? 'done' : 'retry' }),
        check: ({ state }) => expect([state.status, bank.ledger.length]).toEqual(['completed', 1]),
      };
    });
    expect(crashes.length).toBeGreaterThan(8);
  });

  test('is listed, shown and released at the command line', async () => {
    const db = sqliteDb();
    await (await openClerk(db)).run('A:5', { id: 'first' });
    const { perdure } = project({}, { PERDURE_DB: db });
    expect((await perdure('once', 'ls')).stdout).toMatch(/refund:A +done +first +refund +\{"order":"A","cents":5\}/);
    expect((await perdure('once', 'show', 'refund:A')).stdout).toMatch(/sessionId +first/);
    expect((await perdure('once', 'release', 'refund:A')).stdout).toContain('Released');
    expect((await perdure('once', 'ls', '--json')).json()).toEqual([]);
  });
});
