import type { Event, Runtime, Session } from 'perdure';
import { describe, expect, test } from 'vitest';
import { officialClient, saying, taskOf } from '../a2a/rig.js';
import { openPage, sees } from '../console/browser.js';
import { runCli } from '../support/cli.js';
import { eventsOf, latch, openRuntime } from '../support/runtime.js';
import { echo, openServer, openStream } from '../support/server.js';
import { onEachStore, sqliteDb } from '../support/stores.js';

const REUSED = {
  code: 'conflict',
  message: expect.stringMatching(/"s" was removed and its id reused.*from its start/),
};

async function begin(runtime: Runtime, turns: number) {
  const session = await runtime.start('echo', 'private words', { id: 's' });
  for (let turn = 1; turn < turns; turn++) await session.send(turn);
  return session.settled();
}

async function reuse(runtime: Runtime, turns: number) {
  await runtime.remove('s');
  return begin(runtime, turns);
}

async function first(session: Session, options: Parameters<Session['events']>[0]) {
  for await (const event of session.events(options)) return event;
}

describe.each(['runtime', 'client'])('a reader on a %s, whose session was removed and its id reused,', (kind) => {
  async function open() {
    const { runtime, client } = await openServer();
    const api = kind === 'runtime' ? runtime : client();
    return { runtime, handle: () => api.session('s'), old: await begin(runtime, 3) };
  }

  test.each([false, true])('is told so by a shorter log (follow: %s)', async (follow) => {
    const { runtime, handle, old } = await open();
    await reuse(runtime, 1);
    await expect(first(handle(), { after: old.seq, follow })).rejects.toMatchObject(REUSED);
  });

  test.each([false, true])('is told so by a longer log (follow: %s)', async (follow) => {
    const { runtime, handle, old } = await open();
    const [reader, asker] = [handle(), handle()];
    await eventsOf(reader);
    await asker.settled();
    await reuse(runtime, 5);
    await reader.state();
    const options = { after: old.seq, follow };
    await expect(first(reader, options)).rejects.toMatchObject(REUSED);
    await expect(first(asker, options)).rejects.toMatchObject(REUSED);
    await expect(first(handle(), { ...options, createdAt: old.createdAt })).rejects.toMatchObject(REUSED);
  });

  test('may read the new log from its start, and from any position in it', async () => {
    const { runtime, handle, old } = await open();
    const [reader, asker] = [handle(), handle()];
    await Promise.all([eventsOf(reader), eventsOf(asker)]);
    const { seq, createdAt } = await reuse(runtime, 3);
    expect([(await eventsOf(reader)).length, (await asker.state()).seq]).toEqual([old.seq, old.seq]);
    await reader.send('more');
    for (const session of [reader, asker, handle()])
      expect((await first(session, { after: seq, follow: true }))?.seq).toBe(seq + 1);
    expect((await first(handle(), { after: 1, createdAt }))?.seq).toBe(2);
    expect((await first(handle(), { createdAt: old.createdAt }))?.seq).toBe(1);
  });

  test('is not mistaken for one that is merely ahead of its log', async () => {
    const { handle, old } = await open();
    expect(await first(handle(), { after: old.seq + 100 })).toBeUndefined();
  });
});

test.each([1, 5])('a client that reconnects by itself is told so by a log of %i turns', async (turns) => {
  const { runtime, client } = await openServer();
  const { seq } = await begin(runtime, 3);
  const reused = latch();
  let requests = 0;
  const held = async (url: string, init: RequestInit) => {
    if (requests++ > 0) await reused.opened;
    return fetch(url, init);
  };
  const seen: Event[] = [];
  async function read() {
    for await (const event of client({ fetch: held }).session('s').events({ follow: true })) {
      if (seen.push(event) > seq) return;
      if (event.seq === seq) await reuse(runtime, turns).then(() => reused.open());
    }
  }
  await expect(read()).rejects.toMatchObject(REUSED);
  expect(seen).toHaveLength(seq);
});

test('a client is told so between two pages', async () => {
  const { runtime, client } = await openServer();
  await begin(runtime, 3);
  const session = client({ fetch: (url, init) => fetch(`${url}&limit=1`, init) }).session('s');
  const events = session.events()[Symbol.asyncIterator]();
  await events.next();
  await reuse(runtime, 3);
  await expect(events.next()).rejects.toMatchObject(REUSED);
});

test('a client reads from a server that does not say when the session was created', async () => {
  const { runtime, client } = await openServer();
  const { createdAt } = await begin(runtime, 3);
  const released = async (url: string, init: RequestInit) => {
    expect([...new URL(url).searchParams.keys()]).toEqual(['after']);
    const response = await fetch(url, init);
    const type = response.headers.get('content-type') ?? '';
    if (type.includes('json')) return Response.json({ ...((await response.json()) as object), createdAt: undefined });
    return new Response(response.body, { headers: { 'content-type': type } });
  };
  for (const follow of [false, true])
    expect((await first(client({ fetch: released }).session('s'), { after: 1, createdAt, follow }))?.seq).toBe(2);
});

test('a follower that was connected all along is told so', async () => {
  const runtime = await openRuntime({ agents: [echo] });
  const { seq } = await begin(runtime, 1);
  const events = runtime.session('s').events({ after: seq - 1, follow: true });
  const reader = events[Symbol.asyncIterator]();
  await reader.next();
  await reuse(runtime, 3);
  await expect(reader.next()).rejects.toMatchObject(REUSED);
});

test('a plain HTTP reader gets a 409, from a longer log if its URL names the creation time', async () => {
  const { runtime, url, call } = await openServer();
  const { seq, createdAt } = await begin(runtime, 3);
  const path = '/v1/sessions/s/events';
  const reconnect = async (query = '') =>
    (await openStream(url + path + query, { 'last-event-id': String(seq) })).response.status;
  expect(await reconnect(`?createdAt=${createdAt}`)).toBe(200);

  await reuse(runtime, 1);
  expect(await reconnect()).toBe(409);
  expect((await call('GET', `${path}?after=${seq}`)).body).toMatchObject({ status: 409, detail: REUSED.message });
  const longer = await reuse(runtime, 5);
  expect(await reconnect(`?createdAt=${createdAt}`)).toBe(409);
  expect((await call('GET', `${path}?after=${seq}&createdAt=${createdAt}`)).status).toBe(409);
  expect(await reconnect(`?createdAt=${longer.createdAt}`)).toBe(200);
});

test('perdure log fails, and says why', async () => {
  const db = sqliteDb();
  const runtime = await openRuntime({ db, agents: [echo] });
  const { seq } = await begin(runtime, 3);
  await reuse(runtime, 1);
  const { status, stdout, stderr } = await runCli(['log', 's', '--follow', '--after', String(seq), '--db', db]);
  expect([status === 0, stdout, stderr]).toEqual([false, '', REUSED.message]);
});

test('the console says so, and does not join the two logs', async (context) => {
  const page = await openPage(context);
  const { runtime, url } = await openServer();
  await begin(runtime, 1);
  const reused = latch();
  await page.route(/events\?after=[1-9]/, (route) => reused.opened.then(() => route.continue()));
  await page.goto(`${url}/#/sessions/s/timeline`);
  await sees(page, 'turn.ended');
  await reuse(runtime, 5);
  reused.open();
  await sees(page, /was removed and its id reused/);
  expect(await page.getByText('turn.ended').count()).toBe(1);
});

test('an A2A task cannot be resubscribed to in the next session with its context id', async () => {
  const { runtime, url } = await openServer();
  const client = await officialClient(url);
  const { id } = await taskOf(client.sendMessage(saying('old', { contextId: 's' })));
  await runtime.session('s').settled();
  await runtime.remove('s');
  await client.sendMessage(saying('new', { contextId: 's' }));
  await expect(client.resubscribeTask({ tenant: '', id }).next()).rejects.toThrow('There is no task');
});

onEachStore('removed ids', (db) => {
  test('a removal is remembered without the id, and forgotten by a removal months later', async () => {
    const runtime = await openRuntime({ db: await db(), agents: [echo] });
    const { database } = runtime.core.store;
    const { seq } = await begin(runtime, 3);
    await database.all("insert into perdure.records values ('removed', 'default', '000001/old', 'true')", []);
    await reuse(runtime, 1);
    await expect(first(runtime.session('s'), { after: seq })).rejects.toMatchObject(REUSED);
    expect(await database.all("select key, value from perdure.records where kind = 'removed'", [])).toEqual([
      { key: expect.stringMatching(/^\d{6}\/[\da-f]{32}$/), value: 'true' },
    ]);
  });
});
