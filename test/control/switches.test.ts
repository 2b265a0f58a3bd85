import { workflow } from 'perdure';
import { expect, test, vi } from 'vitest';
import { project } from '../support/cli.js';
import { eventOf, openRuntime } from '../support/runtime.js';
import { billing, echo, openServer } from '../support/server.js';
import { onEachStore, sqliteDb } from '../support/stores.js';

const FILE = `
  import { workflow } from 'perdure';
  const child = workflow({ name: 'child', run: () => 'ran' });
  export default workflow({ name: 'parent', uses: [child], run: (ctx) => ctx.run('go', child) });`;

onEachStore('a switch', (newDb) => {
  test('turned in another process holds an approved call until the tool is on', async () => {
    const db = await newDb();
    const { perdure } = project({}, { PERDURE_DB: db });
    const { support, charges } = billing();
    const runtime = await openRuntime({ db, agents: [support] });
    const session = await runtime.start(support, 'charge');
    const [request] = (await session.settled()).requests;
    const isOff = () => runtime.core.controls.get('default', 'tool:charge') !== undefined;

    await perdure('off', 'tool', 'charge', '--by', 'ops', '--reason', 'Incident');
    await vi.waitUntil(isOff, 10_000);
    await session.answer(request.id, { decision: 'approve' });
    expect((await eventOf(session, 'session.held')).data.reason).toBe('switched_off');
    const listed = (await perdure('switches', '--json')).json();
    expect(listed).toMatchObject([{ kind: 'tool', name: 'charge', by: 'ops', reason: 'Incident' }]);
    expect(charges).toEqual([]);

    await perdure('on', 'tool', 'charge');
    await session.settled();
    expect(charges).toHaveLength(1);

    await perdure('off', 'tool', 'charge');
    await vi.waitUntil(isOff, 10_000);
    const { seq } = await session.state();
    await session.send('charge');
    expect((await eventOf(session, 'tool.completed', seq)).data.error?.code).toBe('tool_off');
  });

  test.each([
    ['agent', 'looper'],
    ['tenant', 'acme'],
  ] as const)('takes a running session of one %s off its worker, and gives it back', async (kind, name) => {
    const db = await newDb();
    let [steps, stop] = [0, false];
    const looper = workflow({
      name: 'looper',
      async run(ctx) {
        for (let index = 0; ; index++) if (await ctx.step(`s${index}`, () => ++steps > 0 && stop)) return index + 1;
      },
    });
    const worker = await openRuntime({ db, agents: [looper, echo] });
    const operator = (await openRuntime({ db, agents: [looper], worker: false })).tenant('acme');
    const session = await operator.start(looper);
    await eventOf(session, 'step.completed');
    expect(await (await openRuntime({ db })).tenant('acme').switches.off(kind, name, { reason: 'Why' })).toBe(true);
    const held = () => worker.core.store.database.all('select uid from perdure.sessions where owner is not null');
    await vi.waitUntil(async () => (await held()).length === 0, 10_000);

    const stoppedAt = steps;
    await expect(operator.start(looper)).rejects.toThrow(`The ${kind} "${name}" has been turned off. Reason: Why`);
    expect((await (await worker.start(echo, 'others run')).settled()).output).toBe('others run');
    expect(steps).toBe(stoppedAt);
    stop = true;
    await operator.switches.on(kind, name);
    expect((await session.settled()).output).toBe(steps);
  });

  test("is one tenant's unless it is for all, and then no tenant can lift it", async () => {
    const runtime = await openRuntime({ db: await newDb(), agents: [echo] });
    await runtime.tenant('a').switches.off('agent', 'echo');
    expect(await runtime.tenant('a').switches.off('agent', 'echo')).toBe(false);
    await runtime.tenant('b').start(echo);
    expect(await runtime.tenant('b').switches.list()).toEqual([]);
    await runtime.globalSwitches.off('agent', 'echo');
    await expect(runtime.tenant('b').start(echo)).rejects.toMatchObject({
      code: 'forbidden',
      message: expect.stringContaining('--all-tenants'),
    });
    await expect(runtime.tenant('b').switches.on('agent', 'echo')).rejects.toThrow('off for every tenant');
    expect((await runtime.globalSwitches.list()).map(({ tenant }) => tenant)).toEqual(['*', 'a']);
  });
});

test('perdure run says that a child is off rather than wait for it, and resume finishes once it is on', async () => {
  const db = sqliteDb();
  const { switches } = await openRuntime({ db });
  const { perdure } = project({ 'flow.mjs': FILE }, { PERDURE_DB: db });
  await switches.off('agent', 'child');
  const { status, stderr } = await perdure('run', 'flow.mjs', 'Go', '--session', 's');
  expect([status, stderr]).toEqual([1, expect.stringContaining('perdure on agent child')]);
  await switches.on('agent', 'child');
  expect((await perdure('resume', 'flow.mjs', 's', '--json')).json().output).toBe('ran');
});

test("a tenant's admin turns its own switches, but cannot end a suspension or reach another tenant", async () => {
  const { runtime, client, newKey } = await openServer();
  const { switches } = client({ key: (await newKey('admin', 'acme', 'acme-admin')).key });
  await switches.off('tenant', 'acme');
  expect(await switches.list()).toMatchObject([{ kind: 'tenant', name: 'acme', by: 'acme-admin' }]);
  expect(await switches.on('tenant', 'acme')).toBe(true);
  await runtime.tenant('acme').switches.off('tenant', 'acme');
  await switches.off('tenant', 'acme');
  await expect(switches.on('tenant', 'acme')).rejects.toMatchObject({ code: 'forbidden' });
  await expect(switches.off('tenant', 'default')).rejects.toMatchObject({ code: 'invalid_input' });
});
