import { chromium } from 'playwright-core';
import { expect, onTestFinished, test, vi } from 'vitest';
import { needChromium } from '../support/chromium.js';
import { mockProvider } from '../support/provider.js';
import { PATIENTLY } from '../support/service.js';
import { buildExample, EXAMPLE, openVisitor, packagesOf, ROOT } from './example-app.js';

// At this pace the long reply takes a minute, so a server that has it is always in mid-reply.
const SLOW = { STAND_IN_WORD_MS: '500' };
const FAST = { STAND_IN_WORD_MS: '1' };

vi.setConfig({ testTimeout: 180_000 });

const wordsOf = (mark: string) => Array.from({ length: 50 }, (_, index) => `${mark}${index}`).join(' ');
const fileOf = (mark: string) => ({ name: `${mark}.txt`, mimeType: 'text/plain', buffer: Buffer.from(`${mark}-file`) });

async function openBrowser(context) {
  const browser = await chromium.launch({ executablePath: needChromium(context) });
  onTestFinished(() => browser.close());
  return browser;
}

test('the chat app asks for the versions that it is tested with', () => {
  const { perdure, ...others } = packagesOf(EXAMPLE);
  expect(packagesOf(ROOT)).toMatchObject(others);
});

test('two customers chat at once, through a reload and a killed server, and get nothing of the other', async (context) => {
  const browser = await openBrowser(context);
  const app = await buildExample();
  const [ownA, ownB, staff] = await Promise.all([
    openVisitor(browser, app),
    openVisitor(browser, app),
    openVisitor(browser, app),
    app.start(SLOW),
  ]);
  const a = { ...ownA, name: 'Customer A', mark: 'apricot', secrets: ['A-1003', 'Desk lamp'] };
  const b = { ...ownB, name: 'Customer B', mark: 'bramble', secrets: ['B-2003', 'Wool blanket'] };
  const both = (act: (customer: typeof a) => Promise<unknown>) => Promise.all([a, b].map(act));
  const writing = ({ page, mark }) => page.locator('.reply .text', { hasText: `${mark}0` }).waitFor();

  // The server dies in the middle of both replies. A reloads in mid-reply, while B's page stays open.
  await both(({ signIn, name }) => signIn(name));
  await both(({ send, mark }) => send(wordsOf(mark)));
  await both(writing);
  await app.kill();
  await both(({ sees }) => sees('Reconnecting'));
  await app.start(SLOW);
  await a.page.reload();
  await writing(a);
  await both(({ button }) => button('Stop').waitFor());
  await app.kill();
  await app.start(FAST);
  await both(({ ended }) => ended());

  // The same message, with no crash, gives the reply to compare with.
  await both(async ({ replies, send, page, mark, ended }) => {
    await send(wordsOf(mark));
    await page.locator('.reply').nth(1).waitFor();
    await ended();
    const [broken, whole, ...more] = await replies();
    expect([broken, more]).toEqual([whole, []]);
    expect(broken.match(new RegExp(`${mark}\\d+`, 'g')).join(' ')).toBe(wordsOf(mark));
    expect(await page.getByRole('alert').count()).toBe(0);
  });

  // An upload, in a second chat.
  await both(async ({ page, send, sees, button, mark, secrets, chatId, ended }) => {
    secrets.push(chatId());
    await page.getByRole('link', { name: 'New chat' }).click();
    await sees('How can we help?');
    await page.getByLabel('Attach a file').setInputFiles(fileOf(mark));
    await button(`Remove ${mark}.txt`).waitFor();
    await send('Here is my receipt');
    await sees(`a file that begins: “${mark}-file”`);
    await ended();
    secrets.push(chatId(), mark, fileOf(mark).buffer.toString('base64'));
  });

  // An inline approval, which A gives from the keyboard and B refuses, and then one each for staff.
  await both(({ send }) => send('Cancel my latest order'));
  await Promise.all([a.button('Approve').press('Enter'), b.button('Deny').click()]);
  await Promise.all([a.sees('Order A-1003 (Desk lamp) is cancelled.'), b.sees('I have changed nothing.')]);
  await both(async ({ send, sees, button, mark }) => {
    await send(`Refund it, please: ${mark}`);
    await sees('Waiting for a member of staff.');
    expect(await button('Approve').count()).toBe(0);
  });

  await staff.page.goto('/staff/');
  for (const code of ['wrong', app.staffCode]) {
    await staff.page.getByLabel('Staff code').fill(code);
    await staff.button('Sign in').click();
    await staff.sees(code === 'wrong' ? 'That is not the code.' : 'Refund for Customer A');
  }

  // A customer cannot reach the staff's routes, approve a refund, or read the other's chat.
  const { request } = a.page;
  const [{ value: cookie }] = await a.page.context().cookies();
  const approvals = await (await staff.page.request.get('/staff/approvals')).json();
  const refund = approvals.find(({ customer }) => customer === a.name);
  const data = { sessionId: refund.sessionId, id: refund.id, decision: 'approve' };
  const refused = await Promise.all([
    request.get('/staff/approvals'),
    request.get('/staff/approvals', { headers: { cookie: `staff=${cookie}` } }),
    request.post('/staff/approvals', { data }),
    request.post(`/agents/v1/sessions/${refund.sessionId}/requests/${refund.id}`, { data: { decision: 'approve' } }),
  ]);
  expect(refused.map((response) => response.status())).toEqual([401, 401, 401, 403]);
  // This goes around the tap, since the refusal quotes the id that it was given.
  const others = `http://127.0.0.1:${app.port}/agents/v1/sessions/${b.chatId()}/messages`;
  expect([(await request.get(others)).status(), (await b.page.request.get(others)).status()]).toEqual([404, 200]);

  const card = ({ name }) => staff.page.getByRole('article').filter({ hasText: name });
  await card(a).getByRole('button', { name: 'Approve' }).click();
  await card(b).getByRole('button', { name: 'Deny' }).click();
  await Promise.all([a.sees('Order A-1002 (Pour-over kettle) is refunded.'), b.sees('Refund order: denied')]);
  await staff.sees('Nothing is waiting for you.');
  await both(({ ended }) => ended());

  // Past chats come back from the server, with their files.
  await both(async ({ page, mark, replies, sees }) => {
    await page.reload();
    await page.getByRole('link', { name: `${mark}.txt` }).waitFor();
    const links = page.getByRole('navigation').getByRole('link');
    await links.last().click();
    await sees(`${mark}49”`);
    expect(await links.allTextContents()).toEqual(['Here is my receipt', expect.stringContaining(`${mark}0`)]);
    await vi.waitFor(async () => expect(await replies()).toHaveLength(2), PATIENTLY);
  });

  // The search that must find nothing of the other's finds everything in the owner's own traffic.
  const foundIn = ({ received }, { secrets }) => secrets.filter((secret) => received().includes(secret));
  for (const customer of [a, b]) {
    // These are the ids of the customer's messages. A reply's is made of a position and a time, so two chats may share one.
    const ids = new Set(customer.received().match(/(?<="id":")\w+(?=","role":"user")/g));
    expect(ids.size).toBe(5);
    customer.secrets.push(...ids);
    expect(foundIn(customer, customer)).toEqual(customer.secrets);
  }
  expect([foundIn(a, b), foundIn(b, a)]).toEqual([[], []]);
  expect([a.crashes, b.crashes, staff.crashes]).toEqual([[], [], []]);
});

test('the chat app stops, edits, regenerates, runs a tool in the page and keeps a message that did not arrive', async (context) => {
  const browser = await openBrowser(context);
  const app = await buildExample();
  const [visitor] = await Promise.all([openVisitor(browser, app, { timezoneId: 'Asia/Tokyo' }), app.start(SLOW)]);
  const { page, send, sees, button, ended, replies, box } = visitor;
  await visitor.signIn('Customer A');
  await send('Hello');
  await sees('You wrote');
  await button('Stop').click();
  await sees('Stopped');

  // One message is left behind while the server is away, and the next is sent when it returns.
  const address = page.url();
  await app.kill();
  await send('Left behind');
  await sees('Reconnecting');
  await page.goto('about:blank');
  await app.start(FAST);
  await page.goto(address);
  expect(await box.inputValue()).toBe('Left behind');
  await ended();
  await page.context().setOffline(true);
  await send('What are your hours?');
  await sees('Reconnecting');
  await page.context().setOffline(false);
  await sees('18:00 to 02:00, in your time zone (Asia/Tokyo)');
  expect(await page.locator('details p').textContent()).toContain('The browser knows the time zone.');

  await button('Edit').first().click();
  await page.getByLabel('Edit your message').fill('Goodbye');
  await page.keyboard.press('Enter');
  await sees('You wrote: “Goodbye”');
  await ended();
  const edited = await replies();
  await Promise.all([page.waitForResponse('**/v1/chat/support'), button('Regenerate').click()]);
  await ended();
  expect([await replies(), await page.locator('.said p').allTextContents()]).toEqual([[edited[0]], ['Goodbye']]);

  // With a real model, here one that refuses, the page shows that the reply failed.
  const provider = await mockProvider(() => ({ error: { status: 400 } }));
  await app.kill();
  await app.start({ ...provider.env, PERDURE_MODEL: 'compat/m' });
  await send('Anyone there?');
  await sees('The agent could not finish its reply.');
  await ended();

  await page.context().clearCookies();
  await send('Signed out');
  await sees('The request is not signed in.');
  expect(visitor.crashes).toEqual([]);
});
