import { PerdureError, tool, workflow } from 'perdure';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { strayKeyProblem } from '../../src/tool/edit.js';
import { all } from '../operations/story.js';
import { eventOf, openRuntime } from '../support/runtime.js';
import { onEachStore, sqliteDb } from '../support/stores.js';
import { decide, openClerk, SPENDS } from './bank.js';

const APPROVE = { decision: 'approve' };

onEachStore('an approved call', (newDb) => {
  test('is asked again if its facts have changed, with both shown, and holds no key meanwhile', async () => {
    let status = 'delivered';
    const recheck = ({ order }) => ({ order, status });
    const { ledger, runtime, start } = await openClerk(await newDb(), { approval: true, recheck });
    const session = await start('A');
    expect((await session.settled()).requests).toMatchObject([{ facts: { status: 'delivered' } }]);
    status = 'disputed';
    expect((await decide(session, APPROVE)).requests).toMatchObject([
      {
        kind: 'approval',
        facts: { status: 'disputed' },
        factsBefore: { status: 'delivered' },
        message: expect.stringMatching(/Then: .*delivered.* Now: .*disputed/),
      },
    ]);
    expect([ledger, (await runtime.once.list()).items]).toEqual([[], []]);
    expect((await decide(session, APPROVE)).status).toBe('completed');
    expect(ledger).toHaveLength(1);
  });

  test('whose tool is off is held, and runs when the tool is on', async () => {
    const { ledger, runtime, start } = await openClerk(await newDb(), { approval: true });
    const session = await start('A');
    await session.settled();
    await runtime.switches.off('tool', 'refund');
    expect(await decide(session, APPROVE)).toMatchObject({ status: 'waiting', held: { reason: 'switched_off' } });
    expect(ledger).toEqual([]);
    await runtime.switches.on('tool', 'refund');
    const state = await session.settled();
    expect([state.status, state.held, ledger.length]).toEqual(['completed', undefined, 1]);
  });
});

describe('recheck', () => {
  test('runs after a wait at the cap, and not for a key that was done meanwhile', async () => {
    let status = 'delivered';
    const { ledger, runtime, start } = await openClerk(undefined, { ...SPENDS, approval: true, recheck: () => status });
    await runtime.budgets.set('refunds', { units: 0 });
    const [first, second] = [await start('A'), await start('A')];
    expect((await decide(first, APPROVE)).requests).toMatchObject([{ kind: 'budget' }]);
    await second.settled();
    status = 'disputed';
    await runtime.budgets.set('refunds', { units: 5 });
    expect((await first.settled()).requests).toMatchObject([{ kind: 'approval', facts: 'disputed' }]);
    await decide(first, APPROVE);
    expect((await decide(second, APPROVE)).output).toContain('already been done');
    expect(ledger).toHaveLength(1);
  });

  test('notices a change in what is redacted, and takes no notice of the order of keys', async () => {
    let facts = { mail: 'ann@example.com', n: 1 };
    const { start } = await openClerk(
      undefined,
      { approval: true, recheck: () => facts },
      { guardrails: [{ redact: true }] },
    );
    const [first, second] = [await start('A'), await start('B')];
    await Promise.all([first.settled(), second.settled()]);
    facts = { n: 1, mail: 'ann@example.com' };
    expect((await decide(first, APPROVE)).status).toBe('completed');
    facts = { n: 1, mail: 'eve@example.com' };
    expect((await decide(second, APPROVE)).requests).toHaveLength(1);
    expect(JSON.stringify(await all(second.events()))).not.toContain('example.com');
  });

  test.each([
    [() => JSON.parse('{'), /its "recheck" failed: .*JSON/],
    [() => {}, /It gave nothing/],
    [() => ({ status: Promise.resolve(1) }), /hold a promise/],
    [() => new Response('{}'), /hold a Response/],
    [() => new Promise(() => {}), /its "recheck" failed: Timed out/],
  ])('that fails stops the call, and frees its key: %#', async (fail, cause) => {
    let looks = 0;
    const recheck = () => (++looks === 1 ? 'fine' : fail());
    const { ledger, runtime, start } = await openClerk(undefined, { approval: true, recheck, timeoutSeconds: 0.05 });
    expect((await decide(await start('A'), APPROVE)).output).toMatch(cause);
    expect([ledger, (await runtime.once.list()).items]).toEqual([[], []]);
  });

  test("of a workflow's approval asks again, is retried with its turn, and does not run in a replay", async () => {
    let status: string | undefined = 'delivered';
    const refunds = workflow({
      name: 'refunds',
      async run(ctx) {
        const { decision } = await ctx.approve('ok', { cents: 5 }, { recheck: () => status.toString() });
        await ctx.step('pay', () => (status = 'refunded'));
        return [decision, await ctx.receive('end')];
      },
    });
    const runtime = await openRuntime({ agents: [refunds] });
    const session = await runtime.start(refunds);
    await session.settled();
    status = 'disputed';
    expect((await decide(session, APPROVE)).requests).toMatchObject([{ facts: 'disputed', factsBefore: 'delivered' }]);
    status = undefined;
    expect((await decide(session, APPROVE)).error).toMatchObject({ code: 'recheck_failed' });
    status = 'disputed';
    await session.retry();
    expect(await session.settled()).toMatchObject({ status: 'waiting', requests: [] });
    expect(await runtime.check()).toMatchObject({ ok: true });
    await session.signal('end', 1);
    expect((await session.settled()).output).toEqual(['approve', 1]);
  });
});

describe('facts that change', () => {
  test.each([
    ['unsafe', 'approval'],
    ['idempotent', undefined],
  ])('before a second attempt at an %s call bring this request: %s', async (effect, kind) => {
    let status = 'delivered';
    const { bank, ledger, runtime, start } = await openClerk(undefined, {
      effect,
      approval: true,
      recheck: () => status,
    });
    bank.before = () => {
      if (status === 'disputed') return;
      status = 'disputed';
      throw new PerdureError('outcome_unknown', 'No reply, ref X9.');
    };
    const session = await start('A:5');
    let state = await decide(session, APPROVE);
    if (effect === 'idempotent') return expect([state.requests[0]?.kind, ledger.length]).toEqual([kind, 1]);
    expect(state.requests[0].message).toMatch(/refund:A.*ref X9/);
    state = await decide(session, { decision: 'retry' });
    expect([state.requests, ledger]).toMatchObject([[{ kind, facts: 'disputed' }], []]);
    await decide(session, { ...APPROVE, args: { order: 'B', cents: 2 } });
    expect(ledger).toEqual([{ order: 'B', cents: 2 }]);
    expect((await runtime.once.list()).items).toMatchObject([{ key: 'refund:B', state: 'done' }]);
  });

  test('before the first of two approvals do not let it count, even with an edit', async () => {
    let status = 'delivered';
    const { start } = await openClerk(undefined, { approval: true, approvals: 2, recheck: () => status });
    const session = await start('A:5');
    await session.settled();
    status = 'disputed';
    expect((await decide(session, { ...APPROVE, by: 'ann', args: { order: 'A', cents: 4 } })).requests).toMatchObject([
      { approvedBy: [], args: { cents: 4 }, facts: 'disputed', factsBefore: 'delivered' },
    ]);
  });

  test.each(['approve', 'deny'])(
    "while a workflow's approved step waits at a cap are put to a person: %s",
    async (decision) => {
      let status = 'delivered';
      const refunds = workflow({
        name: 'refunds',
        async run(ctx) {
          await ctx.approve('ok', { cents: 5 }, { recheck: () => status });
          await ctx.step('look', () => 1, { effect: 'read' });
          await ctx.step('pay', () => (status = 'refunded'), { spends: { refunds: 5 } });
          await ctx.step('mail', () => 'sent', { spends: { mails: 1 } });
        },
      });
      const runtime = await openRuntime({ agents: [refunds] });
      for (const name of ['refunds', 'mails']) await runtime.budgets.set(name, { units: 0 });
      const session = await runtime.start(refunds);
      await decide(session, APPROVE);
      status = 'disputed';
      await runtime.budgets.set('refunds', { units: 5 });
      const asked = [{ kind: 'approval', args: { cents: 5 }, facts: 'disputed' }];
      expect((await session.settled()).requests).toMatchObject(asked);
      expect((await decide(session, { ...APPROVE, args: { cents: 1 } })).requests).toMatchObject(asked);
      const { error } = await decide(session, { decision });
      if (decision === 'deny') return expect([error?.code, status]).toEqual(['denied', 'disputed']);
      // The payment itself has changed the facts, and later steps do not rest on them.
      await runtime.budgets.set('mails', { units: 1 });
      expect((await session.settled()).status).toBe('completed');
    },
  );

  const PAID = { spends: { refunds: 5 } };
  test.each([
    ['in a map', (ctx, pay) => ctx.map('orders', [1], (item) => item.step('pay', pay, PAID))],
    ['beside another step', (ctx, pay) => Promise.all([ctx.step('mail', () => 1), ctx.step('pay', pay, PAID)])],
    ['after a sleep', (ctx, pay) => ctx.sleep('nap', { ms: 1 }).then(() => ctx.step('pay', pay, PAID))],
    [
      'after a second approval',
      (ctx, pay) => ctx.approve('finance', {}, { recheck: () => 'solvent' }).then(() => ctx.step('pay', pay, PAID)),
    ],
  ])("before a workflow's payment %s are put to a person", async (_, goOn) => {
    let [status, payments] = ['delivered', 0];
    const run = (ctx) => ctx.approve('ok', {}, { recheck: () => status }).then(() => goOn(ctx, () => ++payments));
    const runtime = await openRuntime({ agents: [workflow({ name: 'refunds', run })] });
    await runtime.budgets.set('refunds', { units: 0 });
    const session = await runtime.start('refunds');
    while ((await session.settled()).requests[0]?.kind !== 'budget')
      for (const { id } of (await session.state()).requests) await session.answer(id, APPROVE);
    status = 'disputed';
    await runtime.budgets.set('refunds', { units: 5 });
    expect([(await session.settled()).requests, payments]).toMatchObject([[{ tool: 'ok', facts: 'disputed' }], 0]);
    expect([(await decide(session, APPROVE)).status, payments]).toEqual(['completed', 1]);
  });

  test('are not approved by an expiry, and the audit gives them, with the key and the units', async () => {
    const statuses = ['delivered'];
    const approvalExpiry = { seconds: 0.01, decision: 'approve' };
    const recheck = () => statuses.shift() ?? 'disputed';
    const { ledger, runtime, start } = await openClerk(undefined, {
      ...SPENDS,
      approval: true,
      approvalExpiry,
      recheck,
    });
    await runtime.budgets.set('refunds', { units: 5 });
    const session = await start('A:5');
    const again = await eventOf(session, 'request.opened', (await eventOf(session, 'request.answered')).seq);
    expect([again.data.factsBefore, again.data.expiresAt, ledger]).toEqual(['delivered', undefined, []]);
    await decide(session, APPROVE);
    expect((await all(runtime.audit.entries({ session: session.id }))).flatMap(({ reason }) => reason ?? [])).toEqual([
      'Its facts: "delivered"',
      'No one answered in time.',
      'Its facts: "disputed"',
      'Its key is "refund:A". It spends {"refunds":5}.',
    ]);
  });
});

test("a deploy that wants two approvers binds a workflow's open request, but not one that was acted on", async () => {
  const db = sqliteDb();
  const deploy = (approvals) => {
    async function run(ctx) {
      await ctx.approve('ok', {}, { approvals });
      await ctx.step('pay', () => 1);
      return ctx.receive('end');
    }
    return openRuntime({ db, agents: [workflow({ name: 'refunds', run })] });
  };
  const before = await deploy(1);
  await (await before.start('refunds', null, { id: 'open' })).settled();
  await decide(await before.start('refunds', null, { id: 'paid' }), { ...APPROVE, by: 'ann' });
  await before.close();
  const after = await deploy(2);
  expect((await decide(after.session('open'), { ...APPROVE, by: 'ann' })).requests).toMatchObject([
    { approvedBy: ['ann'] },
  ]);
  await after.session('paid').signal('end', 'over');
  expect((await after.session('paid').settled()).output).toBe('over');
});

describe('an edit', () => {
  const input = z.object({ order: z.string(), cents: z.int().refine((cents) => cents !== 13, 'unlucky') });

  test('that does not fit is refused with the field, even by a process without the tool, and the request stays', async () => {
    const db = sqliteDb();
    const { ledger, runtime, start } = await openClerk(db, { approval: true, input, ...SPENDS });
    await runtime.budgets.set('refunds', { units: 500 });
    const session = await start('A:500');
    const { requests } = await session.settled();
    const elsewhere = (await openRuntime({ db, worker: false })).session(session.id);
    const edit = (where, args) => where.answer('r1', { decision: 'approve', args, by: 'ops' });
    for (const where of [session, elsewhere]) {
      await expect(edit(where, { order: 'A', cents: 'five' })).rejects.toThrow(/r1 stays open. cents: /);
      await expect(edit(where, { order: 'A', cents: 500, cnets: 5 })).rejects.toThrow(/cnets: .*Did you mean "cents"/);
      await expect(edit(where, { cents: 5 })).rejects.toThrow(/order/);
    }
    await expect(edit(session, { order: 'A', cents: 13 })).rejects.toThrow(/cents: unlucky/);
    expect((await session.state()).requests).toEqual(requests);

    // Only the worker knows this rule.
    await edit(elsewhere, { order: 'A', cents: 13 });
    expect((await session.settled()).requests).toMatchObject([
      { args: { cents: 500 }, message: expect.stringMatching(/edit that ops made was not used. cents: unlucky/) },
    ]);
    await decide(session, { ...APPROVE, args: { order: 'B', cents: 5 } });
    expect(ledger).toEqual([{ order: 'B', cents: 5 }]);
    expect((await runtime.once.list()).items).toMatchObject([{ key: 'refund:B', spends: { refunds: 5 } }]);
  });

  const line = z.object({ sku: z.string() });
  test.each([
    [z.object({ lines: z.array(line) }), { lines: [{ sku: 'a' }, { sku: 'b', qty: 1 }] }, 'lines.1.qty'],
    [z.object({ to: line.nullable() }), { to: { sku: 'a', skew: 1 } }, 'to.skew'],
    [z.object({ a: line.meta({ id: 'Line' }) }), { a: { constructor: 1 } }, 'a.constructor'],
    [z.object({ to: z.union([line, z.object({ iban: z.string() })]) }), { to: { iban: 'x' } }, undefined],
    [
      z.object({ tags: z.record(z.string(), z.string()), any: z.unknown() }),
      { tags: { a: 'b' }, any: { c: 1 } },
      undefined,
    ],
    [z.looseObject({ a: z.number() }), { a: 1, b: 2 }, undefined],
    [z.object({ a: z.number() }), { a: 2, models: 'own' }, undefined],
    [z.object({ a: z.number() }), { a: 1, models: 'changed' }, 'models'],
  ])('is searched for keys that the schema lacks: %#', (input, edit, path) => {
    const { json } = tool({ name: 't', input, execute() {} }).schema;
    expect(strayKeyProblem(json, edit, { models: 'own' })?.split(':')[0]).toBe(path);
  });
});

describe('two approvers', () => {
  test('must be different people who saw the same arguments, and the audit names both', async () => {
    const { ledger, runtime, start } = await openClerk(undefined, { approval: true, approvals: 2 });
    const session = await start('A:500');
    await expect(decide(session, APPROVE)).rejects.toThrow(/say who you are/);
    expect((await decide(session, { ...APPROVE, by: 'ann' })).requests).toMatchObject([
      { approvals: 2, approvedBy: ['ann'] },
    ]);
    await expect(decide(session, { ...APPROVE, by: ' Ann' })).rejects.toThrow(/already approved/);
    expect((await decide(session, { ...APPROVE, by: 'bob', args: { order: 'A', cents: 900 } })).requests).toMatchObject(
      [{ approvedBy: ['bob'], args: { cents: 900 } }],
    );
    expect(ledger).toEqual([]);
    await decide(session, { ...APPROVE, by: 'ann' });
    expect(ledger).toEqual([{ order: 'A', cents: 900 }]);
    expect(await all(runtime.audit.entries({ kind: 'call', actor: 'ann' }))).toMatchObject([{ allowedBy: 'bob, ann' }]);
  });

  test('start again when the facts change, may deny, and are not stood in for by an expiry', async () => {
    let status = 'delivered';
    const expiry = { approval: { seconds: 0.001, decision: 'approve' } };
    const { ledger, start } = await openClerk(
      undefined,
      { approval: true, approvals: 2, recheck: () => status },
      { expiry },
    );
    const session = await start('A');
    await decide(session, { ...APPROVE, by: 'ann' });
    status = 'disputed';
    expect((await decide(session, { ...APPROVE, by: 'bob' })).requests).toMatchObject([{ approvedBy: [] }]);
    await decide(session, { ...APPROVE, by: 'bob' });
    expect((await decide(session, { decision: 'deny', by: 'bob' })).output).toContain('denied by bob');
    expect(ledger).toEqual([]);
  });

  test.each([
    [{ approvals: 2 }, /needs "approval" too/],
    [{ approval: true, approvals: true }, /how many people/],
    [{ approval: true, approvals: 2, approvalExpiry: { seconds: 1, decision: 'approve' } }, /expiry cannot approve/],
    [{ once: 'refund' }, /"once" must be a function/],
  ])('and keys are checked where the tool is defined: %#', (options, cause) => {
    expect(() => tool({ name: 't', execute() {}, ...options })).toThrow(cause);
  });
});

test("a workflow's approval takes two people and a schema, and lasts while its step is off", async () => {
  const options = { approvals: 2, schema: z.object({ cents: z.int() }) };
  const refunds = workflow({
    name: 'refunds',
    async run(ctx) {
      const { args } = await ctx.approve('ok', { cents: 500 }, options);
      return ctx.step('pay', () => args);
    },
  });
  const runtime = await openRuntime({ agents: [refunds] });
  const session = await runtime.start(refunds);
  await expect(decide(session, { ...APPROVE, by: 'ann', args: { cents: 500, cnets: 5 } })).rejects.toThrow(/cnets/);
  await decide(session, { ...APPROVE, by: 'ann', args: { cents: 5 } });
  await runtime.switches.off('tool', 'pay');
  expect((await decide(session, { ...APPROVE, by: 'bob' })).held).toMatchObject({ reason: 'switched_off' });
  await runtime.switches.on('tool', 'pay');
  expect((await session.settled()).output).toEqual({ cents: 5 });
});
