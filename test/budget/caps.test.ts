import { agent, type RuntimeOptions, workflow } from 'perdure';
import { expect, test } from 'vitest';
import { project } from '../support/cli.js';
import { mockProvider } from '../support/provider.js';
import { eventOf, openRuntime } from '../support/runtime.js';
import { openServer } from '../support/server.js';
import { onEachStore, sqliteDb } from '../support/stores.js';

/** Each call reserves ten cents, and costs five. */
async function shop(db: string, options: RuntimeOptions = {}) {
  const provider = await mockProvider(() => ({ text: 'Done.', usage: { input: 10, output: 50 } }));
  const model = provider.model('compat', { price: { input: 0, output: 1000 }, maxOutputTokens: 100 });
  const clerk = agent({ name: 'clerk', model });
  const team = workflow({
    name: 'team',
    uses: [clerk],
    run: (ctx, budget: string | null) =>
      ctx.map('all', [1, 2, 3], (each) => each.run('ask', clerk, 'Hi', { budget: budget ?? undefined })),
  });
  return { provider, model, runtime: await openRuntime({ db, agents: [clerk, team], ...options }) };
}

onEachStore('a budget', (newDb) => {
  test.each([
    ['usd', 0.12, 1],
    ['tokens', 10, 10_000],
  ])('in %s makes a session wait and ask, and raising it resumes the session', async (unit, low, high) => {
    const { runtime, provider } = await shop(await newDb());
    await runtime.budgets.set('b', { [unit]: low });
    const paid = unit === 'usd' ? 1 : 0;
    if (paid) await (await runtime.start('clerk', 'Hi', { budget: 'b' })).settled();
    const session = await runtime.start('clerk', 'Hi', { budget: 'b' });
    expect((await session.settled()).requests).toMatchObject([
      { kind: 'budget', args: { budget: 'b', unit, cap: low } },
    ]);
    expect(provider.requests).toHaveLength(paid);
    await runtime.budgets.set('b', { [unit]: high });
    expect((await session.settled()).output).toBe('Done.');
    expect(await runtime.budgets.get('b')).toMatchObject({ spentTokens: 60 * (paid + 1), reservedUsd: 0 });
  });

  test('asks again after a retry without room, and stops the turn when denied', async () => {
    const { runtime, provider } = await shop(await newDb());
    const session = await runtime.start('clerk', 'Hi', { budget: { usd: 0.01 } });
    for (const decision of ['retry', 'deny'] as const)
      await session.answer((await session.settled()).requests[0].id, { decision });
    expect(await session.settled()).toMatchObject({ status: 'stopped', stopReason: 'budget' });
    expect(provider.requests).toEqual([]);
  });

  test("of one session binds its children and forks, and is raised by the request's name", async () => {
    const { runtime, provider } = await shop(await newDb());
    const session = await runtime.start('team', null, { budget: { usd: 0.15 } });
    const { args } = (await eventOf(session, 'request.opened')).data;
    expect(provider.requests).toHaveLength(2);
    await runtime.budgets.set(Object(args).budget, { usd: 0.2 });
    expect((await eventOf(session, 'turn.ended')).data.status).toBe('completed');
    const fork = await session.fork({ input: null });
    expect((await fork.settled()).requests[0].args).toMatchObject({ cap: 0.2, spent: 0.15 });
  });

  test('of a tenant binds all of its sessions, and no other tenant', async () => {
    const { runtime } = await shop(await newDb());
    await runtime.tenant('a').budgets.set('@tenant', { usd: 0.1 });
    const statuses = [];
    for (const name of ['a', 'a', 'b', 'b'])
      statuses.push((await (await runtime.tenant(name).start('clerk', 'Hi')).settled()).status);
    expect(statuses).toEqual(['completed', 'waiting', 'completed', 'completed']);
  });

  test.each(['day', 'month'] as const)('for each %s resumes a session when the period ends', async (per) => {
    const { runtime } = await shop(await newDb());
    const { resetsAt } = await runtime.budgets.set('b', { usd: 0.1, per });
    expect(new Date(Number(resetsAt)).toISOString()).toMatch(per === 'day' ? /T00:00:00.000Z/ : /-01T00:00:00.000Z/);
    await (await runtime.start('clerk', 'Hi', { budget: 'b' })).settled();
    await runtime.core.store.database.all('update perdure.budgets set resets_at = NOW_MS + 700 returning key');
    const session = await runtime.start('clerk', 'Hi', { budget: 'b' });
    const ended = await eventOf(session, 'turn.ended');
    expect(ended.data.output).toBe('Done.');
    expect(await runtime.budgets.get('b')).toMatchObject({ spentUsd: 0.05, resetsAt });
  });

  test('that was never made allows nothing, until it is', async () => {
    const { runtime, provider } = await shop(await newDb());
    await expect(runtime.start('clerk', 'Hi', { budget: 'typo' })).rejects.toThrow('There is no budget "typo"');
    const session = await runtime.start('team', 'typo');
    expect((await session.settled()).requests[0]).toMatchObject({
      args: { budget: 'typo', cap: 0 },
      message: expect.stringContaining('There is no budget "typo"'),
    });
    expect(provider.requests).toEqual([]);
    await runtime.budgets.set('typo', { usd: 1 });
    expect((await eventOf(session, 'turn.ended')).data.status).toBe('completed');
  });

  test("in dollars refuses at the start an unpriced model, even a child's fallback", async () => {
    const { model, provider } = await shop(sqliteDb());
    const child = agent({ name: 'child', model, fallbacks: [provider.model('compat', { id: 'compat/free' })] });
    const runtime = await openRuntime({ db: await newDb(), agents: [agent({ name: 'top', model, tools: [child] })] });
    await runtime.budgets.set('b', { usd: 1 });
    await runtime.tenant('t').budgets.set('@tenant', { usd: 1 });
    const refusal = /"compat\/free" has no known price.*price: \{ input/;
    for (const budget of ['b', { usd: 1 }])
      await expect(runtime.start('top', 'Hi', { budget })).rejects.toThrow(refusal);
    await expect(runtime.tenant('t').start('top', 'Hi')).rejects.toThrow(refusal);
    expect((await runtime.sessions()).items).toEqual([]);
    expect((await (await runtime.start('top', 'Hi', { budget: { tokens: 9000 } })).settled()).output).toBe('Done.');
  });

  test('agrees with the cost by role, model and agent', async () => {
    const { provider } = await shop(sqliteDb());
    const priced = (id: string, output: number) => provider.model('compat', { id, price: { input: 0, output } });
    const models = { planning: priced('compat/big', 1000), bulk: priced('compat/small', 100) };
    const [lead, hand] = ['planning', 'bulk'].map((role) => agent({ name: `${role}-agent`, model: { role } }));
    const job = workflow({
      name: 'job',
      uses: [lead, hand],
      run: (ctx) => ctx.map('all', [lead, hand, hand], (each, who) => each.run('ask', who, 'Hi')),
    });
    const { runtime, client, url } = await openServer({ db: await newDb(), agents: [job], models });
    await runtime.budgets.set('b', { usd: 100 });
    const session = await runtime.start(job, null, { budget: 'b' });
    const { id, usage } = await session.settled();
    const cost = await runtime.cost(id);
    expect(cost).toMatchObject({
      total: usage,
      byRole: [
        { role: 'planning', usd: 0.05 },
        { role: 'bulk', usd: 0.01, steps: 2 },
      ],
      byModel: [{ model: 'compat/big' }, { model: 'compat/small' }],
    });
    expect((await runtime.budgets.get('b')).spentUsd).toBe(cost.total.usd);
    expect(await client().cost(id)).toEqual(cost);
    expect((await runtime.cost(String((await eventOf(session, 'child.started')).data.sessionId))).total.usd).toBe(0.05);
    expect((await runtime.cost((await session.fork()).id)).total.usd).toBe(0);
    expect((await project().perdure('cost', id, '--url', url)).stdout).toMatch(/role +bulk +2 +20 +100 +\$0\.0100/);
  });
});

test('perdure budget sets, shows and lists, and refuses what is no cap', async () => {
  const { perdure } = project();
  const expected = { name: 'team', usd: 2.5, spentUsd: 0, reservedUsd: 0 };
  expect((await perdure('budget', 'set', 'team', '--usd', '2.50', '--json')).json()).toMatchObject(expected);
  const [shown, listed, ...wrong] = await Promise.all([
    perdure('budget', 'show', 'team', '--json'),
    perdure('budget', 'ls'),
    perdure('budget', 'show', 'teem'),
    perdure('budget', 'set', 'team', '--usd', '-1'),
    perdure('budget', 'set', 'team'),
  ]);
  expect(shown.json()).toMatchObject(expected);
  expect(listed.stdout).toMatch(/team +\$2\.50/);
  expect(wrong.map(({ status }) => status)).toEqual([2, 2, 2]);
  expect(wrong[0].stderr).toContain('Did you mean "team"?');
});

test('over HTTP only an admin sets a budget', async () => {
  const { client, newKey } = await openServer();
  const [admin, operator] = [await newKey('admin'), await newKey('operator')].map(({ key }) => client({ key }).budgets);
  await expect(operator.set('b', { usd: 1 })).rejects.toMatchObject({ code: 'forbidden' });
  await admin.set('@tenant', { usd: 1, tokens: 5 });
  const changed = await admin.set('@tenant', { tokens: null });
  expect(changed).toMatchObject({ usd: 1, tokens: null });
  expect([await operator.get('@tenant'), await operator.list()]).toEqual([changed, [changed]]);
});
