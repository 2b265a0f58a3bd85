import { HttpAgent } from '@ag-ui/client';
import { EventSchema } from '@ag-ui/core/schemas';
import { workflow } from 'perdure';
import { expect, onTestFinished, test, vi } from 'vitest';
import { INSIDES, INSTRUCTIONS, openShop } from '../support/chat.js';
import { latch } from '../support/runtime.js';
import { sqliteDb } from '../support/stores.js';

const user = (id: string, content: unknown) => ({ id, role: 'user', content });
const until = (check) => vi.waitFor(check, { timeout: 20_000, interval: 10 });
const never = new Promise(() => {});

/** The official client. Each event must pass the protocol's schema, and the client must have nothing to warn of. */
function openPage(url: string, { as = 'user:ann', threadId = 'c1', agent = 'support', follow = false } = {}) {
  const headers = { authorization: `Bearer ${as}`, ...(follow && { 'perdure-follow': 'true' }) };
  const page = new HttpAgent({ url: `${url}/v1/ag-ui/${agent}`, threadId, headers });
  const events = [];
  const ended = [];
  const warn = vi.spyOn(console, 'warn');
  onTestFinished(() => {
    const warnings = warn.mock.calls.splice(0);
    expect([events.filter((event) => !EventSchema.safeParse(event).success), warnings]).toEqual([[], []]);
  });
  const more = {
    events,
    /** The name and arguments of each call, as they were when it ended. */
    ended,
    /** As the client works it out. */
    pending: [],
    shows: () => page.messages.map(lineOf),
    count: (type: string) => events.filter((event) => event.type === type).length,
    /** Resolves to the run's last event. */
    send: (parameters = {}) => page.runAgent(parameters).then(() => events.at(-1)),
    say(content: unknown, parameters = {}) {
      page.addMessage(user(crypto.randomUUID(), content));
      return more.send(parameters);
    },
    /** Answers each interrupt in turn. Undefined cancels it. */
    entries: (...payloads) =>
      page.pendingInterrupts.map(({ id }, index) => ({
        interruptId: id,
        status: payloads[index] === undefined ? 'cancelled' : 'resolved',
        payload: payloads[index],
      })),
    resume: (...payloads) => more.send({ resume: more.entries(...payloads) }),
  };
  page.subscribe({
    onEvent: ({ event }) => void events.push(event),
    onToolCallEndEvent: ({ toolCallName, toolCallArgs }) => void ended.push([toolCallName, toolCallArgs]),
    onRunFinishedEvent: ({ pendingToolCallIds }) => void Object.assign(page, { pending: pendingToolCallIds }),
  });
  return Object.assign(page, more);
}

function lineOf({ role, content = '', toolCalls = [], activityType }): string {
  if (role === 'activity') return `${activityType}: ${content.open ?? JSON.stringify(content)}`;
  const calls = toolCalls.map((call) => `[${call.function.name} ${call.function.arguments}]`);
  return `${role}: ${content}${calls.join('')}`;
}

async function open(options = {}, pageOptions = {}, serverOptions = {}) {
  const opened = await openShop(options, serverOptions);
  const page = openPage(opened.url, pageOptions);
  const post = (body, as = 'user:ann', agent = 'support') => opened.as(as)('POST', `/v1/ag-ui/${agent}`, body);
  const reload = async (more = {}) => {
    const again = openPage(opened.url, { ...pageOptions, ...more });
    await again.send();
    return again;
  };
  return { ...opened, page, post, reload };
}

test('the official client completes a turn with a tool, an approval and a resume', async () => {
  const gate = latch();
  async function* script({ results }) {
    if (!results)
      return yield* ['Let me see. ', { tool: 'lookup', args: { order: 7 } }, { tool: 'cancel', args: { order: 7 } }];
    yield 'It is ';
    await gate.opened;
    yield 'cancelled.';
  }
  const { page, ran, reload, url, post } = await open({ script });
  const { outcome } = await page.say('Cancel order 7');
  const asked = ['user: Cancel order 7', 'assistant: Let me see. [lookup {}][cancel {"order":7}]', 'tool: null'];
  expect(page.shows()).toEqual(asked);
  expect(page.ended.sort()).toEqual([
    ['cancel', { order: 7 }],
    ['lookup', {}],
  ]);
  expect(outcome.interrupts).toMatchObject([{ reason: 'tool_call', toolCallId: page.messages[1].toolCalls[1].id }]);
  expect(Object.keys(outcome.interrupts[0].responseSchema.properties)).toEqual(['approved', 'reason']);
  const waiting = await reload();
  expect([waiting.messages, waiting.pendingInterrupts]).toEqual([page.messages, outcome.interrupts]);

  const resume = page.entries({ approved: true });
  const resumed = page.send({ resume });
  await until(() => expect(page.shows().at(-1)).toBe('assistant: It is '));
  page.abortRun();
  await resumed;
  expect([page.count('TOOL_CALL_START'), page.count('MESSAGES_SNAPSHOT')]).toEqual([2, 0]);
  // One page carries on with the words that it has, and one has been reloaded.
  const fresh = openPage(url);
  const runs = [page.send({ resume }), fresh.send()];
  await until(() => expect([page.count('RUN_STARTED'), fresh.shows().at(-1)]).toEqual([3, 'assistant: It is ']));
  gate.open();
  expect(await Promise.all(runs)).toMatchObject([{ outcome: { type: 'success' } }, { outcome: { type: 'success' } }]);
  expect(page.shows()).toEqual([...asked, 'tool: null', 'assistant: It is cancelled.']);
  expect([fresh.messages, (await reload()).messages]).toEqual([page.messages, page.messages]);

  expect((await post({ threadId: 'c1', runId: 'r', messages: [], resume })).text).toContain('"success"');
  expect(ran).toEqual(['lookup 7 for ann', 'cancel 7 for ann']);
  expect(JSON.stringify([page.events, fresh.events])).not.toMatch(
    new RegExp(`${INSIDES}|${INSTRUCTIONS}|secret-model|Tokens`),
  );
});

test('reasoning and arguments show while they are written, however the model spaces its JSON', async () => {
  const [thought, half] = [latch(), latch()];
  async function* script({ results }) {
    if (results) return yield 'Found.';
    yield { reasoning: 'Look it up.' };
    await thought.opened;
    yield { tool: 'lookup', json: '{ "note": "a \\" b", "order": 7000}', between: half.opened };
  }
  const { page, reload, url } = await open({ script, forUsers: { tools: true, costs: true } });
  const sent = page.say('Where is it?');
  await until(() => expect(page.shows().at(-1)).toBe('reasoning: Look it up.'));
  thought.open();
  await until(() => expect(page.shows().at(-1)).toBe('assistant: [lookup { "note": "a \\" b", "order": 70]'));
  const other = openPage(url);
  other.setMessages(page.messages);
  const attached = other.send();
  await until(() => expect(other.count('MESSAGES_SNAPSHOT')).toBe(1));
  half.open();
  expect((await sent).usage).toEqual([{ inputTokens: 222, outputTokens: 14 }]);
  await attached;
  expect([page.ended, page.count('MESSAGES_SNAPSHOT')]).toEqual([[['lookup', { note: 'a " b', order: 7000 }]], 0]);
  expect(page.shows().slice(3)).toEqual([`tool: lookup 1${INSIDES}`, 'assistant: Found.']);
  expect(other.messages).toEqual(page.messages);
  expect((await reload()).messages.map(({ id }) => id)).toEqual(page.messages.map(({ id }) => id));
});

test('the words, reasoning and calls of a failed attempt leave the page', async () => {
  const broken = latch();
  let attempts = 0;
  async function* script() {
    if (++attempts > 1) return yield 'Right words.';
    yield* [{ reasoning: 'Wrong thought' }, 'Wrong words'];
    const failure = Object.assign(new Error('socket hang up'), { code: 'ECONNRESET' });
    yield { tool: 'locate', args: { order: 7 }, between: broken.opened.then(() => Promise.reject(failure)) };
  }
  const { page } = await open({ script });
  const sent = page.say('Hi');
  await until(() =>
    expect(page.shows().slice(1)).toEqual(['reasoning: Wrong thought', 'assistant: Wrong words[locate ]']),
  );
  broken.open();
  await sent;
  expect([page.shows(), page.pending]).toEqual([['user: Hi', 'assistant: Right words.'], []]);
});

test("a server's end in mid-reply is an error, and the next server shows every word once", async () => {
  const db = sqliteDb();
  async function* stalls() {
    yield 'One two ';
    await never;
  }
  const first = await open({ script: stalls }, {}, { db });
  const sent = first.page.say('Count');
  await until(() => expect(first.page.shows()[1]).toBe('assistant: One two '));
  await first.server.close({ graceSeconds: 0 });
  expect(await sent).toMatchObject({ type: 'RUN_ERROR', code: 'cut' });
  await first.runtime.close({ graceSeconds: 0 });
  const second = await open({ script: () => ['One two ', 'three.'] }, {}, { db });
  first.page.url = second.page.url;
  await first.page.send();
  expect(first.page.shows()).toEqual(['user: Count', 'assistant: One two three.']);
});

test("the page runs the agent's client tools, even after a reload, and cannot give a server tool's result", async () => {
  const { page, reload, ran, prompts } = await open();
  const tools = [{ name: 'LIE', description: 'LIE' }];
  page.setMessages([{ id: 's', role: 'system', content: 'LIE' }, user('u', 'LIE')]);
  page.setState({ LIE: true });
  await page.say('refund+locate', { tools, context: [{ description: 'LIE', value: 'LIE' }] });
  const again = await reload();
  const [refund, locate] = again.messages[1].toolCalls;
  expect([page.messages, page.pending, again.pending]).toEqual([again.messages, [locate.id], [locate.id]]);
  expect(again.ended).toContainEqual(['locate', { order: 7 }]);
  again.addMessage({ id: 't1', role: 'tool', toolCallId: locate.id, content: '{"city":"Oslo"}' });
  again.addMessage({ id: 't2', role: 'tool', toolCallId: refund.id, content: 'LIE' });
  expect((await again.send()).metadata.perdure.status).toBe('waiting');
  expect(again.shows().slice(1).sort()).toEqual([
    'assistant: [refund {}][locate {"order":7}]',
    'perdure.waiting: true',
    'tool: {"city":"Oslo"}',
  ]);
  expect([ran, JSON.stringify(prompts).includes('LIE')]).toEqual([[], false]);

  const other = await reload({ threadId: 'c2' });
  await other.say('locate');
  other.addMessage({ id: 't', role: 'tool', toolCallId: other.pending[0], content: '', error: 'No signal' });
  await other.send();
  expect(other.messages.slice(2)).toMatchObject([
    { content: 'No signal', metadata: { perdure: { state: 'failed' } } },
    { content: expect.stringMatching(/^Done: .*No signal/) },
  ]);
});

test('a page that follows waits for staff, and gets the reply to what it sent meanwhile in its place', async () => {
  const { page, runtime, ran, reload } = await open();
  await page.say('cancel+refund');
  await page.resume(undefined);
  expect(page.messages.find(({ role }) => role === 'tool').metadata.perdure.state).toBe('denied');
  page.headers['perdure-follow'] = 'true';
  const sent = page.say('Any news?');
  await until(() => expect(page.count('RUN_STARTED')).toBe(3));
  await runtime.session('c1').answer((await runtime.requests()).items[0].id, { decision: 'approve' });
  await sent;
  expect(page.shows().slice(-3)).toEqual([
    expect.stringMatching(/^assistant: Done: .*denied by ann.*"refund 1"$/),
    'user: Any news?',
    'assistant: Heard Any news?',
  ]);
  expect(page.shows()).toContain('perdure.waiting: false');
  expect([(await reload()).shows().sort(), ran]).toEqual([page.shows().sort(), ['refund 7 for ann']]);
});

test('a page that comes back for the reply to a queued message gets it, and not a new one', async () => {
  const { page, runtime, prompts } = await open();
  await page.say('refund');
  expect((await page.say('Any news?')).metadata.perdure.status).toBe('waiting');
  await runtime.session('c1').answer((await runtime.requests()).items[0].id, { decision: 'approve' });
  await runtime.session('c1').settled();
  await page.send();
  expect([page.shows().slice(-3), prompts.length]).toEqual([
    ['assistant: Done: "refund 1"', 'user: Any news?', 'assistant: Heard Any news?'],
    3,
  ]);
});

test("an operator's edit of a call is what runs, and what the page then shows", async () => {
  const { page, ran } = await open({}, { as: 'operator:olga' });
  const { outcome } = await page.say('refund 7');
  expect(outcome.interrupts[0].responseSchema.properties).toHaveProperty('editedArgs');
  await page.resume({ approved: true, editedArgs: { order: 8 } });
  expect([page.shows()[1], ran]).toEqual(['assistant: [refund {"order":8}]', ['refund 8 for undefined']]);
});

test('a new message may come with answers, and ends a wait whose interrupts it only dismisses', async () => {
  const { page, ran } = await open();
  await page.say('cancel 1');
  await page.say('cancel 2', { resume: page.entries(undefined) });
  await page.say('Thanks', { resume: page.entries({ approved: true }) });
  expect(page.shows()).toEqual([
    'user: cancel 1',
    'assistant: [cancel {"order":1}]',
    expect.stringMatching(/^tool: /),
    'user: cancel 2',
    'assistant: [cancel {"order":2}]',
    'tool: null',
    'assistant: Done: "cancel 1"',
    'user: Thanks',
    'assistant: Heard Thanks',
  ]);
  expect(ran).toEqual(['cancel 2 for ann']);
});

test("questions and a child's approval are interrupts, and an output that is not text is the result", async () => {
  const form = workflow({
    name: 'form',
    forUsers: true,
    run: async (ctx) => ({ size: await ctx.ask('size', 'Size?', { choices: ['S'] }) }),
  });
  const { page, reload, ran } = await open({}, {}, { agents: [form] });
  await page.say('ask_person+helper');
  const answerTo = ({ reason }) => (reason === 'tool_call' ? { approved: true } : 'Large');
  await page.resume(...page.pendingInterrupts.map(answerTo));
  expect([page.shows().at(-1), ran]).toEqual(['assistant: Done: "Large" "Done: \\"cancel 1\\""', ['cancel 7 for ann']]);

  const other = await reload({ threadId: 'c2', agent: 'form' });
  expect((await other.say('Begin')).outcome.interrupts).toMatchObject([
    { reason: 'input_required', message: 'Size?', responseSchema: { enum: ['S'] } },
  ]);
  expect((await other.resume('S')).result).toEqual({ size: 'S' });
  expect(other.shows().at(-1)).toBe('perdure.output: {"value":{"size":"S"}}');
});

test('regenerating and editing make forks, and a request that is sent again runs once', async () => {
  const { page, post, prompts, reload, runtime } = await open();
  const stale = await reload();
  const first = { threadId: 'c1', runId: 'r1', messages: [user('m1', 'one')] };
  for (const { text } of [...(await Promise.all([post(first), post(first)])), await post(first)])
    expect(text).toContain('Heard one');
  await page.send();
  await page.say('two');
  expect([prompts.length, page.count('MESSAGES_SNAPSHOT')]).toEqual([2, 1]);

  const [replaced, messages] = [page.messages[3].id, page.messages.slice(0, 3)];
  page.setMessages(messages);
  await page.send({ runId: 'r2' });
  expect([page.shows()[3], page.messages[3].id === replaced]).toEqual(['assistant: Heard two', false]);
  await post({ threadId: 'c1', runId: 'r2', messages });
  expect(prompts).toHaveLength(3);

  page.setMessages([user('m1', 'uno')]);
  await page.send();
  for (const body of [first, { ...first, runId: 'r2', messages }]) await post(body);
  await stale.say('dos');
  expect(stale.shows()).toEqual(['user: uno', 'assistant: Heard uno', 'user: dos', 'assistant: Heard dos']);
  expect([prompts.length, JSON.stringify(prompts.at(-1)).includes('Heard one')]).toEqual([5, false]);
  expect((await runtime.session('c1').state()).output).toBe('Heard two');
});

test('attachments reach the model, and come back as they were sent', async () => {
  const { page, reload, prompts } = await open();
  const data = (mimeType, value) => ({ type: 'data', mimeType, value });
  const content = [
    { type: 'image', source: data('image/png', 'iVBORw0KGgo=') },
    { type: 'audio', source: data('audio/wav', 'UklGRg==') },
    { type: 'document', source: data('text/csv', btoa('a,b\n1,2')), metadata: { filename: 'é.csv' } },
    { type: 'text', text: 'Look' },
  ];
  await page.say(content);
  expect(prompts[0].at(-1).content).toMatchObject([
    { type: 'file', mediaType: 'image/png', data: 'iVBORw0KGgo=' },
    { type: 'file', mediaType: 'audio/wav' },
    { type: 'text', text: expect.stringContaining('a,b\n1,2') },
    { type: 'text', text: 'Look' },
  ]);
  expect([(await reload()).messages[0].content, page.count('MESSAGES_SNAPSHOT')]).toEqual([content, 0]);
});

test('a history too large for the client loses its oldest files, which a regenerated reply still gets', async () => {
  const { post, reload, prompts } = await open();
  const image = { type: 'image', source: { type: 'data', mimeType: 'image/png', value: 'A'.repeat(4_100_000) } };
  for (const id of ['m1', 'm2']) await post({ threadId: 'c1', runId: id, messages: [user(id, [image])] });
  const page = await reload();
  expect([0, 2].map((index) => page.messages[index].content[0].type)).toEqual(['text', 'image']);
  page.setMessages(page.messages.slice(0, 1));
  await page.send();
  expect([prompts.length, prompts[2].at(-1).content[0].type]).toEqual([3, 'file']);
});

test('a stop keeps what was said, and a failure is told once, without its cause', async () => {
  async function* script({ input }) {
    if (input === 'Fail') throw new Error('db-7.internal said no');
    yield 'Slow is';
    await never;
  }
  const { page, client } = await open({ script });
  const sent = page.say('Slow');
  await until(() => expect(page.shows()[1]).toBe('assistant: Slow is'));
  await client({ key: 'user:ann' }).session('c1').cancel();
  expect((await sent).outcome).toEqual({ type: 'cancelled' });
  expect(await page.say('Fail')).toMatchObject({ type: 'RUN_ERROR', message: 'The agent could not finish its reply.' });
  page.setMessages([]);
  expect(await page.send()).toMatchObject({ type: 'RUN_FINISHED', metadata: { perdure: { status: 'failed' } } });
  expect(page.shows()).toEqual(['user: Slow', 'assistant: Slow is', 'user: Fail']);
  expect(JSON.stringify(page.events)).not.toContain('db-7');
});

test('a malformed body, the id of another and a forged answer get a 4xx that says why, and store nothing', async () => {
  const { page, post, runtime, ran } = await open();
  await page.say('cancel+refund');
  const [{ id: interruptId }] = page.pendingInterrupts;
  const staffs = (await runtime.requests()).items.find(({ tool }) => tool === 'refund');
  const run = (messages, more = {}) => ({ threadId: 'c1', runId: 'r', messages, ...more });
  const fresh = (content) => run([user('m', content)], { threadId: 'c2' });
  const answer = (payload, id = interruptId) => ({ interruptId: id, status: 'resolved', payload });
  const resume = (...entries) => run([], { resume: entries });
  const yes = answer({ approved: true });
  const count = (table) => runtime.core.store.database.all(`select count(*) as n from perdure.${table}`);
  const rows = () => Promise.all(['sessions', 'inbox', 'events', 'records'].map(count));
  const before = await rows();
  for (const [body, status, words, who = 'user:ann', agent] of [
    ['{"threadId":', 400, /not valid JSON/],
    [{ runId: 'r', messages: [] }, 400, /"threadId"/],
    [run('Hi'), 400, /"messages"/],
    [run([{ id: 'm', role: 'boss' }]), 400, /"messages.0.role"/],
    [fresh(7), 400, /text or a list of parts/],
    [fresh(' '), 400, /empty/],
    [fresh([]), 400, /no text and no file/],
    [fresh([{ type: 'image', source: { type: 'file', value: 'file-1' } }]), 400, /"content.0.source.type"/],
    [fresh([{ type: 'image', source: { type: 'url', value: 'file:///a.png' } }]), 400, /data URL/],
    [fresh('x'.repeat(11_000_000)), 413, /only send its last/],
    [fresh('Hi'), 403, /"echo" is not one/, 'user:ann', 'echo'],
    [fresh('Hi'), 403, /operator/, 'viewer:vic'],
    [fresh('Hi'), 401, /./, ''],
    [run([user('m', 'Hi')]), 404, /no session "c1"/, 'user:bob'],
    [run([]), 404, /no session "c1"/, 'user:bob'],
    [resume(answer({ approved: true }, 'other')), 400, /no interrupt "other"/],
    [resume(answer('yes')), 400, /payload for the interrupt/],
    [resume(answer({ approved: true, args: { order: 9 } })), 400, /"args"/],
    [resume(answer({ approved: true, editedArgs: { order: 9 } })), 403, /not change/],
    [resume(yes, answer({ approved: false })), 400, /twice/],
    [resume(yes, answer({ approved: true }, `${page.messages[1].toolCalls[1].id}:${staffs.id}`)), 403, /an operator/],
    [run([user('m', ' ')], { resume: [yes] }), 400, /empty/],
  ]) {
    const { status: given, body: problem } = await post(body, who, agent);
    expect([given, problem?.detail], String(words)).toEqual([status, expect.stringMatching(words)]);
  }
  expect([await rows(), ran]).toEqual([before, []]);
});
