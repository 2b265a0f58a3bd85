import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import fc from 'fast-check';
import { type Session, workflow } from 'perdure';
import { expect, test } from 'vitest';
import { startProcess } from '../support/cli.js';
import { eventOf, eventsOf, openRuntime } from '../support/runtime.js';
import { onEachStore, tempDir } from '../support/stores.js';
import { ORDERS, readLedger, shop } from './programs/shop.mjs';

function program(name: string, ...args: string[]) {
  return startProcess(process.execPath, [join(import.meta.dirname, 'programs', name), ...args], { input: null });
}

/** Settles each doubt as a person would, by looking at the ledger. */
async function finish(session: Session, ledger: string) {
  for (;;) {
    const state = await session.settled();
    if (state.requests.length === 0) return state;
    for (const { id, tool, args } of state.requests) {
      const done = readLedger(ledger).includes(`${session.id} ${tool} ${Object(args).n}`);
      await session.answer(id, done ? { decision: 'done', result: 'ok' } : { decision: 'retry' });
    }
  }
}

onEachStore('real processes', (newDb, kind) => {
  const kills = kind === 'sqlite' ? 100 : 21;

  test(`${kills} SIGKILLs repeat no effect and lose none`, { timeout: 600_000 }, async () => {
    const db = await newDb();
    const ledger = join(tempDir(), 'ledger');
    writeFileSync(ledger, '');
    const runtime = await openRuntime({ db, agents: [shop(ledger)], worker: { onDemand: true } });
    const rounds = fc
      .sample(fc.noBias(fc.integer({ min: 1, max: 3 * ORDERS.length })), { seed: 2, numRuns: kills })
      .entries();
    const sessions: Session[] = [];
    const recoveries: ReturnType<typeof finish>[] = [];

    async function lane() {
      for (const [round, nth] of rounds) {
        const own = await Promise.all([0, 1, 2].map((n) => runtime.start('shop', 'Go', { id: `s${round}.${n}` })));
        const when = ['before', 'after', 'any time'][round % 3];
        const { child, shown, done } = program(
          'doomed.mjs',
          JSON.stringify({ db, ledger, ids: own.map(({ id }) => id), when, nth }),
        );
        if (when === 'any time') {
          await shown(/ready/);
          await setTimeout(nth * 6);
          child.kill('SIGKILL');
        }
        expect(await done).toMatchObject({ signal: 'SIGKILL' });
        sessions.push(...own);
        recoveries.push(...own.map((session) => finish(session, ledger)));
      }
    }
    await Promise.all([lane(), lane()]);

    expect(await Promise.all(recoveries)).toMatchObject(
      Array(kills * 3).fill({ status: 'completed', output: 'ok,ok' }),
    );
    expect(readLedger(ledger).toSorted()).toEqual(
      sessions.flatMap(({ id }) => ORDERS.map((order) => `${id} ${order}`)).toSorted(),
    );
    // The kills did land in mid-call, and every way out of a doubt was taken.
    const events = (await Promise.all(sessions.map((session) => eventsOf(session)))).flat();
    expect(events.filter(({ data }) => data.recovered).length).toBeGreaterThanOrEqual((kills * 2) / 3);
    expect(events.map(({ data }) => data.decision ?? data.settledBy)).toEqual(
      expect.arrayContaining(['done', 'retry', 'reconcile']),
    );
  });

  test('processes that send to one session at once lose no message, and each keeps its order', async () => {
    const db = await newDb();
    const runtime = await openRuntime({
      db,
      agents: [workflow({ name: 'echo', run: (_ctx, input) => input })],
      worker: false,
    });
    const session = await runtime.start('echo', 'first', { id: 'shared' });
    const names = ['a', 'b', 'c'];
    const senders = names.map((name) => program('sender.mjs', db, name));
    await Promise.all(senders.map(({ shown }) => shown(/ready/)));
    for (const { child } of senders) child.stdin.end('go');
    expect(await Promise.all(senders.map(({ done }) => done))).toMatchObject(Array(3).fill({ status: 0, stderr: '' }));

    const outputs = (await eventsOf(session, 'turn.ended')).map(({ data }) => String(data.output));
    expect(outputs).toHaveLength(61);
    for (const name of names)
      expect(outputs.filter((output) => output.startsWith(name))).toEqual(
        Array.from({ length: 20 }, (_, n) => `${name} ${n}`),
      );
  });

  test('a worker frozen past its lease is fenced, and its late outcome settles the doubt', async (context) => {
    context.skip(process.platform === 'win32', 'Windows has no SIGSTOP');
    const db = await newDb();
    const { child, shown } = program('frozen.mjs', db);
    await shown(/charging/);
    let charges = 0;
    const pay = workflow({
      name: 'pay',
      async run(ctx) {
        const receipt = await ctx.step('charge', () => ++charges);
        return ctx.step('email', () => `sent ${receipt}`);
      },
    });
    const session = (await openRuntime({ db, agents: [pay] })).session('s');
    const { seq, requests } = await session.settled();
    expect(requests).toMatchObject([{ kind: 'in_doubt', tool: 'charge' }]);

    child.kill('SIGCONT');
    await eventOf(session, 'turn.ended');
    expect(await session.settled()).toMatchObject({ output: 'sent receipt 1', requests: [] });
    expect(charges).toBe(0);
    expect((await eventsOf(session)).slice(seq)).toMatchObject([
      { type: 'turn.resumed' },
      { type: 'request.closed' },
      { type: 'step.completed', data: { key: 'charge', settledBy: 'late outcome' } },
      { type: 'step.started', data: { key: 'email', attempt: 1 } },
      { type: 'step.completed' },
      { type: 'turn.ended' },
    ]);
  });
});
