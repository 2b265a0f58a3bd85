import { fork } from 'node:child_process';
import { once } from 'node:events';
import { get } from 'node:http';
import { setTimeout } from 'node:timers/promises';
import { createParser } from 'eventsource-parser';
import { createClient } from '../dist/client/index.js';
import { inNewProcess } from './support/process.mjs';
import { compare, percentile } from './support/report.mjs';

const MESSAGES = 600;
const MESSAGES_PER_SECOND = 100;
const OPENED_AT_ONCE = 200;

export default async function streams(bench) {
  if (bench.chosen(['perdure']).length === 0) return;
  // The few streams show what the same traffic costs on this machine without the many.
  await compare(
    `From just before an event's commit to its reader, at ${MESSAGES_PER_SECOND} messages a second, on SQLite`,
    [`${bench.scaled(2000)} streams`, '100 streams'],
    bench.runs,
    (size) =>
      bench.stores.lend('sqlite', (db) =>
        inNewProcess(import.meta.url, 'deliver', { db, count: Number.parseInt(size, 10) }),
      ),
  );
}

export async function deliver({ db, count }) {
  const server = fork(new URL('streams-server.mjs', import.meta.url), [db, count], { execArgv: ['--expose-gc'] });
  server.on('exit', () => process.exit(1));
  const [{ url, states }] = await once(server, 'message');
  const measure = async () => {
    server.send('measure');
    return (await once(server, 'message'))[0];
  };
  // With a key, so that the cost of watching for its revocation is in the figures.
  const { key } = await createClient({ url }).keys.create({ role: 'operator' });
  const readers = new Readers(url, key);

  const before = await measure();
  for (let from = 0; from < count; from += OPENED_AT_ONCE)
    await Promise.all(states.slice(from, from + OPENED_AT_ONCE).map((state) => readers.open(state)));
  const after = await measure();
  const { cpuMs } = await measure();
  await sendSteadily(createClient({ url, key }), states);
  while (readers.turns < MESSAGES) await once(readers, 'turn');

  const kilobytesEach = (field) => (after[field] - before[field]) / count / 1024;
  return {
    'p99 ms': percentile(readers.delaysMs, 0.99),
    'p50 ms': percentile(readers.delaysMs, 0.5),
    'heap KB a stream': kilobytesEach('heapUsed'),
    'resident KB a stream': kilobytesEach('rss'),
    'server CPU ms a message': ((await measure()).cpuMs - cpuMs) / MESSAGES,
  };
}

/** Keeps to the schedule whatever the server does, so that a stall is not hidden by a lighter load. */
async function sendSteadily(client, states) {
  const startedAt = performance.now();
  const sends = [];
  for (let index = 0; index < MESSAGES; index++) {
    await setTimeout(Math.max(0, startedAt + (index * 1000) / MESSAGES_PER_SECOND - performance.now()));
    sends.push(client.session(states[index % states.length].id).send('x'.repeat(200)));
  }
  await Promise.all(sends);
}

/** Streams that time each event, and fail on a gap or a repeat. */
class Readers extends EventTarget {
  delaysMs = [];
  turns = 0;

  constructor(url, key) {
    super();
    this.url = url;
    this.headers = { accept: 'text/event-stream', authorization: `Bearer ${key}` };
  }

  async open({ id, seq }) {
    const request = get(`${this.url}/v1/sessions/${id}/events?after=${seq}`, { headers: this.headers });
    const [response] = await once(request, 'response');
    if (response.statusCode !== 200) throw new Error(`A stream was refused with ${response.statusCode}.`);
    const parser = createParser({
      onEvent: ({ data }) => {
        const event = JSON.parse(data);
        if (event.seq !== ++seq) throw new Error(`${id} gave event ${event.seq} in place of ${seq}.`);
        this.delaysMs.push(Date.now() - event.time);
        if (event.type !== 'turn.ended') return;
        this.turns += 1;
        this.dispatchEvent(new Event('turn'));
      },
    });
    response.setEncoding('utf8').on('data', parser.feed);
  }
}
