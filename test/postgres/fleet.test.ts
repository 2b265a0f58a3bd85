import { expect, onTestFinished, test, vi } from 'vitest';
import { serve } from '../../src/server/index.js';
import { eventOf, eventsOf, latch, openRuntime } from '../support/runtime.js';
import { onEachStore } from '../support/stores.js';
import { clerk } from './agents.js';

/** Reads server-sent events up to the first of a type. */
async function followUntil(url: string, type: string, lastEventId = 0) {
  const response = await fetch(url, { headers: { accept: 'text/event-stream', 'last-event-id': String(lastEventId) } });
  let text = '';
  for await (const chunk of response.body.pipeThrough(new TextDecoderStream())) {
    text += chunk;
    const events = [...text.matchAll(/^data: ?(.+)\n/gm)].map(([, data]) => JSON.parse(data));
    const end = events.findIndex((event) => event.type === type);
    if (end >= 0) return events.slice(0, end + 1);
  }
  throw new Error(`The stream ended without "${type}".`);
}

onEachStore('several runtimes', (newDb) => {
  test('a session is started on one server, followed on another, and run on neither', async () => {
    const [db, result] = [await newDb(), latch<string>()];
    const agents = [clerk(() => result.opened)];
    const startServer = async () => {
      const server = await serve(await openRuntime({ db, agents, worker: false }), {
        port: 0,
        log: { level: 'silent' },
      });
      onTestFinished(() => server.close({ graceSeconds: 0 }));
      return `${server.url}/v1/sessions`;
    };
    const [first, second] = [await startServer(), await startServer()];
    const worker = await openRuntime({ db, agents });

    const body = JSON.stringify({ agent: 'clerk', input: 'Go', id: 's1' });
    const created = await fetch(first, { method: 'POST', headers: { 'content-type': 'application/json' }, body });
    expect(created.status).toBe(201);
    const whole = followUntil(`${second}/s1/events`, 'turn.ended');
    const start = await followUntil(`${second}/s1/events`, 'tool.started');
    const rest = followUntil(`${first}/s1/events`, 'turn.ended', start.at(-1).seq);
    result.open('filed');

    expect([...start, ...(await rest)]).toEqual(await whole);
    expect(await whole).toEqual(await eventsOf(worker.session('s1')));
  });

  test('in a rolling deploy each worker runs only the agents that it has, and the new one takes over', async () => {
    const [db, oldResult] = [await newDb(), latch<string>()];
    const oldCall = vi.fn(() => oldResult.opened);
    const shared = (execute: () => unknown) => [clerk(execute), clerk(execute, { name: 'careful', approval: true })];
    const old = await openRuntime({ db, agents: [...shared(oldCall), clerk(() => 'old', { name: 'retired' })] });
    const waiting = await old.start('careful', 'Go');
    const { requests } = await waiting.settled();
    const running = await old.start('clerk', 'Go');
    await eventOf(running, 'tool.started');

    const next = await openRuntime({ db, agents: [...shared(() => 'new'), clerk(() => 'new', { name: 'added' })] });
    const started = await Promise.all(
      [old, next, old, next].map((side) => side.start(side === old ? 'retired' : 'added', 'Go')),
    );
    const states = await Promise.all(started.map((session) => session.settled()));
    expect(states.map(({ output }) => output)).toEqual(['old', 'new', 'old', 'new']);

    const drained = old.close({ graceSeconds: 30 });
    oldResult.open('old');
    await drained;
    await next.session(waiting.id).answer(requests[0].id, { decision: 'approve' });
    expect(await next.session(waiting.id).settled()).toMatchObject({ status: 'completed', output: 'new' });
    expect(await next.session(running.id).settled()).toMatchObject({ status: 'completed', output: 'old' });
    expect(oldCall).toHaveBeenCalledOnce();

    // Mail for an agent that no worker has is kept, even as later work passes it, for a roll-back to find.
    const orphan = next.session(started[0].id);
    await orphan.send('Again');
    await (await next.start('added', 'Go')).settled();
    expect(await orphan.state()).toMatchObject({ status: 'running', seq: states[0].seq });
    await openRuntime({ db, agents: [clerk(() => 'rolled back', { name: 'retired' })] });
    expect((await orphan.settled()).output).toBe('rolled back');
  });
});
