import fc from 'fast-check';
import { expect, test } from 'vitest';
import { eventsOf } from '../support/runtime.js';
import { billing, echo, openServer } from '../support/server.js';
import { onEachStore } from '../support/stores.js';

onEachStore('sessions over HTTP', (newDb) => {
  test('the same id and body gives 200, and another body 409', async () => {
    const { call } = await openServer({ db: await newDb() });
    const start = (input: string) => call('POST', '/v1/sessions', { agent: 'echo', input, id: 's1' });
    expect(await start('a')).toMatchObject({ status: 201, body: { id: 's1', agent: 'echo' } });
    expect(await start('a')).toMatchObject({ status: 200, body: { id: 's1' } });
    const refused = await start('b');
    expect(refused).toMatchObject({ status: 409, body: { status: 409, code: 'conflict' } });
    expect(refused.headers.get('content-type')).toBe('application/problem+json');
  });

  test('ten simultaneous approvals, on two servers, give one execution', async () => {
    const { support, charges } = billing();
    const db = await newDb();
    const servers = [await openServer({ db, agents: [support] }), await openServer({ db, agents: [support] })];
    const session = await servers[0].client().start('support', 'charge', { id: 's1' });
    const [{ id }] = (await session.settled()).requests;
    const approve = (index: number, request = id) =>
      servers[index % 2].call('POST', `/v1/sessions/s1/requests/${request}`, { decision: 'approve' });
    const answers = await Promise.all(Array.from({ length: 10 }, (_, index) => approve(index)));
    expect(answers.map(({ status }) => status).sort()).toEqual([202, ...Array(9).fill(409)]);
    expect((await approve(0, 'r99')).status).toBe(404);
    expect((await session.settled()).status).toBe('completed');
    expect(charges).toHaveLength(1);
  });

  test('twenty messages sent during an approval all arrive, in order', async () => {
    const { call, client } = await openServer({ db: await newDb(), agents: [billing().support] });
    const session = await client().start('support', 'charge', { id: 's1' });
    const [{ id }] = (await session.settled()).requests;
    const inputs = Array.from({ length: 20 }, (_, index) => `message ${index}`);
    for (const input of inputs) expect((await call('POST', '/v1/sessions/s1/messages', { input })).status).toBe(202);
    expect((await session.state()).requests).toHaveLength(1);
    await session.answer(id, { decision: 'approve' });
    await session.settled();
    expect((await eventsOf(session, 'turn.started')).map(({ data }) => data.input)).toEqual(['charge', ...inputs]);
  });

  test('lists are paged, and filtered by status, agent, time and id', async () => {
    const { call, runtime } = await openServer({ db: await newDb(), agents: [echo, billing().support] });
    for (const id of ['a', 'b', 'c']) await (await runtime.start('echo', id, { id })).settled();
    for (const id of ['x', 'y']) await (await runtime.start('support', 'charge', { id })).settled();
    const list = async (query: string) => (await call('GET', `/v1/sessions?${query}`)).body;
    const ids = async (query: string) => (await list(query)).sessions.map(({ id }) => id).sort();

    const first = await list('limit=3');
    const second = await list(`limit=3&cursor=${first.next}`);
    expect([...first.sessions, ...second.sessions].map(({ id }) => id).sort()).toEqual(['a', 'b', 'c', 'x', 'y']);
    expect(second.next).toBeNull();
    expect(await ids('status=waiting')).toEqual(['x', 'y']);
    expect(await ids('agent=echo&search=b&status=')).toEqual(['b']);
    expect(await ids('until=2020-01-01T00:00:00Z')).toEqual([]);
    expect(await ids(`since=2020-01-01&until=${Date.now() + 60_000}`)).toHaveLength(5);

    const requests = (await call('GET', '/v1/requests?limit=1')).body;
    expect(requests.requests).toMatchObject([{ sessionId: 'x', kind: 'approval', tool: 'charge' }]);
    const rest = (await call('GET', `/v1/requests?cursor=${requests.next}`)).body;
    expect(rest).toMatchObject({ requests: [{ sessionId: 'y' }], next: null });
  });
});

test('a session id may hold any printable text', async () => {
  const client = (await openServer()).client();
  const piece = fc.constantFrom(
    '/',
    '%',
    '%2F',
    '%25',
    '%2e',
    '..',
    '?',
    '#',
    ' ',
    '+',
    '\\',
    'é',
    '😀',
    '/events',
    ';',
  );
  const ids = fc.sample(fc.string({ unit: piece, minLength: 1, maxLength: 4 }), { seed: 1, numRuns: 60 });
  const valid = [...new Set([...ids, '%2e%2e', 'a/../b', '\u2028x'])].filter((id) => id.trim() && id !== '..');
  for (const id of valid) {
    const session = await client.start('echo', id, { id });
    expect(await session.settled()).toMatchObject({ id, output: id });
  }
});

test('the log is read in pages that end with a null next', async () => {
  const { call, runtime } = await openServer();
  const session = await runtime.start('echo', 'a', { id: 's1' });
  await session.send('b');
  const { createdAt } = await session.settled();
  const events = await eventsOf(session);
  const page = async (query: string) => (await call('GET', `/v1/sessions/s1/events?${query}`)).body;
  expect(await page('limit=3')).toEqual({ events: events.slice(0, 3), next: 3, createdAt });
  expect(await page('after=3')).toEqual({ events: events.slice(3), next: null, createdAt });
  expect(await page('after=999')).toEqual({ events: [], next: null, createdAt });
});

test('a long poll that runs out says that the session has not settled', async () => {
  const { call } = await openServer({ worker: false });
  await call('POST', '/v1/sessions', { agent: 'echo', input: 1, id: 's1' });
  const { body } = await call('GET', '/v1/sessions/s1/settled?waitSeconds=0.1');
  expect(body).toMatchObject({ settled: false, state: { status: 'running' } });
});
