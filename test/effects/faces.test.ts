import { expect, test, vi } from 'vitest';
import { authenticate, openPage, sdkOf } from '../support/chat.js';
import { openServer } from '../support/server.js';
import { clerk, openClerk, orders } from './bank.js';

test('a reused result is marked in steps, traces and comparisons', async () => {
  const { runtime, start } = await openClerk(undefined);
  const first = await start('A', { id: 'first' });
  await first.settled();
  const fork = await first.fork({ input: orders('A') });
  await fork.settled();
  const calls = (await fork.steps()).flatMap((step) => step.calls);
  expect(calls.map(({ reused }) => reused)).toEqual([undefined, { key: 'refund:A', sessionId: 'first' }]);
  expect(JSON.stringify(await runtime.trace(fork.id))).toContain('"reused":true');
  expect(JSON.stringify(await runtime.diff('first', fork.id))).toContain('"reused":true');
});

test.for([6, 7] as const)(
  'a chat on ai %i asks again when the facts change, and tells of a call that did not run',
  async (version, context) => {
    let status = 'delivered';
    const { ledger, agent } = clerk({ approval: true, approver: 'user', recheck: () => status }, { forUsers: true });
    const { url } = await openServer({ agents: [agent] }, { authenticate });
    const page = openPage(await sdkOf(context, version), url, { agent: 'clerk' });
    const approveUntil = async (shown) => {
      await page.addToolApprovalResponse({ id: page.part('tool-refund').approval.id, approved: true });
      await vi.waitFor(
        () => expect([page.status, page.shows()[1]]).toEqual(['ready', expect.stringMatching(shown)]),
        20_000,
      );
    };
    await page.sendMessage({ text: orders('A') });
    status = 'disputed';
    await approveUntil(/approval-requested.*data-notice/);
    expect(page.part('data-notice').data).toMatchObject({
      about: 'changed',
      message: expect.stringContaining('disputed'),
    });
    await approveUntil(/output-available/);
    await page.sendMessage({ text: orders('A') });
    expect(page.part('data-notice').data).toMatchObject({
      about: 'reused',
      toolCallId: page.part('tool-refund').toolCallId,
    });
    expect(ledger).toHaveLength(1);
  },
);
