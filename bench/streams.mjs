// Holds many event streams open on one server, sends messages to their sessions at a steady rate, and times each event
// from its append, which is just before its commit, to its arrival at the reader.
//
//   node bench/streams.mjs [--streams 2000] [--rate 100] [--seconds 10] [--db postgres://…]
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { get } from 'node:http';
import { loadavg, tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { parseArgs } from 'node:util';
import { createClient } from '../dist/client/index.js';
import { SseParser } from '../dist/client/sse.js';

const TARGET_P99_MS = 100;
const AT_ONCE = 50;
const flag = (fallback) => ({ type: 'string', default: fallback });
const { values } = parseArgs({
  options: { streams: flag('2000'), rate: flag('100'), seconds: flag('10'), db: { type: 'string' } },
});
const [streams, rate, seconds] = [values.streams, values.rate, values.seconds].map(Number);

const dir = mkdtempSync(join(tmpdir(), 'perdure-bench-'));
process.on('exit', () => rmSync(dir, { recursive: true, force: true }));
const db = values.db ?? join(dir, 'streams.db');
const server = fork(new URL('streams-server.mjs', import.meta.url), [db], { execArgv: ['--expose-gc'] });
server.on('exit', () => process.exit(1));
const [url] = await once(server, 'message');
// With a key, so that the cost of watching for its revocation is in the figures.
const { key } = await createClient({ url, key: process.env.PERDURE_KEY }).keys.create({ role: 'operator' });
const client = createClient({ url, key });

async function measure() {
  server.send('measure');
  return (await once(server, 'message'))[0];
}

async function inBatches(items, work) {
  const results = [];
  for (let from = 0; from < items.length; from += AT_ONCE)
    results.push(...(await Promise.all(items.slice(from, from + AT_ONCE).map(work))));
  return results;
}

const delaysMs = [];
const turnEnds = new EventTarget();
let turnsSeen = 0;

async function listen({ id, seq: after }) {
  const headers = { accept: 'text/event-stream', authorization: `Bearer ${key}` };
  const [response] = await once(get(`${url}/v1/sessions/${id}/events?after=${after}`, { headers }), 'response');
  if (response.statusCode !== 200) throw new Error(`A stream was refused with ${response.statusCode}.`);
  const parser = new SseParser();
  let seq = after;
  response.on('data', (chunk) => {
    for (const event of parser.push(chunk).map((data) => JSON.parse(data))) {
      if (event.seq !== ++seq) throw new Error(`${id} gave event ${event.seq} in place of ${seq}.`);
      delaysMs.push(Date.now() - event.time);
      if (event.type === 'turn.ended') turnsSeen += 1;
    }
    turnEnds.dispatchEvent(new Event('chunk'));
  });
}

const states = await inBatches(Array.from({ length: streams }), async () => (await client.start('echo', '')).settled());
const before = await measure();
await inBatches(states, listen);
const after = await measure();

const { cpuMs } = await measure();
const messages = rate * seconds;
const startedAt = performance.now();
const sends = [];
for (let index = 0; index < messages; index++) {
  // Sends keep to the schedule whatever the server does, so that a stall is not hidden by a lighter load.
  await setTimeout(Math.max(0, startedAt + (index * 1000) / rate - performance.now()));
  sends.push(client.session(states[index % streams].id).send('x'.repeat(200)));
}
await Promise.all(sends);
while (turnsSeen < messages) await once(turnEnds, 'chunk');
const elapsedMs = performance.now() - startedAt;
const serverCpuPercent = Math.round((100 * ((await measure()).cpuMs - cpuMs)) / elapsedMs);

delaysMs.sort((a, b) => a - b);
const percentile = (share) => delaysMs[Math.ceil(share * delaysMs.length) - 1];
const kilobytesEach = (field) => Math.round((after[field] - before[field]) / streams / 102.4) / 10;
console.log({
  streams,
  events: delaysMs.length,
  p50Ms: percentile(0.5),
  p99Ms: percentile(0.99),
  maxMs: percentile(1),
  heapKbPerStream: kilobytesEach('heapUsed'),
  residentKbPerStream: kilobytesEach('rss'),
  serverCpuPercent,
  machineLoad: loadavg()[0],
});
process.exit(percentile(0.99) < TARGET_P99_MS ? 0 : 1);
