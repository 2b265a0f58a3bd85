// The soak of one store: warm up, rest, work, rest, stop.
import assert from 'node:assert/strict';
import { setTimeout as pause } from 'node:timers/promises';
import { type Client, createClient } from 'perdure/client';
import { JOBS } from './jobs.js';
import { startServer } from './server.js';
import { leaksIn, type Reading, rowOf, summaryOf } from './verdict.js';
import { startWorld } from './world.js';

const JOB_EVERY_MS = 400;
const MOST_UNDER_WAY = 8;
const JOBS_PER_PRUNE = 5;
const JOB_TIMEOUT_MS = 60_000;
const WARM_UP_SHARE = 0.3;
const READINGS = 30;
const READINGS_PER_ROW = 6;
// Long enough for idle sandboxes, QuickJS's threads and sockets to the provider to close.
const REST_MS = 13_000;

/** Gives what went wrong, if anything did. */
export async function soak(name: string, db: string, dir: string, minutes: number, env: object) {
  const problems: string[] = [];
  const note = (what: string) => (error: Error) => void problems.push(`${what}: ${error.message}`);
  const world = await startWorld();
  const server = await startServer(db, dir, { ...env, ...world.env }, problems);
  const { url } = server;
  const client = createClient({ url });
  await client.budgets.set('team', { usd: 1000 });

  // These stay open throughout, so that no rest lets the server drop what it holds for its readers.
  const ending = new AbortController();
  const standing = ['board:desk', 'schedule:tick'].map(async (id) => {
    let seq = 0;
    for await (const event of client.session(id).events({ follow: true, signal: ending.signal }))
      assert.equal(event.seq, ++seq);
  });
  for (const reader of standing) reader.catch((error) => ending.signal.aborted || note('A standing reader')(error));

  const kinds = Object.keys(JOBS).filter((kind) => !['shell', 'python'].includes(kind) || server.agents.includes(kind));
  const owed = new Set<string>();
  const underWay = new Set<Promise<unknown>>();
  const startedAt = performance.now();
  let jobs = 0;

  function beginJob() {
    const kind = kinds[jobs % kinds.length];
    const id = `${kind}-${++jobs}`;
    const owe = (part = 'main') => {
      owed.add(`${id}/${part}`);
      return `${id}/${part}`;
    };
    const job = JOBS[kind]({ id, url, client, signal: AbortSignal.timeout(JOB_TIMEOUT_MS), owed: owe })
      .catch(note(`Job ${id}`))
      .finally(() => underWay.delete(job));
    underWay.add(job);
  }

  async function read(): Promise<Reading> {
    return { ...(await server.sample()), seconds: (performance.now() - startedAt) / 1000, jobs };
  }

  /** Keeps to its rate unless the machine is too busy, since a backlog would look like a leak. */
  async function drive(until: number) {
    while (performance.now() < until) {
      const next = pause(JOB_EVERY_MS);
      if (underWay.size >= MOST_UNDER_WAY) await Promise.race(underWay);
      beginJob();
      if (jobs % JOBS_PER_PRUNE === 0)
        await client.prune({ olderThan: { ms: JOB_TIMEOUT_MS / 2 } }).catch(note('prune'));
      await next;
    }
    await Promise.all(underWay);
  }

  async function work(ms: number, count: number) {
    const from = performance.now();
    const driving = drive(from + ms);
    const readings: Reading[] = [];
    for (let index = 1; index <= count; index++) {
      await pause(Math.max(0, from + (ms * index) / count - performance.now()));
      const reading = await read();
      readings.push(reading);
      if (index % READINGS_PER_ROW === 0) console.log(rowOf(name, reading));
    }
    await driving;
    return readings;
  }

  async function rest() {
    await client.schedules.pause('tick');
    await pause(REST_MS);
    const reading = await read();
    console.log(rowOf(`${name} at rest`, reading));
    return reading;
  }

  await work(minutes * 60_000 * WARM_UP_SHARE, 2 * READINGS_PER_ROW);
  const before = await rest();
  await client.schedules.resume('tick');
  const readings = await work(minutes * 60_000 * (1 - WARM_UP_SHARE), READINGS);
  const after = await rest();

  problems.push(...leaksIn(before, readings, after));
  for (const reference of new Set([...owed, ...world.payments.keys()])) {
    const [paid, due] = [world.payments.get(reference) ?? 0, owed.has(reference) ? 1 : 0];
    if (paid !== due) problems.push(`"${reference}" was paid ${paid} times, not ${due}.`);
  }
  if (world.hanging.size > 0) problems.push(`${world.hanging.size} model calls outlived their sessions.`);
  await checkAllEnded(client).catch(note('At the end'));
  ending.abort();
  await server.stop();
  world.close();
  return { problems, summary: `${summaryOf(before, readings, after)} ${world.payments.size} payments.` };
}

/** What no single job can see. */
async function checkAllEnded(client: Client) {
  const { done, ...otherwise } = (await client.board('desk').state()).counts;
  assert.ok(done > 0 && Object.values(otherwise).every((count) => count === 0), `Tasks: ${JSON.stringify(otherwise)}`);
  const { runs } = await client.schedules.get('tick');
  assert.deepEqual(new Set(runs.map(({ status }) => status)), new Set(['completed']));
  assert.equal((await client.budgets.get('team')).reservedUsd, 0);
  assert.deepEqual((await client.requests()).items, []);
  await client.prune({ olderThan: { ms: 1 } });
  assert.deepEqual((await client.sessions()).items.map(({ id }) => id).sort(), ['board:desk', 'schedule:tick']);
}
