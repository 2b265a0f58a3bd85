/** Sessions that have really been held or retried, for the tests of what reads their logs. */
import { agent, type RuntimeOptions, tool, workflow } from 'perdure';
import { expect } from 'vitest';
import { mockProvider } from '../support/provider.js';
import { openRuntime } from '../support/runtime.js';
import { sqliteDb } from '../support/stores.js';

/** Charges under `key`, and waits for the signal `go`. */
export const refunds = (key: string, effects: string[] = []) =>
  workflow({
    name: 'refunds',
    async run(ctx) {
      await ctx.step(key, () => effects.push(key));
      await ctx.receive('go');
      return 'Refunded.';
    },
  });

/** A store in which the session `held` has charged, and waits. */
export async function parkedRefund(db = sqliteDb()) {
  const old = await openRuntime({ db, agents: [refunds('charge')] });
  await (await old.start('refunds', 'Order 7', { id: 'held' })).settled();
  await old.close();
  return db;
}

/** The same session, woken by a worker whose code has renamed the step. */
export async function heldRefund(options: RuntimeOptions = {}) {
  const db = await parkedRefund(options.db);
  const runtime = await openRuntime({ ...options, db, agents: [refunds('bill')] });
  const session = runtime.session('held');
  await session.signal('go', null);
  const { held, requests } = await session.settled();
  expect(held?.reason).toBe('code_changed');
  return { db, runtime, session, request: requests[0] };
}

/** An agent that charges, and then meets a provider that refuses until `mend` is called. */
export async function brokenClerk(options: Partial<Parameters<typeof agent>[0]> = {}, approval = false) {
  let broken = true;
  const provider = await mockProvider(({ body }) => {
    if (body.messages.at(-1).role === 'user') return { calls: [{ tool: 'charge', args: { cents: 5 } }] };
    return broken ? { error: { status: 403, message: 'The account is suspended.' } } : 'Charged.';
  });
  const charge = tool({
    name: 'charge',
    description: 'Charge.',
    input: { type: 'object' },
    approval,
    execute: () => 'ok',
  });
  const model = provider.model('compat', { price: { input: 1, output: 1 } });
  const clerk = agent({ name: 'clerk', model, tools: [charge], ...options });
  const mend = () => {
    broken = false;
  };
  return { provider, clerk, mend };
}

/** The session `s`, whose child failed it, and which was then retried to its end. */
export async function retriedTeam(options: RuntimeOptions = {}, beforeRetry: () => unknown = () => {}) {
  const { clerk, mend } = await brokenClerk();
  const boss = workflow({ name: 'boss', uses: [clerk], run: (ctx) => ctx.run('work', clerk, 'Charge 5.') });
  const runtime = await openRuntime({ ...options, agents: [boss] });
  const session = await runtime.start('boss', 'Go.', { id: 's' });
  expect((await session.settled()).status).toBe('failed');
  await beforeRetry();
  mend();
  await session.retry({ by: 'ops' });
  expect((await session.settled()).output).toBe('Charged.');
  return { runtime, session, boss };
}
