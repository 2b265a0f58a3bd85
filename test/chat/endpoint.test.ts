import { chatEndpoint, createClient, PerdureError } from 'perdure/client';
import { expect, test, vi } from 'vitest';
import { openPage, openShop, sdkOf } from '../support/chat.js';
import { latch } from '../support/runtime.js';

/** The manual's page. Its network can be cut as Chromium's is, and it counts what it posts. */
function manualPage(sdk, url: string, key = () => 'user:ann') {
  const network = { posted: [] as string[], away: 0, cut: () => {} };
  async function flaky(address, init) {
    if (network.away-- > 0) throw new TypeError('Failed to fetch');
    if (init.body) network.posted.push(init.body);
    const response = await fetch(address, init);
    const start = (controller) =>
      Object.assign(network, { cut: () => controller.error(new TypeError('network error')) });
    return new Response(response.body?.pipeThrough(new TransformStream({ start })), response);
  }
  const page = openPage(sdk, url, {
    endpoint: chatEndpoint(createClient({ url, key, fetch: flaky }), 'support'),
    onError: (error) => error instanceof PerdureError || page.resumeStream(),
  });
  return { page, network };
}

test.for([6, 7] as const)(
  'with ai %i, every word shows once through a cut and a failed attempt, both in mid-call',
  async (version, context) => {
    const [half, broken] = [latch(), latch()];
    let attempts = 0;
    async function* script({ results }) {
      if (results) return yield 'Found.';
      yield `Attempt ${++attempts}.`;
      const failure = broken.opened.then(() =>
        Promise.reject(Object.assign(new Error('hang up'), { code: 'ECONNRESET' })),
      );
      failure.catch(() => {});
      yield { tool: 'lookup', args: { order: 7000 }, between: attempts === 1 ? failure : half.opened };
    }
    const { url } = await openShop({ script, forUsers: { tools: true } });
    const { page, network } = manualPage(await sdkOf(context, version), url);
    const drafting = (attempt: number) =>
      vi.waitFor(
        () =>
          expect([page.status, page.shows()[1]]).toEqual([
            'streaming',
            `assistant: Attempt ${attempt}. [tool-lookup input-streaming]`,
          ]),
        20_000,
      );
    network.away = 1;
    void page.sendMessage({ text: 'Hi' });
    await drafting(1);
    network.away = 2;
    network.cut();
    await vi.waitUntil(() => network.away < 0, 20_000);
    await drafting(1);
    broken.open();
    await drafting(2);
    half.open();
    await vi.waitFor(
      () => expect([page.status, page.lastMessage.metadata.status]).toEqual(['ready', 'completed']),
      20_000,
    );
    expect(page.shows()).toEqual(['user: Hi', 'assistant: Attempt 2. [tool-lookup output-available] Found.']);
  },
);

test('a page posts no history, and shows a refusal without resuming', async (context) => {
  let key = 'user:ann';
  const { page, network } = manualPage(await sdkOf(context, 6), (await openShop()).url, () => key);
  await page.resumeStream();
  for (const text of ['First words', 'cancel']) await page.sendMessage({ text });
  await page.addToolApprovalResponse({ id: page.part('tool-cancel').approval.id, approved: true });
  await vi.waitFor(
    () => expect([page.status, page.shows()[3]]).toEqual(['ready', expect.stringContaining('Done')]),
    20_000,
  );
  expect(network.posted.map((body) => body.includes('First words'))).toEqual([true, false, false]);
  key = 'user:bob';
  await page.sendMessage({ text: 'Mine now' });
  expect(page.error).toMatchObject({ name: 'PerdureError', code: 'not_found', status: 404 });
});
