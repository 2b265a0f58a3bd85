import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as pause } from 'node:timers/promises';
import fc from 'fast-check';
import type { Event, Session } from 'perdure';
import { expect, test, vi } from 'vitest';
import { chainHash } from '../../src/kernel/ids.js';
import { LONG } from '../support/long.js';
import { ownPostgres } from '../support/postgres.js';
import { query } from '../support/postgres-server.js';
import { eventsOf, openRuntime } from '../support/runtime.js';
import { tempDir } from '../support/stores.js';
import { cashier, chargesIn } from './cashier.mjs';
import { Customers } from './customers.js';
import { Fleet } from './fleet.js';

// `npm run chaos` is the long run. The seed fixes the faults and their victims; the timing is the machine's.
const SEED = Number(process.env.CHAOS_SEED ?? (LONG ? Date.now() % 1e6 : 1));
const ROUNDS = Number(process.env.CHAOS_ROUNDS ?? (LONG ? 25 : 1));
const [WORKERS, SESSIONS, LEASE_MS] = [3, 200, 1500];
const PATIENTLY = { timeout: 60_000, interval: 50 };

function faultsOf(fleet: Fleet, server: Awaited<ReturnType<typeof ownPostgres>>, staleWrites: object[]) {
  return {
    /** Just after a charge, and before its result is logged. */
    async kill(place: number) {
      const worker = fleet.workers[place];
      await worker.next('charged');
      worker.signal('SIGKILL');
      await worker.ended;
      await fleet.start(place);
    },
    async freeze(place: number) {
      const worker = fleet.workers[place];
      await worker.next('charged');
      worker.signal('SIGSTOP');
      await pause(1.5 * LEASE_MS);
      worker.signal('SIGCONT');
    },
    /** Until another worker has taken over the session that it is about to write to. */
    async freezeAtWrite(place: number) {
      const worker = fleet.workers[place];
      worker.signal('SIGUSR2');
      const { uid, epoch, hashes } = await worker.next('frozen');
      const takenOver = 'select from perdure.sessions where uid = $1 and epoch > $2';
      await vi.waitUntil(async () => (await query(server.url, takenOver, [uid, epoch])).length > 0, PATIENTLY);
      worker.signal('SIGCONT');
      staleWrites.push({ hashes, answer: (await worker.next('thawed')).answer });
    },
    restart: () => server.restart(),
  };
}

/** Collects a session's events live, through every fault. */
function follow(session: Session, signal: AbortSignal) {
  const seen: Event[] = [];
  const reading = (async () => {
    for await (const event of session.events({ follow: true, signal })) seen.push(event);
  })();
  return { session, seen, reading };
}

function expectUnbroken(rows: { seq: number; type: string; time: number; data: string; hash: string }[]) {
  expect(rows.map(({ seq }) => seq)).toEqual(rows.map((_, index) => index + 1));
  expect(rows.map(({ hash }) => hash)).toEqual(rows.map((row, index) => chainHash(rows[index - 1]?.hash ?? '', row)));
}

/** Each input had one turn, in order, and each charge in the ledger agrees with the log. */
function expectHandled(events: Event[], inputs: string[], charged: Set<string>) {
  const dataOf = (type: string) => events.filter((event) => event.type === type).map(({ data }) => data);
  expect(dataOf('turn.started').map(({ input }) => input)).toEqual(inputs);
  expect(dataOf('turn.ended').map(({ output }) => output)).toEqual(inputs.map((input) => `Handled ${input}`));
  const orders = dataOf('tool.started').map(({ args }) => args.order);
  expect(orders).toEqual(inputs.flatMap((input) => [`${input}/fee`, `${input}/tip`]));
  const outcomes = dataOf('tool.completed');
  expect(outcomes).toHaveLength(orders.length);
  expect(orders.filter((order, index) => outcomes[index].result === 'charged' && !charged.has(order))).toEqual([]);
  return outcomes.filter(({ settledBy }) => settledBy).length;
}

test(`nothing is lost or repeated while workers die and freeze and PostgreSQL restarts (CHAOS_SEED=${SEED})`, {
  timeout: 120_000 + ROUNDS * 60_000,
}, async (context) => {
  const server = await ownPostgres(context);
  const [db, ledger] = [server.url, join(tempDir(), 'ledger')];
  writeFileSync(ledger, '');
  const fleet = new Fleet({ db, ledger, leaseMs: LEASE_MS });
  await Promise.all(Array.from({ length: WORKERS }, (_, place) => fleet.start(place)));
  const runtime = await openRuntime({ db, agents: [cashier(ledger)], worker: false });
  const customers = new Customers(runtime, ledger);
  const staleWrites = [];
  const faults = faultsOf(fleet, server, staleWrites);

  const names = Object.keys(faults);
  const round = fc.shuffledSubarray(names, { minLength: names.length });
  const plan = fc.sample(round, { seed: SEED, numRuns: ROUNDS }).flat();
  const victims = fc.sample(fc.nat(WORKERS - 1), { seed: SEED, numRuns: plan.length, unbiased: true });
  const stopReading = new AbortController();
  let over = false;
  const wreak = async () => {
    await vi.waitUntil(() => customers.inputs.size >= 10, PATIENTLY);
    const readers = [...customers.inputs.keys()].map((id) => follow(runtime.session(id), stopReading.signal));
    for (const [index, name] of plan.entries()) await faults[name](victims[index]);
    over = true;
    return readers;
  };
  const [readers] = await Promise.all([wreak(), customers.write(SESSIONS, () => over)]);
  await customers.finish();

  const charges = chargesIn(ledger);
  const charged = new Set(charges);
  expect(charges.toSorted()).toEqual([...charged].sort());
  let doubts = 0;
  for (const [id, inputs] of customers.inputs)
    doubts += expectHandled(await eventsOf(runtime.session(id)), inputs, charged);
  expect(doubts, 'calls that were cut off').toBeGreaterThan(0);

  const logs = await query(db, 'select json_agg(events order by seq) as rows from perdure.events group by uid');
  expect(logs).toHaveLength(SESSIONS);
  for (const { rows } of logs) expectUnbroken(rows);
  for (const { session, seen } of readers) {
    const events = await eventsOf(session);
    await vi.waitFor(() => expect(seen).toEqual(events), PATIENTLY);
  }
  stopReading.abort();
  await Promise.all(readers.map(({ reading }) => reading));

  expect(staleWrites.map(({ answer }) => answer)).toEqual(Array(ROUNDS).fill('fenced'));
  const staleHashes = staleWrites.flatMap(({ hashes }) => hashes);
  expect(await query(db, 'select uid, seq from perdure.events where hash = any($1)', [staleHashes])).toEqual([]);
  expect(fleet.deaths).toEqual([]);
  expect(fleet.errors.filter(({ code }) => code !== 'store_unavailable')).toEqual([]);
  if (LONG)
    console.log(
      `${plan.length} faults, ${charges.length} charges, ${doubts} in doubt, ${ROUNDS} stale writes refused.`,
    );
});
