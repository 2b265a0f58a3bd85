// One process sends messages to sessions at rest, at a steady rate, and another is the worker that they wake.
import { setTimeout as pause } from 'node:timers/promises';
import { createRuntime, workflow } from '../../dist/index.js';
import { inNewProcess } from './process.mjs';
import { percentile } from './report.mjs';

/** The same in every process of a machine. */
const nowMs = () => Number(process.hrtime.bigint()) / 1e6;

export const sleeper = workflow({ name: 'sleeper', run: (ctx) => ctx.sleep('a week', { seconds: 7 * 24 * 3600 }) });

/** Runs the worker until `seconds` of messages have been handled, after one second's that are not counted. */
export async function handle({ db, sessions, perSecond, seconds }) {
  const delays = new Map();
  const total = perSecond * seconds;
  let [firstAt, lastAt] = [Number.POSITIVE_INFINITY, 0];
  let finish;
  const finished = new Promise((resolve) => {
    finish = resolve;
  });
  const run = async (_, { number = -1, dueAt }) => {
    if (number < 0 || delays.has(number)) return;
    [firstAt, lastAt] = [Math.min(firstAt, dueAt), nowMs()];
    if (delays.set(number, lastAt - dueAt).size === total) finish();
  };
  const runtime = await createRuntime({ db, agents: [workflow({ name: 'listener', run }), sleeper] });
  const ids = Array.from({ length: sessions }, () => crypto.randomUUID());
  const started = await Promise.all(ids.map((id) => runtime.start('listener', {}, { id })));
  for (const session of started) await session.settled();

  await Promise.all([finished, inNewProcess(import.meta.url, 'send', { db, ids, perSecond, total })]);
  globalThis.gc();
  const { rss, heapUsed } = process.memoryUsage();
  await runtime.close();
  const sorted = [...delays.values()];
  return {
    'p95 ms': percentile(sorted, 0.95),
    'p50 ms': percentile(sorted, 0.5),
    'wake-ups a second': (1000 * total) / (lastAt - firstAt),
    'RSS MB': rss / 2 ** 20,
    'heap MB': heapUsed / 2 ** 20,
  };
}

/** A delay counts from when its message was due to be sent, so a sender that falls behind hides nothing. */
export async function send({ db, ids, perSecond, total }) {
  const runtime = await createRuntime({ db, worker: false });
  const start = nowMs();
  const sent = [];
  for (let index = 0; index < perSecond + total; index++) {
    const dueAt = start + (1000 * index) / perSecond;
    while (dueAt > nowMs()) await pause(dueAt - nowMs());
    sent.push(runtime.session(ids[index % ids.length]).send({ number: index - perSecond, dueAt }));
  }
  await Promise.all(sent);
  await runtime.close();
}
