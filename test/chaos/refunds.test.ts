import type { Runtime } from 'perdure';
import { expect, type TestContext, test, vi } from 'vitest';
import { isPerdureError } from '../../src/kernel/errors.js';
import { LONG } from '../support/long.js';
import { needPostgres, postgresDb } from '../support/postgres.js';
import { openRuntime } from '../support/runtime.js';
import { Bank, receiptOf } from './bank.js';
import { Fleet } from './fleet.js';

const [WORKERS, SESSIONS, ORDERS, KILLS, LEASE_MS] = [4, 200, 50, 12, 1500];
/** The orders come to 17,250 cents. */
const CAP = 12_000;
/** A worker is killed when the bank has reached this many more halves of calls. */
const HALVES_PER_KILL = 5;
const PATIENTLY = { timeout: 240_000, interval: 100 };

// Neighbours want the same order, so that they contend for it.
const CLAIMS = Array.from({ length: SESSIONS }, (_, index) => {
  const number = Math.floor(index / (SESSIONS / ORDERS));
  return { id: `s${index}`, agent: index % 2 ? 'clerk' : 'flow', order: `order-${number}`, cents: 100 + 10 * number };
});

/** Has the bank kill callers while they wait for its reply, by turns before and after it has paid them. */
function killInMidCall(bank: Bank, fleet: Fleet) {
  const kills: { pid: number; sessionId: string; paid: boolean; replaced: Promise<void> }[] = [];
  let halves = 0;
  bank.inMidCall = async ({ pid, sessionId }, paid) => {
    if (kills.length === KILLS || kills.some((kill) => kill.pid === pid)) return false;
    if (++halves < HALVES_PER_KILL * (kills.length + 1) || paid !== (kills.length % 2 === 0)) return false;
    const place = fleet.workers.findIndex((worker) => worker.pid === pid);
    const { signal, ended } = fleet.workers[place];
    signal('SIGKILL');
    kills.push({ pid, sessionId, paid, replaced: ended.then(() => fleet.start(place)) });
    await ended;
    return true;
  };
  return kills;
}

/** Settles doubts from the bank's ledger, and declines the calls for which the cap has no room, until all have ended. */
async function attend(runtime: Runtime, bank: Bank) {
  const answers = new Map<string, 'done' | 'failed' | 'deny'>();
  const allEnded = async () => {
    const { spentUnits } = await runtime.budgets.get('refunds');
    for (const { id, sessionId, kind, args } of (await runtime.requests({ limit: 1000 })).items) {
      // The units that it waits for may yet come back.
      if (kind === 'budget' && Number(spentUnits) + args.needed <= CAP) continue;
      const result = kind === 'in_doubt' ? bank.inquire(sessionId) : undefined;
      const decision = kind === 'budget' ? 'deny' : result ? 'done' : 'failed';
      try {
        await runtime.session(sessionId).answer(id, { decision, result });
        answers.set(sessionId, decision);
      } catch (error) {
        if (!isPerdureError(error, 'conflict')) throw error;
      }
    }
    const open = "select id from perdure.sessions where status in ('running', 'waiting') limit 1";
    return (await runtime.core.store.database.all(open)).length === 0;
  };
  await vi.waitUntil(allEnded, PATIENTLY);
  return answers;
}

async function chase(context: TestContext, guarded: boolean) {
  needPostgres(context);
  const [db, bank] = [await postgresDb(), new Bank()];
  const runtime = await openRuntime({ db, worker: false });
  await runtime.budgets.set('refunds', { units: CAP });
  const fleet = new Fleet({ db, bank: await bank.open(), leaseMs: LEASE_MS, guarded }, 'refund-worker.mjs');
  const kills = killInMidCall(bank, fleet);
  await Promise.all(Array.from({ length: WORKERS }, (_, place) => fleet.start(place)));
  for (const { id, agent, order, cents } of CLAIMS)
    await runtime.start(agent, JSON.stringify({ order, cents }), { id });
  const answers = await attend(runtime, bank);
  await Promise.all(kills.map(({ replaced }) => replaced));

  expect(fleet.deaths).toEqual([]);
  expect(fleet.errors).toEqual([]);
  // Each kill cut a call off, or no one would have been asked about it.
  expect(kills.length).toBeGreaterThanOrEqual(KILLS / 2);
  expect(kills.map(({ sessionId }) => answers.get(sessionId))).toEqual(
    kills.map(({ paid }) => (paid ? 'done' : 'failed')),
  );

  const { ledger } = bank;
  const orders = new Set(ledger.map(({ order }) => order));
  const cents = ledger.reduce((sum, payment) => sum + payment.cents, 0);
  const answered = (decision: string) => CLAIMS.filter(({ id }) => answers.get(id) === decision);
  console.log(
    `${ledger.length} payments for ${orders.size} orders, ${cents} cents under a cap of ${CAP}. ${kills.length} kills in mid-call.`,
    `Doubts: ${answered('done').length} paid and ${answered('failed').length} not. ${answered('deny').length} declined at the cap.`,
  );
  return { runtime, ledger, repeats: ledger.length - orders.size, cents, answers, declined: answered('deny') };
}

test.runIf(LONG)(
  `${SESSIONS} sessions pay each of ${ORDERS} orders at most once, and within a cap, while workers are killed`,
  { timeout: 300_000 },
  async (context) => {
    const { runtime, ledger, repeats, cents, answers, declined } = await chase(context, true);
    expect(repeats).toBe(0);
    expect(cents).toBeLessThanOrEqual(CAP);
    expect(await runtime.budgets.get('refunds')).toMatchObject({ spentUnits: cents, reservedUnits: 0 });
    expect(declined.length).toBeGreaterThan(0);
    expect(declined.filter((claim) => cents + claim.cents <= CAP)).toEqual([]);

    for (const { id, order } of CLAIMS) {
      const payment = ledger.find((each) => each.order === order);
      const refused = ['failed', 'deny'].includes(String(answers.get(id)));
      const output = expect.stringContaining(payment && !refused ? receiptOf(payment) : 'Error: ');
      expect(await runtime.session(id).state(), id).toMatchObject({ status: 'completed', output });
    }
  },
);

test.runIf(LONG)(
  'without once and spends, the same sessions pay orders again and pass the cap',
  { timeout: 300_000 },
  async (context) => {
    const { repeats, cents } = await chase(context, false);
    expect(repeats).toBeGreaterThan(0);
    expect(cents).toBeGreaterThan(CAP);
  },
);
