import { randomBytes } from 'node:crypto';
import { setTimeout as pause } from 'node:timers/promises';
import { type Client, createClient } from 'perdure/client';
import { expect, type TestContext, test, vi } from 'vitest';
import { project } from '../support/cli.js';
import { loopback } from '../support/loopback.js';
import { ownPostgres } from '../support/postgres.js';
import { query, withDatabase } from '../support/postgres-server.js';
import { mockProvider } from '../support/provider.js';
import { eventsOf, latch, openRuntime } from '../support/runtime.js';
import { type LogLine, PATIENTLY, spawnService, startService } from '../support/service.js';
import { smallDisk } from '../support/small-disk.js';
import { sqliteDb } from '../support/stores.js';

const LEASE_MS = 400;

const idsOf = (name: string, count: number) => Array.from({ length: count }, (_, index) => `${name}-${index}`).sort();
const suspectsIn = (log: LogLine[]) => log.flatMap(({ sessionIds }) => (sessionIds ? [sessionIds] : []));

const PAYMENTS = `
import { workflow } from 'perdure';

export default workflow({
  name: 'pay',
  async run(ctx, { id, sleeps }) {
    if (sleeps) await ctx.sleep('later', { seconds: 1.5 });
    const charge = () => fetch(process.env.BANK, { method: 'POST', body: id }).then((reply) => reply.text());
    await ctx.step('charge', charge, { effect: 'unsafe' });
    return 'paid';
  },
});
`;

/** Only the tables are on the small disk. The write-ahead log has room, as when a used server recycles its segments. */
async function postgresOn(context: TestContext, folder: string) {
  const { url } = await ownPostgres(context);
  await query(url, `create tablespace small location '${folder}'`);
  await query(url, 'create database small tablespace small');
  return withDatabase(url, 'small');
}

function startPayments(client: Client, ids: string[], sleeps: boolean) {
  return Promise.all(ids.map((id) => client.start('pay', { id, sleeps }, { id })));
}

test.for(['SQLite', 'PostgreSQL'])(
  'sessions wait out a disk that is full for ten leases, with no call in doubt, on %s',
  async (kind, context) => {
    const disk = await smallDisk(context);
    const db = kind === 'SQLite' ? `${disk.inside}/store.db` : await postgresOn(context, disk.outside);
    const full = latch();
    // A receipt is too big for the room that is left in any page.
    const bank = await loopback((_, response) =>
      full.opened.then(() => response.end(randomBytes(20_000).toString('hex'))),
    );
    // PostgreSQL ends a transaction that is idle for half a lease, and a busy machine can stall a process for 200 ms.
    const leaseMs = kind === 'SQLite' ? LEASE_MS : 3 * LEASE_MS;
    const env = { PERDURE_DB: db, PERDURE_LEASE_MS: String(leaseMs), BANK: bank.url };
    const { dir } = project({ 'pay.mjs': PAYMENTS });
    const server = await startService('serve', 'pay.mjs', { cwd: dir, env, through: disk.enter });
    const client = createClient({ url: server.url });
    const [calling, sleeping] = [idsOf('calling', 10), idsOf('sleeping', 10)];
    const ids = [...calling, ...sleeping];
    const statesOf = (some: string[]) => Promise.all(some.map((id) => client.session(id).state()));

    await startPayments(client, calling, false);
    await vi.waitUntil(() => bank.seen.length === calling.length, PATIENTLY);
    await startPayments(client, sleeping, true);
    disk.fill();
    full.open();

    await vi.waitFor(async () => expect(await server.readiness()).toBe(503), PATIENTLY);
    const waiting = { status: 'running', held: { reason: 'unavailable', message: expect.stringMatching(/space/) } };
    for (let lease = 0; lease < 10; lease++) {
      await pause(leaseMs);
      expect(await server.readiness()).toBe(503);
      expect(await statesOf(calling)).toMatchObject(calling.map(() => waiting));
    }
    disk.free();

    const states = await Promise.all(ids.map((id) => client.session(id).settled()));
    expect(states).toMatchObject(ids.map(() => ({ status: 'completed', output: 'paid' })));
    expect(states.filter(({ held }) => held)).toEqual([]);
    expect(bank.seen.map(({ body }) => body).sort()).toEqual(ids);
    for (const id of ids) expect(await eventsOf(client.session(id), 'request.opened')).toEqual([]);
    expect(suspectsIn(server.log())).toEqual([]);
    await vi.waitFor(async () => expect(await server.readiness()).toBe(200), PATIENTLY);
  },
);

test('after the database has twice been away for longer than a lease, work resumes in parallel', async (context) => {
  const postgres = await ownPostgres(context);
  const ids = idsOf('chat', 12);
  const answer = latch<string>();
  const underWay = new Set<object>();
  const provider = await mockProvider((request) => {
    underWay.add(request);
    void request.closed.then(() => underWay.delete(request));
    return answer.opened;
  });
  const { dir } = project({
    'chat.mjs': `import { agent } from 'perdure';
      export default agent({ name: 'chat', model: 'openai/mock' });
      export const config = { worker: { concurrency: ${ids.length / 2} } };`,
  });
  const env = { ...provider.env, PERDURE_DB: postgres.url, PERDURE_LEASE_MS: String(2 * LEASE_MS) };
  const services = await Promise.all([
    startService('serve', 'chat.mjs', { cwd: dir, env }),
    startService('worker', 'chat.mjs', { cwd: dir, env }),
  ]);
  const client = createClient({ url: services[0].url });
  // No call ends until all overlap, which takes every slot of both workers.
  const untilCalls = (count: number) => vi.waitFor(() => expect(underWay.size).toBe(count), PATIENTLY);

  await Promise.all(ids.map((id) => client.start('chat', id, { id })));
  await untilCalls(ids.length);
  for (let outage = 0; outage < 2; outage++) {
    // A worker cuts its calls when their leases run out.
    await postgres.restart(() => untilCalls(0));
    await untilCalls(ids.length);
  }
  answer.open('Hello.');

  const states = await Promise.all(ids.map((id) => client.session(id).settled()));
  expect(states).toMatchObject(ids.map(() => ({ status: 'completed', output: 'Hello.' })));
  expect(provider.requests).toHaveLength(3 * ids.length);
  expect(suspectsIn(services.flatMap((service) => service.log()))).toEqual([]);
});

const READERS = `
import { setTimeout as pause } from 'node:timers/promises';
import { agent, tool } from 'perdure';
import { scriptedModel } from 'perdure/testing';
import { z } from 'zod';

let underWay = 0;
const read = tool({
  name: 'read',
  description: 'Read a file.',
  input: z.object({ file: z.string() }),
  effect: 'read',
  async execute({ file }) {
    const overlapping = ++underWay;
    await fetch(process.env.GATE);
    if (file === 'culprit') process.kill(process.pid, 'SIGKILL');
    // Long enough that a culprit in the same process takes this call with it.
    await pause(250);
    underWay -= 1;
    return overlapping;
  },
});
const model = scriptedModel(({ step, input, results }) => (step ? String(results[0]) : { tool: 'read', args: { file: input } }));
export default agent({ name: 'reader', model, tools: [read] });
`;

test('a tool that kills its process fails as poison, and its neighbours finish in groups', async () => {
  const neighbours = idsOf('neighbour', 20);
  const ids = ['culprit', ...neighbours];
  const allCalling = latch();
  const gate = await loopback((_, response) => {
    if (gate.seen.length === ids.length) allCalling.open();
    return allCalling.opened.then(() => response.end());
  });
  const db = sqliteDb();
  const { dir } = project({ 'reader.mjs': READERS });
  const options = { cwd: dir, env: { PERDURE_DB: db, PERDURE_LEASE_MS: String(LEASE_MS), GATE: gate.url } };
  const first = await startService('serve', 'reader.mjs', options);
  const client = createClient({ url: first.url });
  for (const id of neighbours.toSpliced(10, 0, 'culprit')) await client.start('reader', id, { id });

  const runtime = await openRuntime({ db, worker: false });
  const settled = Promise.all(ids.map((id) => runtime.session(id).settled()));
  const workers: ReturnType<typeof spawnService>[] = [first];
  while (!Array.isArray(await Promise.race([settled, workers[0].done]))) {
    expect(await workers[0].done).toMatchObject({ signal: 'SIGKILL' });
    workers.unshift(spawnService('worker', 'reader.mjs', options));
  }

  const [culprit, ...others] = await settled;
  expect(culprit).toMatchObject({ status: 'failed', error: { code: 'poison' } });
  expect(others.map(({ status }) => status)).toEqual(neighbours.map(() => 'completed'));
  expect(Math.max(...others.map(({ output }) => Number(output))), 'calls at once').toBeGreaterThanOrEqual(5);
  const log = () => workers.toReversed().flatMap((worker) => worker.log());
  const failure = expect.objectContaining({ msg: 'turn failed', sessionId: 'culprit' });
  await vi.waitFor(() => expect(log()).toContainEqual(failure), PATIENTLY);
  const groups = suspectsIn(log());
  expect([...new Set(groups.flat())].sort()).toEqual(ids);
  expect(groups).toContainEqual(['culprit']);
  // Each halving clears one group.
  const cleared = groups.filter((group) => !group.includes('culprit'));
  expect(cleared.length).toBeLessThanOrEqual(Math.ceil(Math.log2(ids.length)));
});
