import { workflow } from 'perdure';
import { expect, test } from 'vitest';
import { brokenClerk, parkedRefund, refunds } from '../deploys/stories.js';
import { openServer } from '../support/server.js';
import { openPage, press, sees } from './browser.js';

test('a held session says why in the list and on its page, and an operator decides with a warning', async (context) => {
  const page = await openPage(context);
  const effects: string[] = [];
  const { url, runtime } = await openServer({ db: await parkedRefund(), agents: [refunds('bill', effects)] });
  await runtime.session('held').signal('go', null);
  await runtime.session('held').settled();
  await page.goto(url);
  const why = /Held .+, because the code changed\. This code starts the step "bill"/;
  await sees(page.getByRole('row'), why);
  await page.getByRole('link', { name: 'held' }).click();
  await sees(page.locator('header'), why);
  const card = page.getByRole('article');
  await card.waitFor();
  expect(await card.getByRole('button').allTextContents()).toEqual([
    'Check again',
    'Go on with the new code',
    'Fail the turn',
  ]);
  await press(card, 'Go on with the new code');
  await sees(card, 'This may repeat an effect');
  expect(effects).toEqual([]);
  await press(card, 'Go on with the new code');
  for (const text of ['The new code was approved by console', 'No longer held', 'Refunded.']) await sees(page, text);
  await page.locator('header').getByText(why).waitFor({ state: 'detached' });
  expect(effects).toEqual(['bill']);
});

test('a failed turn is retried, and reads in the order in which it happened', async (context) => {
  const page = await openPage(context);
  const { clerk, mend } = await brokenClerk();
  const { url, runtime } = await openServer({ agents: [clerk] });
  const session = await runtime.start('clerk', 'Charge 5.', { id: 's' });
  await session.settled();
  mend();
  await page.goto(`${url}/#/sessions/s`);
  await press(page, 'Retry');
  await sees(page, 'Charged.');
  await session.signal('nudge', null);
  await sees(page, 'takes no signals');
  await page.getByRole('button', { name: 'Retry' }).waitFor({ state: 'detached' });
  const items = [
    /Charge 5/,
    /^charge.*ok$/,
    /model call failed/,
    /ended as failed/,
    /^Retried by console/,
    /Charged/,
    /nudge/,
  ];
  expect(await page.locator('.item').allTextContents()).toEqual(items.map((item) => expect.stringMatching(item)));
});

test('the retry of a turn that was undone shows the refusal, and a failed child offers none', async (context) => {
  const page = await openPage(context);
  const flight = workflow({ name: 'flight', run: () => Promise.reject(new Error('No seats.')) });
  const trip = workflow({
    name: 'trip',
    uses: [flight],
    async run(ctx) {
      await ctx.step('hotel', () => 'Booked.', { compensate: () => 'Released.' });
      await ctx.run('fly', flight, null);
    },
  });
  const { url, runtime } = await openServer({ agents: [trip] });
  await (await runtime.start('trip', 'Oslo', { id: 's' })).settled();
  await page.goto(`${url}/#/sessions/s`);
  await press(page, 'Retry');
  await sees(page.getByRole('alert'), 'the steps of its turn have been undone');
  for (const text of [/Undoing its steps, because the turn failed: .*No seats/, 'undo hotel']) await sees(page, text);

  const family = page.waitForResponse(/flight-.*\/tree/);
  await page
    .getByRole('link', { name: /^flight-/ })
    .first()
    .click();
  await (await family).finished();
  await page.getByRole('link', { name: 'Timeline' }).click();
  await sees(page, 'turn.ended');
  expect(await page.getByRole('button', { name: 'Retry' }).count()).toBe(0);
});
