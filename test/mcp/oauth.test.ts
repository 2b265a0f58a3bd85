import { randomBytes } from 'node:crypto';
import * as ai from 'ai';
import { agent, type RuntimeOptions, type Session } from 'perdure';
import type { ServeOptions } from 'perdure/server';
import { scriptedModel } from 'perdure/testing';
import { type McpServerOptions, mcpTools } from 'perdure/toolkits';
import { afterEach, beforeEach, expect, onTestFinished, test, vi } from 'vitest';
import { Sealer } from '../../src/store/sealing.js';
import { oauthFetch } from '../../src/toolkits/mcp/oauth/fetch.js';
import { openPage, openShop } from '../support/chat.js';
import { loopback } from '../support/loopback.js';
import { eventsOf, openRuntime } from '../support/runtime.js';
import { openServer } from '../support/server.js';
import { onEachStore, sqliteDb } from '../support/stores.js';
import { browser, CLIENT, protectedServer } from './oauth-rig.js';
import { openToolkit } from './rig.js';

const newKey = () => randomBytes(32).toString('base64');
const useKeys = (...keys: string[]) => vi.stubEnv('PERDURE_ENCRYPTION_KEY', keys.join(' '));
const KEY = newKey();
beforeEach(() => {
  useKeys(KEY);
  // The provider warns of each setting that is fit only for tests.
  vi.spyOn(console, 'warn').mockImplementation(() => {});
});
afterEach(() => void vi.unstubAllEnvs());

type Rig = {
  bank?: Parameters<typeof protectedServer>[0];
  registered?: boolean;
  oauth?: Partial<McpServerOptions['oauth']>;
  server?: McpServerOptions;
  serve?: ServeOptions;
  front?: RuntimeOptions;
  db?: string;
};

/** The server that takes the callback has no agent. Each worker has its own toolkit, as another process would. */
async function setUp({ bank: options, registered, oauth, server, serve, front: own, db = sqliteDb() }: Rig = {}) {
  const front = await openServer({ db, ...own }, serve);
  const redirectUrl = `${front.url}/v1/oauth/callback`;
  const bank = await protectedServer({ ...options, registeredAt: registered ? redirectUrl : undefined });
  const toolkit = () => mcpTools({ bank: { url: bank.url, oauth: { redirectUrl, ...oauth }, ...server } });
  const model = scriptedModel(({ input, messages, results }) =>
    messages.at(-1)?.role === 'user' ? { tool: input } : String(results.at(-1)),
  );
  const worker = (more: RuntimeOptions = {}) =>
    openRuntime({ db, agents: [agent({ name: 'a', model, tools: [toolkit()] })], ...more });
  return { front, bank, toolkit, worker };
}

async function linkOf(session: Session) {
  const { status, requests, error } = await session.settled();
  expect({ status, error, open: requests.length }).toEqual({ status: 'waiting', error: null, open: 1 });
  return String(Object(requests[0].args).signIn.url);
}

const outputOf = async (session: Session) => (await session.settled()).output;

async function signedIn(rig: Rig = {}) {
  const made = await setUp(rig);
  const runtime = await made.worker();
  const run = (tool: string, user = 'ann') => runtime.start('a', tool, { user });
  const session = await run('whoami');
  await browser('ann').signIn(await linkOf(session));
  expect(await outputOf(session)).toBe('ann with [redacted]');
  return { ...made, runtime, run };
}

test('a chat shows its user the link, and goes on by itself after the callback', async () => {
  const db = sqliteDb();
  const { toolkit } = await setUp({ db });
  const script = ({ results }) => [results ? results[0] : { tool: 'whoami' }];
  const page = openPage(ai, (await openShop({ tools: [toolkit()], script }, { db })).url, { follow: true });
  const sent = page.sendMessage({ text: 'Who am I?' });
  const { data } = await vi.waitUntil(() => page.part('data-sign-in'), 20_000);
  await browser('ann').signIn(data.url);
  await sent;
  expect(page.shows()[1]).toBe('assistant: [data-sign-in false] [tool-whoami output-available] ann with [redacted]');
});

test('a session waits for a sign-in through a restart, and goes on through expiry and refresh', async () => {
  const { front, bank, worker } = await setUp();
  const first = await worker();
  const started = await first.start('a', 'whoami', { user: 'ann' });
  const link = await linkOf(started);
  expect((await started.state()).requests).toMatchObject([
    { kind: 'question', args: { signIn: { url: link, server: 'bank' } }, message: expect.stringContaining(link) },
  ]);
  await first.close();

  const page = await browser('ann').signIn(link);
  expect([page.status, page.headers.get('content-type')]).toEqual([200, 'text/plain; charset=utf-8']);
  const session = (await worker()).session(started.id);
  expect(await outputOf(session)).toBe('ann with [redacted]');

  // The authorisation server is in this process too, so the hour passes for both.
  const now = Date.now;
  const later = vi.spyOn(Date, 'now').mockImplementation(() => now() + 3_700_000);
  onTestFinished(() => later.mockRestore());
  expect(await bank.latest()).toBeUndefined();
  const { refusals } = bank.state;
  await session.send('pay');
  expect(await outputOf(session)).toBe('Payment 1');
  expect(bank.grantTypes.at(-1)).toBe('refresh_token');
  expect(bank.state.refusals).toBe(refusals);

  const records = await front.runtime.core.store.database.all('select * from perdure.records');
  const stored = JSON.stringify([await eventsOf(session), records]);
  expect(bank.secrets.length).toBeGreaterThanOrEqual(6);
  for (const secret of bank.secrets) expect(stored).not.toContain(secret);
});

test("one callback answers all of a user's requests, and no other user's or tenant's", async () => {
  const { worker } = await setUp({ bank: { older: true } });
  const runtime = await worker();
  const [one, two, bob, namesake] = await Promise.all([
    runtime.start('a', 'whoami', { user: 'ann' }),
    runtime.start('a', 'whoami', { user: 'ann' }),
    runtime.start('a', 'whoami', { user: 'bob' }),
    runtime.tenant('other').start('a', 'whoami', { user: 'ann' }),
  ]);
  const links = await Promise.all([one, two, bob, namesake].map(linkOf));
  await browser('ann').signIn(links[0]);
  expect([await outputOf(one), await outputOf(two)]).toEqual(['ann with [redacted]', 'ann with [redacted]']);
  expect([await linkOf(bob), await linkOf(namesake)]).toEqual(links.slice(2));
  expect((await browser('ann').open(links[1])).status).toBe(404);
  await browser('bob').signIn(links[2]);
  expect(await outputOf(bob)).toBe('bob with [redacted]');
});

test('an approved unsafe call whose token was revoked waits for a sign-in, and then runs once', async () => {
  const { bank, runtime, worker, run } = await signedIn({ bank: { listsOpenly: true }, server: { approval: ['pay'] } });
  const started = await run('pay');
  const [approval] = (await started.settled()).requests;
  await bank.revoke();
  await started.answer(approval.id, { decision: 'approve' });
  const link = await linkOf(started);
  await runtime.close();
  const session = (await worker()).session(started.id);
  expect(bank.paid).toEqual([]);
  await browser('ann').signIn(link);
  expect(await outputOf(session)).toBe('Payment 1');
  expect(await eventsOf(session, 'request.opened')).toHaveLength(2);
});

onEachStore('a rotating refresh token', (newDb) => {
  test('is used once by workers that all find the same access token refused', async () => {
    const { bank, front, toolkit } = await signedIn({ db: await newDb() });
    const context = { tenant: 'default', user: 'ann', database: front.runtime.core.store.database };
    const kits = await Promise.all([1, 2, 3].map(() => openToolkit(toolkit(), context)));
    for (const round of [1, 2]) {
      await bank.dropToken();
      expect(await Promise.all(kits.map(({ call }) => call('whoami')))).toEqual(Array(3).fill('ann with [redacted]'));
      expect(bank.grantTypes).toEqual(['authorization_code', ...Array(round).fill('refresh_token')]);
    }
  });
});

test('an authorisation server that is down costs the user no sign-in', async () => {
  const { bank, run } = await signedIn();
  await bank.dropToken();
  bank.state.tokensDown = true;
  expect(await outputOf(await run('pay'))).toMatch(/was not called, since its token could not be refreshed.*503/);
  bank.state.tokensDown = false;
  expect(await outputOf(await run('pay'))).toBe('Payment 1');
});

test('a call that lacks a scope asks for it, and keeps those that the user gave', async () => {
  const { run } = await signedIn({ registered: true, oauth: CLIENT });
  const session = await run('close');
  const link = await linkOf(session);
  const { next } = await browser('ann').open(link);
  expect(new URL(String(next)).searchParams.get('scope')?.split(' ').sort()).toEqual([
    'admin',
    'offline_access',
    'use',
  ]);
  await browser('ann').signIn(link);
  expect(await outputOf(session)).toBe('Closed');
});

test.for([
  [true, /The user did not sign in to "bank". The call did not run/],
  [false, /There is no tool "pay"/],
] as const)('after a denied consent the turn goes on without the server (listed openly: %s)', async ([open, seen]) => {
  const { bank, worker } = await setUp({ bank: { listsOpenly: open } });
  const session = await (await worker()).start('a', 'pay', { user: 'ann' });
  const page = await browser('ann').signIn(await linkOf(session), { allow: false });
  expect(page.text).toContain('did not allow access');
  expect(await outputOf(session)).toMatch(seen);
  expect(bank.paid).toEqual([]);
});

test('a consent that is denied in mid-call ends the call, and leaves no request open', async () => {
  const { bank, worker, runtime, run } = await signedIn();
  await bank.revoke();
  // The worker still has the list of tools, so it is the call that meets the refusal.
  const started = await run('pay');
  const link = await linkOf(started);
  expect((await started.state()).requests[0].tool).toBe('pay');
  await runtime.close();
  await browser('ann').signIn(link, { allow: false });
  const { output, requests } = await (await worker()).session(started.id).settled();
  expect([output, requests, bank.paid]).toEqual([
    expect.stringMatching(/needs the user to sign in.*did not run/),
    [],
    [],
  ]);
});

test("a person's own reply only makes the session look again, and a cancel ends the link", async () => {
  const { worker } = await setUp({ bank: { listsOpenly: true } });
  const session = await (await worker()).start('a', 'pay', { user: 'ann' });
  const first = await linkOf(session);
  await session.answer((await session.state()).requests[0].id, { decision: 'reply', value: { signedIn: true } });
  const second = await linkOf(session);
  expect((await browser('ann').open(first)).status).toBe(404);
  expect((await browser('ann').open(second)).status).toBe(302);
  await session.cancel();
  await session.settled();
  expect((await browser('ann').open(second)).status).toBe(404);
});

test('a callback counts once, in the browser that began it, from the right issuer, and is not logged', async () => {
  const lines: string[] = [];
  const { bank, worker } = await setUp({ serve: { log: { level: 'debug', write: (line) => lines.push(line) } } });
  const session = await (await worker()).start('a', 'pay', { user: 'ann' });
  const link = await linkOf(session);
  const ann = browser('ann');
  expect((await ann.open(`${link.slice(0, -4)}AAAA`)).status).toBe(400);
  const spoilt = await ann.consent(link);
  expect((await browser('eve').open(spoilt)).text).toContain('another browser');
  expect((await ann.open(spoilt.replace(/iss=[^&]+/, 'iss=https://other.example'))).text).toContain('wrong_issuer');
  expect((await ann.open(spoilt)).text).toContain('has been used');
  expect(bank.grantTypes).toEqual([]);

  const callback = await ann.consent(link);
  expect([(await ann.open(callback)).status, (await ann.open(callback)).status]).toEqual([200, 400]);
  expect(await outputOf(session)).toBe('Payment 1');
  expect(lines.join()).toContain('/v1/oauth/callback');
  for (const value of [...new URL(callback).searchParams.values(), new URL(link).search])
    expect(lines.join()).not.toContain(value);
});

test('a state expires, and the link then gives a new one', async () => {
  const { front, worker } = await setUp();
  const session = await (await worker()).start('a', 'pay', { user: 'ann' });
  const link = await linkOf(session);
  const ann = browser('ann');
  const callback = await ann.consent(link);
  const { database } = front.runtime.core.store;
  const transaction = database.transaction.bind(database);
  const later = vi.spyOn(database, 'transaction');
  later.mockImplementation((work) => transaction((sql, now) => work(sql, now + 601_000)));
  expect((await ann.open(callback)).text).toContain('has expired');
  later.mockRestore();
  await ann.signIn(link);
  expect(await outputOf(session)).toBe('Payment 1');
});

test.for([
  [false, 302],
  [true, 403],
] as const)(
  'a link that is passed on is refused to another user (requireLogin: %s)',
  async ([requireLogin, status]) => {
    const authenticate = ({ headers }: Request) => {
      const name = headers.get('x-login');
      return name ? { tenant: 'default', role: 'viewer' as const, name } : undefined;
    };
    const { worker } = await setUp({ oauth: { requireLogin }, serve: { authenticate } });
    const link = await linkOf(await (await worker()).start('a', 'pay', { user: 'eve' }));
    expect((await browser('ann', { 'x-login': 'ann' }).open(link)).text).toContain('made for another user');
    expect((await browser('ann').open(link)).status).toBe(status);
    expect((await browser('eve', { 'x-login': 'eve' }).open(link)).status).toBe(302);
  },
);

test('tokens follow a rotation of the key, and a key that is missing or wrong is named', async () => {
  const { run } = await signedIn();
  const errorOf = async () => (await (await run('pay')).settled()).error?.message;
  useKeys();
  expect(await errorOf()).toMatch(/PERDURE_ENCRYPTION_KEY is not set.*openssl rand/);
  useKeys('too-short');
  expect(await errorOf()).toMatch(/Key 1 of PERDURE_ENCRYPTION_KEY is not 32 bytes/);
  const next = newKey();
  useKeys(next);
  expect(await errorOf()).toMatch(/PERDURE_ENCRYPTION_KEY lacks the key/);
  useKeys(next, KEY);
  expect(await outputOf(await run('pay'))).toBe('Payment 1');
  useKeys(next);
  expect(await outputOf(await run('pay'))).toBe('Payment 2');
});

test("a server that lacks the key tells its operator, and not the user's browser", async () => {
  const errors: Error[] = [];
  const { worker } = await setUp({ front: { onError: (error) => errors.push(error) } });
  const link = await linkOf(await (await worker()).start('a', 'pay', { user: 'eve' }));
  useKeys();
  const { status, text } = await browser('eve').open(link);
  expect([status, text.includes('KEY'), String(errors)]).toEqual([502, false, expect.stringMatching(/KEY is not set/)]);
});

test('an address that an MCP server names is not called if it is private or plain, unless that is allowed', async () => {
  const inside = await loopback();
  const from = (url: string, oauth = {}) => oauthFetch({ url, oauth } as never)(inside.url);
  await expect(from('https://mcp.example.com')).rejects.toThrow(/not an https:/);
  await expect(from('http://mcp.example.com')).rejects.toThrow(/127\.0\.0\.1/);
  expect(inside.seen).toEqual([]);
  expect((await from('http://mcp.example.com', { privateAddresses: ['127.0.0.0/8'] })).status).toBe(200);
});

test('a sealed value opens only unchanged, and in its own place', () => {
  const sealer = new Sealer('test');
  const sealed = sealer.seal('tøken', 'ann');
  const changed = `${sealed.slice(0, 20)}${sealed[20] === 'A' ? 'B' : 'A'}${sealed.slice(21)}`;
  expect([sealer.open(sealed, 'ann'), sealer.open(sealed, 'bob')]).toEqual(['tøken', undefined]);
  expect([sealer.open(changed, 'ann'), sealer.open(sealed.slice(0, 20), 'ann')]).toEqual([undefined, undefined]);
  expect(sealer.open(sealer.seal('', 'ann'), 'ann')).toBe('');
});

test.for([
  [{}, /cannot be signed in to.*set "oauth.clientId"/],
  [{ ...CLIENT, issuer: 'https://login.example.com' }, /cannot be signed in to.*login.example.com/],
] as const)('a client that cannot be used fails the turn before anyone is asked', async ([oauth, problem]) => {
  const { worker } = await setUp({ registered: true, oauth });
  const { error, requests } = await (await (await worker()).start('a', 'pay', { user: 'ann' })).settled();
  expect([error?.message, requests]).toEqual([expect.stringMatching(problem), []]);
});
