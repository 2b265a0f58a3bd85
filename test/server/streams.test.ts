import { once } from 'node:events';
import { get } from 'node:http';
import { workflow } from 'perdure';
import { expect, test, vi } from 'vitest';
import { BACKLOG_QUERY } from '../../src/store/sessions/backlog.js';
import { eventsOf, latch, openRuntime } from '../support/runtime.js';
import { echo, openServer, openStream } from '../support/server.js';
import { onEachStore } from '../support/stores.js';

onEachStore('streams and metrics', (newDb) => {
  test('a stream resumes from Last-Event-ID, outlasts the turn, and follows a session that another runtime runs', async () => {
    const db = await newDb();
    const { url } = await openServer({ db, worker: false });
    const session = await (await openRuntime({ db, agents: [echo] })).start('echo', 'one', { id: 's1' });
    await session.settled();
    const stream = await openStream(`${url}/v1/sessions/s1/events?after=0`, { 'last-event-id': '1' });
    await stream.read(/turn.ended/);
    await session.send('two\n\ndata: forged');
    const text = await stream.read(/"output":"two.*\n\n/);
    const frames = (await eventsOf(session))
      .slice(1)
      .map((event) => `id: ${event.seq}\ndata: ${JSON.stringify(event)}\n\n`);
    expect(text).toBe(`retry: 1000\n\n${frames.join('')}`);
  });

  test('metrics count what is due but not what sleeps, and name no tenant', async () => {
    const db = await newDb();
    const nap = workflow({ name: 'nap', run: (ctx) => ctx.sleep('nap', { seconds: 3600 }) });
    const worked = await openServer({ db, agents: [nap] });
    const sleeper = await worked.runtime.tenant('acme').start('nap');
    await vi.waitFor(async () => expect((await sleeper.state()).status).toBe('waiting'), 20_000);
    const idle = await openServer({ db, worker: false }, { tenant: 'acme' });
    for (const id of ['acme-1', 'acme-2']) await idle.client().start('echo', 1, { id });
    await idle.call('GET', '/acme-1');
    await openStream(`${idle.url}/v1/sessions/acme-1/events`);

    const { text } = await idle.call('GET', '/metrics');
    expect(text).toMatch(/^perdure_queue_depth 2$/m);
    expect(text).toMatch(/^perdure_queue_oldest_seconds (?!0$)[\d.]+$/m);
    expect(text).toMatch(/^perdure_open_streams 1$/m);
    expect(text).toContain('perdure_http_requests_total{route="POST /v1/sessions",status="201"} 2\n');
    expect(text).not.toContain('acme');
    expect((await worked.call('GET', '/metrics')).text).toContain('perdure_wake_delay_seconds_bucket{le="+Inf"} 1\n');
  });
});

test('queue depth is read from the due end of an index', async () => {
  const { database } = (await openRuntime()).core.store;
  const plan = JSON.stringify(await database.all(`explain query plan ${BACKLOG_QUERY}`));
  expect(plan).toContain('sessions_due (tenant=? AND due_at');
});

test('an idle stream gets heartbeats', async () => {
  const { url, runtime } = await openServer({ worker: false }, { heartbeatSeconds: 0.01 });
  await runtime.start('echo', 1, { id: 's1' });
  const stream = await openStream(`${url}/v1/sessions/s1/events`);
  expect(await stream.read(/(:\n\n){3}/)).not.toContain('data');
});

test('a reader that stops reading slows no session, and the server reads no further for it', async () => {
  const steps = 700;
  const bulky = workflow({
    name: 'bulky',
    run: async (ctx) => {
      const fill = (index: number) => ctx.step(`s${index}`, () => 'x'.repeat(64_000), { effect: 'read' });
      for (let from = 0; from < steps; from += 50)
        await Promise.all(Array.from({ length: 50 }, (_, i) => fill(from + i)));
    },
  });
  const worker = await openServer({ agents: [bulky] });
  const { url, runtime, call } = await openServer({ db: worker.runtime.core.options.db, worker: false });
  const reads = vi.spyOn(runtime.core.store, 'read');
  const session = await worker.runtime.start('bulky', null, { id: 's1' });
  const [response] = await once(
    get(`${url}/v1/sessions/s1/events`, { headers: { accept: 'text/event-stream' } }),
    'response',
  );
  const { status, seq } = await session.settled();
  expect(status).toBe('completed');
  // A server that ignored the socket would get through the log during these.
  for (let round = 0; round < 50; round++) await call('GET', '/readyz');
  const fetched = (await Promise.all(reads.mock.results.map(({ value }) => value))).flat();
  // The sockets' own buffers take a few megabytes, on top of the one page.
  expect(fetched.length).toBeLessThan(seq / 2);

  let frames = 0;
  for await (const chunk of response) {
    frames += chunk.toString().split('\n').length - 1;
    if (frames === 2 + 3 * seq) break;
  }
  expect(frames).toBe(2 + 3 * seq);
});

test('closing fails readiness and ends streams at once, and lets a running call finish', async () => {
  const [started, finish] = [latch(), latch<string>()];
  const run = () => {
    started.open();
    return finish.opened;
  };
  const slow = workflow({ name: 'slow', run: (ctx) => ctx.step('call', run) });
  const { url, runtime, server, call } = await openServer({ agents: [slow] });
  await runtime.start('slow', null, { id: 's1' });
  await started.opened;
  const stream = await openStream(`${url}/v1/sessions/s1/events`);
  expect((await call('GET', '/readyz')).status).toBe(200);
  expect((await call('GET', '/metrics')).text).toMatch(/^perdure_active_sessions 1$/m);

  const closing = server.close({ graceSeconds: 50 });
  await stream.read();
  expect([(await call('GET', '/readyz')).status, (await call('GET', '/healthz')).status]).toEqual([503, 200]);
  finish.open('done');
  await closing;
  const next = await openRuntime({ db: runtime.core.options.db, agents: [slow] });
  expect(await next.session('s1').settled()).toMatchObject({ status: 'completed', output: 'done' });
});
