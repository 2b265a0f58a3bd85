import { workflow } from 'perdure';
import { evaluate } from 'perdure/evals';
import { describe, expect, test } from 'vitest';
import { project } from '../support/cli.js';
import { eventOf, latch, openRuntime } from '../support/runtime.js';
import { onEachStore, sqliteDb } from '../support/stores.js';
import { decide, openClerk, orders, outcomesOf, SPENDS } from './bank.js';

async function openCapped(db, caps, options = {}) {
  const opened = await openClerk(db, { ...SPENDS, ...options });
  await opened.runtime.budgets.set('refunds', caps);
  const units = async () => {
    const { spentUnits, reservedUnits } = await opened.runtime.budgets.get('refunds');
    return [spentUnits, reservedUnits];
  };
  return { ...opened, units };
}

onEachStore('a cap on units', (newDb) => {
  test('is never passed by sessions on two workers, and those left over go on when it is raised', async () => {
    const db = await newDb();
    const { bank, ledger, runtime, start, units } = await openCapped(db, { units: 50 });
    await openRuntime({ db, agents: [bank.agent] });
    const sessions = await Promise.all(Array.from({ length: 12 }, (_, n) => start(`O${n}:10`)));
    const waiting = (await Promise.all(sessions.map((each) => each.settled()))).flatMap(({ requests }) => requests);
    expect([ledger.length, waiting.length, await units()]).toEqual([5, 7, [50, 0]]);
    expect(waiting[0]).toMatchObject({ kind: 'budget', args: { budget: 'refunds', unit: 'units', needed: 10 } });
    // A call that waits at the cap has not taken its key.
    expect((await runtime.once.list()).items).toHaveLength(5);

    const denied = await decide(runtime.session(waiting[0].sessionId), { decision: 'deny', by: 'ops' });
    expect(denied.output).toMatch(/^Error: Budget "refunds" has used 50 of 50.*declined by ops/);
    await runtime.budgets.set('refunds', { units: 1000 });
    await Promise.all(sessions.map((each) => each.settled()));
    expect([ledger.length, await units()]).toEqual([11, [110, 0]]);
  });

  test('keeps the units of a call in doubt, and gives them to one that waits if it failed', async () => {
    const { bank, start, units } = await openCapped(await newDb(), { units: 10 }, { once: undefined });
    bank.lose = 1;
    const first = await start('A:8');
    await first.settled();
    expect(await units()).toEqual([0, 8]);
    const second = await start('B:8');
    expect((await eventOf(second, 'wait.started')).data.behind).toEqual({ budget: 'refunds' });
    await decide(first, { decision: 'failed' });
    expect((await second.settled()).status).toBe('completed');
    expect(await units()).toEqual([8, 0]);
  });

  test('starts afresh each day, and does not give the new day what the last one spent in doubt', async () => {
    const { bank, runtime, start, units } = await openCapped(await newDb(), { units: 10, per: 'day' });
    bank.lose = 1;
    const first = await start('A:8');
    await first.settled();
    await first.cancel();
    await first.settled();
    expect(await units()).toEqual([8, 0]);
    const second = await start('B:8');
    const [{ id, expiresAt }] = (await second.settled()).requests;
    expect(Math.abs(Number(expiresAt) - Number((await runtime.budgets.get('refunds')).resetsAt))).toBeLessThan(1000);

    const { database } = runtime.core.store;
    await database.all('update perdure.budgets set resets_at = resets_at - 86400000');
    await database.all('update perdure.effects set charged_at = charged_at - 86400000');
    await second.answer(id, { decision: 'retry' });
    await second.settled();
    await decide(await start('A:2'), { decision: 'failed' });
    expect(await units()).toEqual([10, 0]);
  });
});

describe('units', () => {
  test('are drawn from all of several budgets or from none, and not by a call that fails or is reused', async () => {
    const spends = ({ cents }) => ({ refunds: cents, calls: 1 });
    const { bank, runtime, run, units } = await openCapped(undefined, { units: null }, { spends });
    await runtime.budgets.set('calls', { units: 1 });
    bank.before = ({ order }) => order === 'X' && Promise.reject(new Error('Declined.'));
    for (const refund of ['X:3', 'A:5', 'A:5']) await run(refund);
    expect((await run('B:7')).requests).toMatchObject([{ args: { budget: 'calls' } }]);
    expect(await units()).toEqual([5, 0]);
  });

  test('that a slow call holds bring a request, which ends by itself when they come back', async () => {
    const { bank, start } = await openCapped(undefined, { units: 10 });
    const [began, fail] = [latch(), latch()];
    bank.before = ({ order }) => order === 'A' && Promise.all([began.open(), fail.opened]).then(() => JSON.parse(''));
    await start('A:8');
    await began.opened;
    const second = await start('B:8');
    expect((await eventOf(second, 'request.opened')).data.message).toContain('hold 8 more');
    fail.open();
    expect((await eventOf(second, 'turn.ended')).data.status).toBe('completed');
    expect(await outcomesOf(second, 'request.answered')).toMatchObject([{ by: 'budget' }]);
  });

  test.each([
    [() => ({ refunds: -1 }), /"refunds" is -1/],
    [() => ({ refunds: 19.99 }), /is 19.99.*cents/],
    [() => ({ refunds: '5' }), /is '5'/],
    [() => ({ refunds: Number.NaN }), /is NaN/],
    [() => ({ refunds: undefined }), /is undefined/],
    [() => new Map([['refunds', 5]]), /an amount for each budget/],
    [() => undefined, /It gave undefined/],
    [() => JSON.parse('{'), /its "spends" failed: .*JSON/],
    [() => ({ refunds: 1, refnuds: 0 }), /budget set refnuds --units/],
    [() => ({ dollars: 1 }), /"dollars", whose units have not been set/],
  ])('that are amiss stop the call with the cause, before anyone is asked: %#', async (spends, cause) => {
    const { ledger, runtime, run, units } = await openCapped(undefined, { units: 10 }, { spends, approval: true });
    await runtime.budgets.set('dollars', { usd: 10 });
    expect((await run('A')).output).toMatch(cause);
    expect([ledger, await units(), (await runtime.once.list()).items]).toEqual([[], [0, 0], []]);
  });

  test("are counted once for a step's attempts", async () => {
    let attempts = 0;
    const act = () => (++attempts < 3 ? JSON.parse('') : 'sent');
    const options = { spends: { mails: 4 }, retry: { attempts: 3, firstSeconds: 0.001 } };
    const mail = workflow({ name: 'mail', run: (ctx) => ctx.step('send', act, options) });
    const runtime = await openRuntime({ agents: [mail] });
    await runtime.budgets.set('mails', { units: 4 });
    expect((await (await runtime.start(mail)).settled()).output).toBe('sent');
    expect(await runtime.budgets.get('mails')).toMatchObject({ units: 4, spentUnits: 4, reservedUnits: 0 });
  });

  test('and keys are not taken by a simulation', async () => {
    const { bank, ledger, runtime, units } = await openCapped(undefined, { units: 1 });
    await evaluate(runtime, {
      agent: bank.agent,
      dataset: [{ input: orders('A:5') }],
      scorers: [],
      simulation: { live: ['refund'] },
    });
    expect([ledger.length, await units(), (await runtime.once.list()).items]).toEqual([1, [0, 0], []]);
  });

  test('are set and shown at the command line', async () => {
    const db = sqliteDb();
    const { perdure } = project({}, { PERDURE_DB: db });
    expect((await perdure('budget', 'set', 'refunds', '--units', '500', '--per', 'day')).stdout).toContain('UNIT CAP');
    const { run, runtime } = await openClerk(db, SPENDS);
    await run('A:120');
    const shown = (await perdure('budget', 'show', 'refunds', '--json')).json();
    expect(shown).toMatchObject({ units: 500, spentUnits: 120, reservedUnits: 0, per: 'day' });
    for (const units of [-1, 0.5]) await expect(runtime.budgets.set('refunds', { units })).rejects.toThrow(/"units"/);
    await expect(runtime.budgets.set('@user', { units: 1 })).rejects.toThrow(/takes no "units"/);
  });
});
