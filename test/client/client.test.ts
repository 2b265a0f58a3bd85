import fc from 'fast-check';
import { workflow } from 'perdure';
import { createClient } from 'perdure/client';
import { describe, expect, test } from 'vitest';
import { eventOf, eventsOf } from '../support/runtime.js';
import { billing, echo, openServer } from '../support/server.js';

const inbox = workflow({ name: 'inbox', run: (ctx) => ctx.receive('paid') });

describe.each(['runtime', 'client', 'client that loses each first answer'])('a session handle from a %s', (kind) => {
  async function open() {
    const { support, charges } = billing();
    const opened = await openServer({ agents: [support, inbox, echo] });
    let writes = 0;
    const lossy = async (url: string, init: RequestInit) => {
      const response = await fetch(url, init);
      if (init.method === 'POST' && ++writes % 2 === 1) throw new TypeError('fetch failed');
      return response;
    };
    const api = kind === 'runtime' ? opened.runtime : opened.client({ fetch: kind === 'client' ? undefined : lossy });
    return { api, charges };
  }

  test('starts, answers, checkpoints and forks, each once', async () => {
    const { api, charges } = await open();
    const session = await api.start('support', 'charge');
    const { requests, seq } = await session.settled();
    expect((await api.requests()).items).toEqual(requests);
    expect(await session.checkpoint('asked')).toEqual({ name: 'asked', seq });
    await session.answer(requests[0].id, { decision: 'approve', args: { cents: 9 } });
    await session.settled();
    expect(charges).toEqual([{ cents: 9 }]);
    expect((await session.steps())[0].calls).toEqual([{ tool: 'charge', args: { cents: 9 }, result: 'Charge 1' }]);
    expect(await session.checkpoints()).toEqual([{ name: 'asked', seq }]);

    const fork = await session.fork({ at: 'asked', input: 'other', instructions: 'Be brief.', tools: [] });
    expect((await fork.settled()).output).toBe('Heard other');
    expect((await api.sessions({ since: new Date(0) })).items.map(({ id }) => id)).toEqual([fork.id, session.id]);
  });

  test('sends in each mode, signals and cancels, each once', async () => {
    const { api } = await open();
    const session = await api.start('inbox');
    await session.settled();
    await expect(session.send('no', { mode: 'reject' })).rejects.toMatchObject({ name: 'PerdureError', code: 'busy' });
    await session.send('instead', { mode: 'interrupt' });
    await session.send('later', { at: new Date(Date.now() + 3_600_000) });
    await session.signal('paid', { cents: 5 });
    expect((await session.settled()).output).toEqual({ cents: 5 });
    await session.send('again');
    await session.settled();
    await session.cancel();
    expect((await session.settled()).status).toBe('cancelled');
    expect((await eventsOf(session, 'turn.started')).map(({ data }) => data.input)).toEqual([null, 'instead', 'again']);
    expect(await eventsOf(session, 'session.cancelled')).toHaveLength(1);
  });

  test('fails with the same codes', async () => {
    const { api } = await open();
    const session = await api.start('support', 'charge', { id: 's1' });
    const [{ id }] = (await session.settled()).requests;
    const codeOf = (work: Promise<unknown>) => work.catch(({ code }) => code);
    expect(await codeOf(session.answer(id, { decision: 'retry' }))).toBe('invalid_input');
    await session.answer(id, { decision: 'deny' });
    expect(await codeOf(session.answer(id, { decision: 'approve' }))).toBe('conflict');
    expect(await codeOf(api.start('echo', 1, { id: 's1' }))).toBe('conflict');
    for (const missing of ['s2', '..', '']) {
      expect(await codeOf(api.session(missing).state())).toBe('not_found');
      expect(await codeOf(eventOf(api.session(missing), 'turn.ended'))).toBe('not_found');
    }
  });
});

test('a stream that goes silent without closing is opened again', async () => {
  const { client, runtime } = await openServer({}, { heartbeatSeconds: 0.05 });
  await (await runtime.start('echo', 1, { id: 's1' })).settled();
  let tries = 0;
  const stalling = async (url: string, init: RequestInit) => {
    const response = await fetch(url, init);
    if (++tries > 1) return response;
    return new Response(response.body?.pipeThrough(new TransformStream({ transform() {} })), response);
  };
  expect((await eventOf(client({ fetch: stalling }).session('s1'), 'turn.ended')).data.output).toBe(1);
  expect(tries).toBeGreaterThan(1);
});

test('following ends at an abort, and fails when the key is revoked', async () => {
  const { client, newKey } = await openServer();
  const admin = client(await newKey('admin'));
  const { id } = await admin.start('echo', 1);
  const controller = new AbortController();
  for await (const _ of admin.session(id).events({ follow: true, signal: controller.signal })) controller.abort();

  const viewer = await admin.keys.create({ role: 'viewer', name: 'screen' });
  const reading = async () => {
    for await (const _ of client(viewer).session(id).events({ follow: true })) await admin.keys.revoke(viewer.id);
  };
  await expect(reading()).rejects.toMatchObject({ code: 'unauthorized', status: 401 });
});

test('a server that is not there is named, once patience runs out', async () => {
  const { url, server } = await openServer();
  await server.close();
  const session = createClient({ url, retrySeconds: 0.2 }).session('s1');
  for (const work of [() => session.settled(), () => eventOf(session, 'turn.ended')])
    await expect(work()).rejects.toMatchObject({ code: 'unreachable', message: expect.stringContaining(url) });
});

test('a stream gives the same events however its bytes are cut, and never half of one', async () => {
  const texts = fc.array(fc.string({ unit: 'binary' }));
  const cuts = fc.array(fc.nat(40));
  const property = fc.asyncProperty(texts, fc.constantFrom('\n', '\r\n'), cuts, async (values, end, sizes) => {
    const sent = values.map((data, index) => ({ seq: index + 1, data }));
    const stream = `${sent.map((event) => `:\n\ndata: ${JSON.stringify(event)}\n\n`).join('')}data: {"seq":0}\n`;
    const bytes = [...new TextEncoder().encode(stream.replaceAll('\n', end))];
    const chunks = [...sizes, Infinity].map((size) => Uint8Array.from(bytes.splice(0, size)));
    const headers = { 'content-type': 'text/event-stream' };
    const replies = [new Response(ReadableStream.from(chunks), { headers }), Response.json({}, { status: 403 })];
    const client = createClient({ url: 'http://127.0.0.1', fetch: async () => replies.shift() as Response });
    const received: unknown[] = [];
    await expect(async () => {
      for await (const event of client.session('s1').events({ follow: true })) received.push(event);
    }).rejects.toThrow(/403/);
    expect(received).toEqual(sent);
  });
  await fc.assert(property, { seed: 1, numRuns: 30 });
});

test('a misspelt option of start or send is refused, not dropped', async () => {
  const client = (await openServer()).client();
  await expect(client.start('echo', 'x', { sessionId: 's' })).rejects.toThrow(/sessionId/);
  const session = await client.start('echo', 'x');
  await expect(session.send('y', { mod: 'steer' })).rejects.toThrow(/mod/);
});
