import { workflow } from 'perdure';
import { describe, expect, test, vi } from 'vitest';
import { gist, INSIDES, INSTRUCTIONS, openPage, openShop, sdkOf } from '../support/chat.js';
import { latch } from '../support/runtime.js';

const shown = (page, expected) => vi.waitFor(() => expect(page.shows().at(-1)).toBe(expected), 20_000);
const ready = (page) => vi.waitFor(() => expect([page.status, page.error]).toEqual(['ready', undefined]), 20_000);

describe.for([6, 7] as const)('the chat and transport of ai %i', (version) => {
  async function open(context, options = {}, pageOptions = {}, serverOptions = {}) {
    const sdk = await sdkOf(context, version);
    const opened = await openShop(options, serverOptions);
    const history = async (as = 'user:ann') => {
      const { messages } = (await opened.as(as)('GET', '/v1/sessions/c1/messages')).body;
      await sdk.validateUIMessages({ messages });
      return messages;
    };
    const reload = async (more = {}) =>
      openPage(sdk, opened.url, { messages: await history(), ...pageOptions, ...more });
    return { ...opened, sdk, history, reload, page: openPage(sdk, opened.url, pageOptions) };
  }

  test('complete a turn with a tool, an approval and a resume', async (context) => {
    const gate = latch();
    async function* script({ results }) {
      if (!results)
        return yield* ['Let me see. ', { tool: 'lookup', args: { order: 7 } }, { tool: 'cancel', args: { order: 7 } }];
      yield 'It is ';
      await gate.opened;
      yield 'cancelled.';
    }
    const sdk = await sdkOf(context, version);
    const sendAutomaticallyWhen = sdk.lastAssistantMessageIsCompleteWithApprovalResponses;
    const { page, ran, reload, history } = await open(context, { script }, { sendAutomaticallyWhen });
    await page.sendMessage({ text: 'Cancel order 7' });
    expect(page.shows()).toEqual([
      'user: Cancel order 7',
      'assistant: Let me see.  [tool-lookup output-available] [tool-cancel approval-requested]',
    ]);
    expect(page.part('tool-lookup')).toMatchObject({ input: {}, output: null });
    expect(page.part('tool-cancel').input).toEqual({ order: 7 });
    expect(gist(await history())).toEqual(page.shows());

    await page.addToolApprovalResponse({ id: page.part('tool-cancel').approval.id, approved: true });
    const start = 'assistant: Let me see.  [tool-lookup output-available] [tool-cancel output-available] It is ';
    await shown(page, start);
    await page.stop();
    const again = await reload();
    const resumed = again.resumeStream();
    await vi.waitFor(() => expect(again.status).toBe('streaming'));
    gate.open();
    await resumed;
    expect(again.shows()).toEqual(['user: Cancel order 7', `${start}cancelled.`]);
    expect(again.messages.map(({ id }) => id)).toEqual(page.messages.map(({ id }) => id));
    expect(gist(await history())).toEqual(again.shows());
    expect(ran).toEqual(['lookup 7 for ann', 'cancel 7 for ann']);
    expect([page.wire, again.wire, await history()].map((each) => JSON.stringify(each)).join()).not.toMatch(
      new RegExp(`${INSIDES}|${INSTRUCTIONS}|secret-model|usd`),
    );
  });

  test('show reasoning and arguments while they are written', async (context) => {
    const [thought, half] = [latch(), latch()];
    async function* script({ results }) {
      if (results) return yield 'Found.';
      yield { reasoning: 'Look it up.' };
      await thought.opened;
      yield { tool: 'lookup', args: { order: 7000 }, between: half.opened };
    }
    const { page, history } = await open(context, { script, forUsers: { tools: ['look*'] } });
    const sent = page.sendMessage({ text: 'Where is it?' });
    await shown(page, 'assistant: [reasoning Look it up.]');
    thought.open();
    await vi.waitFor(() =>
      expect(page.part('tool-lookup')).toMatchObject({ state: 'input-streaming', input: { order: 70 } }),
    );
    half.open();
    await sent;
    expect(page.part('tool-lookup')).toMatchObject({ input: { order: 7000 }, output: `lookup 1${INSIDES}` });
    expect(gist(await history())).toEqual(page.shows());
  });

  test('lose the text of a failed attempt', async (context) => {
    const broken = latch();
    let attempts = 0;
    async function* script() {
      if (++attempts > 1) return yield 'Right words.';
      yield 'Wrong words';
      await broken.opened;
      throw Object.assign(new Error('socket hang up'), { code: 'ECONNRESET' });
    }
    // Only version 7 can take text back within a stream. Version 6 stops with an error, and the page resumes.
    const errors: unknown[] = [];
    const onError = (error) => errors.push(error) && setTimeout(() => page.resumeStream());
    const { page } = await open(context, { script }, { follow: true, onError });
    void page.sendMessage({ text: 'Hi' });
    await shown(page, 'assistant: Wrong words');
    broken.open();
    await shown(page, 'assistant: Right words.');
    await ready(page);
    expect([page.messages.length, errors.length]).toEqual([2, version === 7 ? 0 : 1]);
  });

  test("run a client tool once, even across a reload, and never a server's tool", async (context) => {
    const { page, reload } = await open(context);
    await page.sendMessage({ text: 'lookup+locate' });
    const calls: unknown[] = [];
    const onToolCall = ({ toolCall: { toolName, toolCallId, input } }) => {
      calls.push([toolName, input]);
      void again.addToolOutput({ tool: toolName, toolCallId, output: 'Oslo' });
    };
    const again = await reload({ onToolCall, follow: true });
    await again.resumeStream();
    const whole = 'assistant: [tool-lookup output-available] [tool-locate output-available] Done: "lookup 1" "Oslo"';
    await shown(again, whole);
    await ready(again);
    await again.resumeStream();
    expect([again.shows().slice(1), calls]).toEqual([[whole], [['locate', { order: 7 }]]]);
  });

  test('wait for staff without being told why, and go on by themselves', async (context) => {
    const { page, runtime, ran } = await open(context, {}, { follow: true });
    await page.sendMessage({ text: 'cancel+refund' });
    await page.addToolApprovalResponse({ id: page.part('tool-cancel').approval.id, approved: false, reason: 'No' });
    await shown(page, 'assistant: [tool-cancel output-denied] [tool-refund input-available] [data-waiting true]');
    expect(page.part('tool-refund').input).toEqual({});
    const [request] = (await runtime.requests()).items;
    await runtime.session('c1').answer(request.id, { decision: 'approve' });
    await vi.waitFor(() =>
      expect(page.shows()[1]).toMatch(/output-available] \[data-waiting false] Done: .*denied by ann.*"refund 1"$/),
    );
    await ready(page);
    expect(ran).toEqual(['refund 7 for ann']);
  });

  test("answer a question, a child's approval and a workflow's question", async (context) => {
    const form = workflow({
      name: 'form',
      forUsers: true,
      run: async (ctx) => ({
        size: await ctx.ask('size', 'Size?', { choices: ['S'] }),
        hidden: await ctx.step('inner', () => 1),
      }),
    });
    const { page, sdk, url, ran } = await open(context, {}, {}, { agents: [form] });
    await page.sendMessage({ text: 'ask_person' });
    const { toolCallId, input } = page.part('tool-ask_person');
    expect(input).toEqual({ question: 'Which size?' });
    await page.addToolOutput({ tool: 'ask_person', toolCallId, output: 'Large' });
    await shown(page, 'assistant: [tool-ask_person output-available] Done: "Large"');
    await ready(page);

    await page.sendMessage({ text: 'helper' });
    expect(sdk.lastAssistantMessageIsCompleteWithApprovalResponses(page)).toBe(false);
    await page.addToolApprovalResponse({ id: page.part('tool-cancel').approval.id, approved: true });
    expect(sdk.lastAssistantMessageIsCompleteWithApprovalResponses(page)).toBe(true);
    await shown(
      page,
      'assistant: [tool-helper output-available] [tool-cancel output-available] Done: "Done: \\"cancel 1\\""',
    );
    expect(ran).toEqual(['cancel 7 for ann']);

    const other = openPage(sdk, url, { id: 'c2', agent: 'form' });
    await other.sendMessage({ text: 'Begin' });
    const question = other.part('tool-question');
    expect(question.input).toEqual({ question: 'Size?', choices: ['S'] });
    await other.addToolOutput({ tool: 'question', toolCallId: question.toolCallId, output: 'S' });
    await shown(other, 'assistant: [tool-question output-available] [data-output]');
    expect(other.part('data-output').data).toEqual({ size: 'S', hidden: 1 });
  });

  test('regenerate and edit in forks, under the same id', async (context) => {
    const { page, runtime, history, prompts, as } = await open(context);
    for (const text of ['one', 'two']) await page.sendMessage({ text });
    await page.regenerate();
    await page.sendMessage({ text: 'three' });
    expect(page.shows().join('|')).toBe(
      'user: one|assistant: Heard one|user: two|assistant: Heard two|user: three|assistant: Heard three',
    );
    expect(prompts.at(-1)).toHaveLength(6);
    await page.sendMessage({ text: 'uno', messageId: page.messages[0].id });
    await page.sendMessage({ text: 'dos' });
    expect(page.shows().join('|')).toBe('user: uno|assistant: Heard uno|user: dos|assistant: Heard dos');
    expect(JSON.stringify(prompts.at(-1))).not.toMatch(/one|two/);
    expect((await history()).map(({ id }) => id)).toEqual(page.messages.map(({ id }) => id));
    const { sessions } = (await as('user:ann')('GET', '/v1/sessions')).body;
    expect(sessions).toMatchObject([{ id: 'c1', title: 'uno', output: 'Heard dos' }]);
    expect((await runtime.session('c1').state()).output).toBe('Heard two');
    expect((await runtime.tree('c1')).forks[0].forks).toHaveLength(1);
  });

  test('send attachments, and get them back in the history', async (context) => {
    const { page, history, prompts } = await open(context);
    const files = [
      { type: 'file', mediaType: 'image/png', filename: 'a.png', url: 'data:image/png;base64,iVBORw0KGgo=' },
      { type: 'file', mediaType: 'text/csv', filename: 'é.csv', url: `data:text/csv;base64,${btoa('a,b\n1,2')}` },
    ];
    await page.sendMessage({ text: 'Look', files });
    expect(prompts[0].at(-1).content).toMatchObject([
      { type: 'file', mediaType: 'image/png', data: 'iVBORw0KGgo=' },
      { type: 'text', text: expect.stringContaining('a,b\n1,2') },
      { type: 'text', text: 'Look' },
    ]);
    expect((await history())[0].parts).toEqual([...files, { type: 'text', text: 'Look' }]);
  });

  test('keep what was said before a stop, and go on', async (context) => {
    async function* script({ input }) {
      yield `${input} is`;
      if (input === 'Slow') await new Promise(() => {});
    }
    const { page, client, history } = await open(context, { script });
    const sent = page.sendMessage({ text: 'Slow' });
    await shown(page, 'assistant: Slow is');
    await client({ key: 'user:ann' }).session('c1').cancel();
    await sent;
    expect(page.lastMessage.metadata.status).toBe('cancelled');
    await page.sendMessage({ text: 'Quick' });
    expect(gist(await history())).toEqual(['user: Slow', 'assistant: Slow is', 'user: Quick', 'assistant: Quick is']);
  });

  test('hear of a failed turn once, and not of its cause', async (context) => {
    const script = () => {
      throw new Error('db-7.internal said no');
    };
    const { page, history } = await open(context, { script }, { follow: true });
    await page.sendMessage({ text: 'Hi' });
    expect([page.status, page.error.message]).toEqual(['error', 'The agent could not finish its reply.']);
    expect(page.lastMessage.metadata.status).toBe('failed');
    await page.resumeStream();
    expect([page.status, page.lastMessage.metadata.status]).toEqual(['ready', 'failed']);
    expect(page.wire.join()).not.toContain('db-7');
    expect((await history('viewer:vic'))[1].metadata.error).toContain('db-7');
  });

  test('take a server that stops in mid-reply for an error, and not for the end', async (context) => {
    async function* script() {
      yield 'Half';
      await new Promise(() => {});
    }
    const { page, server } = await open(context, { script });
    const sent = page.sendMessage({ text: 'Hi' });
    await shown(page, 'assistant: Half');
    await server.close({ graceSeconds: 0 });
    await sent;
    expect(page.error.message).toMatch(/ended before the reply did/);
  });
});
