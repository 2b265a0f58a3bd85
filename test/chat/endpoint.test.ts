import { chatEndpoint, createClient, PerdureError } from 'perdure/client';
import { describe, expect, test, vi } from 'vitest';
import { gist, openPage, openShop, sdkOf } from '../support/chat.js';
import { latch } from '../support/runtime.js';

/** The manual's page. Its network can be cut as Chromium's is, and it counts what it posts. */
function manualPage(sdk, url: string, key = () => 'user:ann', options = {}) {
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
    ...options,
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

describe.for([6, 7] as const)('with ai %i and a message queued behind the reply', (version) => {
  /** The reply makes its calls only once the second message is in the inbox. */
  async function queued(context, tools: string[], locate = () => 0) {
    const gate = latch();
    async function* script({ input, results }) {
      if (results || input !== 'Go') return yield results ? 'Done.' : `Heard ${input}`;
      yield 'Wait. ';
      await gate.opened;
      for (const tool of tools) yield { tool, args: { order: 7 } };
    }
    const shop = await openShop({ script });
    const onToolCall = ({ toolCall: { toolCallId } }) =>
      void page.addToolOutput({ tool: 'locate', toolCallId, output: locate() });
    const { page } = manualPage(await sdkOf(context, version), shop.url, undefined, { onToolCall });
    const history = async () => gist(await shop.client({ key: 'user:ann' }).session('c1').messages());
    const first = page.sendMessage({ text: 'Go' });
    await vi.waitFor(() => expect(page.shows()[1]).toBe('assistant: Wait. '), 20_000);
    const second = page.sendMessage({ text: 'Thanks' });
    await vi.waitFor(async () => expect(await history()).toHaveLength(3), 20_000);
    gate.open();
    await Promise.all([first, second]);
    if (tools[0] === 'cancel')
      await vi.waitFor(
        () => expect([page.status, page.messages[1].metadata.open.length]).toEqual(['ready', 1]),
        20_000,
      );
    const approve = () => {
      const { approval } = page.messages[1].parts.find(({ type }) => type === 'tool-cancel');
      return page.addToolApprovalResponse({ id: approval.id, approved: true });
    };
    const ends = (words: string) =>
      vi.waitFor(() => expect([page.shows().at(-1), page.status]).toEqual([`assistant: ${words}`, 'ready']), 20_000);
    return { ...shop, page, history, approve, ends };
  }

  test('an approval is posted, and later messages keep their order', async (context) => {
    const { page, approve, ends, history, ran } = await queued(context, ['cancel']);
    await page.sendMessage({ text: 'Hello?' });
    await approve();
    await ends('Heard Hello?');
    expect((await history()).slice(1)).toEqual([
      'assistant: Wait.  [tool-cancel output-available] Done.',
      'user: Thanks',
      'assistant: Heard Thanks',
      'user: Hello?',
      'assistant: Heard Hello?',
    ]);
    expect([page.shows().toSorted(), ran]).toEqual([(await history()).toSorted(), ['cancel 7 for ann']]);
  });

  test('an approval is posted while staff are awaited too', async (context) => {
    const { page, approve, ends, history, ran, runtime } = await queued(context, ['cancel', 'refund']);
    await approve();
    await vi.waitFor(() => expect(ran).toEqual(['cancel 7 for ann']), 20_000);
    await runtime.session('c1').answer((await runtime.requests()).items[0].id, { decision: 'approve' });
    await ends('Heard Thanks');
    expect(page.shows()).toEqual(await history());
  });

  test('a tool in the page runs once, and its result is posted', async (context) => {
    let calls = 0;
    const { page, ends, history } = await queued(context, ['locate'], () => ++calls);
    await ends('Heard Thanks');
    expect([page.shows(), calls]).toEqual([await history(), 1]);
  });
});
