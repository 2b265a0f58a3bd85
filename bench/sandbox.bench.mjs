import { setTimeout } from 'node:timers/promises';
import { inNewProcess } from './support/process.mjs';
import { compare, percentile } from './support/report.mjs';

const BURST_PER_SECOND = 300;
const CALLERS = 8;

const backendNamed = async (name) => (await import(`../.cache/modules/sandbox/${name}.js`))[name]();
const poolOf = async (name, options) =>
  new (await import('../.cache/modules/sandbox/pool.js')).SandboxPool({
    backend: await backendNamed(name),
    ...options,
  });

export default async function sandbox(bench) {
  const { problemWith } = await import('../.cache/modules/sandbox/survey.js');
  const names = [];
  for (const name of bench.chosen(['bubblewrap', 'quickjs', 'gvisor'])) {
    const problem = await problemWith(await backendNamed(name));
    if (problem) console.log(`\nWithout ${name}: ${problem}`);
    else names.push(name);
  }
  const measure = (title, contenders, what, sizes) =>
    compare(title, contenders, bench.runs, (name) => inNewProcess(import.meta.url, what, { name, ...sizes }));
  const [count, seconds] = [bench.scaled(BURST_PER_SECOND), bench.scaled(5)];
  // So many ready gVisor sandboxes would need more than 10 GB.
  const light = names.filter((name) => name !== 'gvisor');
  await measure(`${count} allocations at ${BURST_PER_SECOND} a second from a full pool`, light, 'burst', { count });
  await measure(`Allocate and destroy for ${seconds} s, from an empty pool`, names, 'sustain', { seconds });
  await measure('The same, with one command in each', names, 'sustain', { seconds, command: true });
  await measure('A command in a started sandbox', names, 'commands', { count: bench.scaled(30) });
}

async function greet(sandbox, name) {
  const command = name === 'quickjs' ? ['javascript', "console.log('hi')"] : ['shell', 'echo hi'];
  const result = await sandbox.run({ language: command[0], source: command[1] });
  if (result.stdout !== 'hi\n') throw new Error(`The command gave ${JSON.stringify(result)}.`);
}

/** Each wait is counted from when the call was due, and the pool refills meanwhile. Afterwards every sandbox must work. */
export async function burst({ name, count }) {
  const pool = await poolOf(name, { warm: count, slots: 2 * count });
  await pool.warm();
  const startMs = performance.now();
  const calls = [];
  for (let index = 0; index < count; index++) {
    const dueMs = startMs + (index * 1000) / BURST_PER_SECOND;
    while (performance.now() < dueMs) await setTimeout(dueMs - performance.now());
    calls.push(pool.acquire(`s${index}`).then(({ sandbox }) => ({ sandbox, ms: performance.now() - dueMs })));
  }
  const done = await Promise.all(calls);
  for (const { sandbox } of done) await greet(sandbox, name);
  await pool.close();
  const waits = done.map(({ ms }) => ms);
  return { 'p90 ms': percentile(waits, 0.9), 'p50 ms': percentile(waits, 0.5), 'p99 ms': percentile(waits, 0.99) };
}

export async function sustain({ name, seconds, command }) {
  const pool = await poolOf(name, { warm: CALLERS, slots: 2 * CALLERS });
  const waits = [];
  const startMs = performance.now();
  const caller = async (_, index) => {
    for (let count = 0; performance.now() - startMs < seconds * 1000; count++) {
      const askedMs = performance.now();
      const lease = await pool.acquire(`s${index}.${count}`);
      waits.push(performance.now() - askedMs);
      if (command) await greet(lease.sandbox, name);
      await lease.discard();
    }
  };
  await Promise.all(Array.from({ length: CALLERS }, caller));
  const rate = (waits.length * 1000) / (performance.now() - startMs);
  await pool.close();
  return { 'a second': rate, 'p90 wait ms': percentile(waits, 0.9) };
}

export async function commands({ name, count }) {
  const pool = await poolOf(name, { warm: 0 });
  const { sandbox } = await pool.acquire('s');
  const times = [];
  for (let index = 0; index < count; index++) {
    const startMs = performance.now();
    await greet(sandbox, name);
    times.push(performance.now() - startMs);
  }
  await pool.close();
  return { 'p50 ms': percentile(times, 0.5) };
}
