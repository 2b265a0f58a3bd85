import { agent, delegate, workflow } from 'perdure';
import { harness } from 'perdure/harness';
import { scriptedModel } from 'perdure/testing';
import { expect, test } from 'vitest';
import { signalled, site } from '../deploys/rig.js';
import { openRuntime } from '../support/runtime.js';
import { sqliteDb } from '../support/stores.js';

async function settle(options, runtimeOptions = {}, startOptions = {}) {
  const runtime = await openRuntime({ agents: [harness({ name: 'h', ...options })], ...runtimeOptions });
  const session = await runtime.start('h', 'Go.', startOptions);
  return { session, state: await session.settled() };
}

const usage = { inputTokens: 10, outputTokens: 5 };
const greet = (turn, more = {}) =>
  turn.model({
    key: turn.key('m'),
    model: 'x/y',
    input: 'Hi',
    run: async () => ({ reply: 'Hello', text: 'Hello', usage }),
    ...more,
  });

test('parking aborts the run, and a replay that makes its calls in another order gets the right results', async () => {
  const signals: AbortSignal[] = [];
  const ran: string[] = [];
  const { session, state } = await settle({
    async run(turn) {
      const words = signals.push(turn.signal) === 1 ? ['a', 'b'] : ['b', 'a'];
      const run = (word) => ran.push(word) && word.toUpperCase();
      const results = await Promise.all(words.map((word) => turn.tool({ name: 'files.shout', args: word, run })));
      await turn.ask('go', { kind: 'question', args: null, message: 'Go on?' });
      return results.map(({ result }) => result);
    },
  });
  expect(signals[0].aborted).toBe(true);
  await session.answer(state.requests[0].id, { decision: 'reply', value: 'yes' });
  expect((await session.settled()).output).toEqual(['B', 'A']);
  expect(ran).toEqual(['a', 'b']);
});

test('a tool that times out is settled by its reconcile rule', async () => {
  const { state } = await settle({
    tools: { '*': { timeoutSeconds: 0.01, reconcile: () => ({ done: true, result: 'found' }) } },
    run: async (turn) => (await turn.tool({ name: 'pay', args: {}, run: () => new Promise(() => {}) })).result,
  });
  expect(state.output).toBe('found');
});

test('a sub-agent needs its own approval, and can then wait in the middle', async () => {
  const { session, state } = await settle({
    tools: { clerk: { subAgent: true, approval: true }, pay: { approval: true } },
    async run(turn) {
      const clerk = async (args) => (await turn.tool({ name: 'pay', args, run: ({ cents }) => cents })).result;
      return (await turn.tool({ name: 'clerk', args: { cents: 1 }, run: clerk })).result;
    },
  });
  await session.answer(state.requests[0].id, { decision: 'approve', args: { cents: 2 } });
  const { status, requests } = await session.settled();
  expect({ status, requests }).toMatchObject({ status: 'waiting', requests: [{ tool: 'pay' }] });
  await session.answer(requests[0].id, { decision: 'approve' });
  expect((await session.settled()).output).toBe(2);
});

test('its policy stops an outward call after an untrusted read', async () => {
  const { state } = await settle({
    tools: { browse: { effect: 'read', untrusted: true } },
    policy: { whenTainted: 'deny' },
    async run(turn) {
      const mail = () => turn.tool({ name: 'mail', args: {}, run: () => 'sent' });
      const before = await mail();
      await turn.tool({ name: 'browse', args: {}, run: () => 'A page.' });
      return [before.result, (await mail()).error?.message];
    },
  });
  expect(state.output).toEqual(['sent', expect.stringContaining('untrusted')]);
});

test('a passing failure of a model is tried again', async () => {
  let attempts = 0;
  const run = async () => {
    if (++attempts === 1) throw Object.assign(new Error('Busy'), { status: 503 });
    return { reply: 'Hello', usage };
  };
  const { state } = await settle({ retry: { firstSeconds: 0.01 }, run: (turn) => greet(turn, { run }) });
  expect(state).toMatchObject({ output: 'Hello', usage });
});

test.each([
  ['a model without a price', {}, 'unpriced_model'],
  ['a document', { price: { input: 1, output: 1 }, input: [{ type: 'file', url: 'a.pdf' }] }, 'unbounded'],
])('a dollar cap refuses %s', async (_, call, code) => {
  const { state } = await settle({ run: (turn) => greet(turn, call) }, {}, { budget: { usd: 1 } });
  expect(state).toMatchObject({ status: 'failed', error: { code } });
});

test.each([
  ['request', { beforeModel: ({ request }) => ({ request: { ...request, messages: [] } }) }],
  ['reply', { afterModel: ({ reply }) => ({ reply: { ...reply, content: reply.content.slice(1) } }) }],
])('a hook that changes the %s fails the call, rather than being ignored', async (_, hooks) => {
  const { state } = await settle({ run: greet }, { hooks });
  expect(state.error?.message).toContain('A hook cannot change');
});

test.each([
  [{ tools: { pay: { aproval: true } } }, /"aproval".*"approval"/],
  [{ tools: { pay: { effect: 'safe' } } }, /"effect"/],
  [{ tools: ['pay'] }, /rules by tool name/],
  [{ prices: { m: { input: 1 } } }, /price/],
])('a mistake in the options is refused: %j', (options, message) => {
  expect(() => harness({ name: 'h', run() {}, ...options })).toThrow(message);
});

test("a harness's child is bound by its policy", async () => {
  let paid = false;
  const clerk = harness({
    name: 'clerk',
    run: async (turn) => (await turn.tool({ name: 'pay', args: {}, run: () => (paid = true) })).error?.code,
  });
  const { state } = await settle({
    uses: [clerk],
    policy: { allow: ['look'] },
    run: async (turn) => (await turn.child('c', clerk, 'Pay.')).output,
  });
  expect([state.output, paid]).toEqual(['forbidden', false]);
});

test('a harness gives lengths of time as a workflow does', async () => {
  const { state } = await settle({
    async run(turn) {
      await turn.sleep('nap', { ms: 1 });
      await turn.send('ping', turn.sessionId, 7, { topic: 'pong', after: { ms: 1 } });
      return [await turn.receive('pong'), await turn.receive('never', { timeout: { ms: 1 } })];
    },
  });
  expect(state.output).toEqual([{ value: 7 }, { timedOut: true }]);
});

test('a harness may give a bare 0 as the delay of a send', async () => {
  const { state } = await settle({
    run: (turn) => turn.send('ping', turn.sessionId, 7, { topic: 'pong', after: 0 }).then(() => turn.receive('pong')),
  });
  expect(state.output).toEqual({ value: 7 });
});

test('what a harness changes in its input and its results is not there in a replay', async () => {
  const kid = workflow({ name: 'kid', run: () => [] });
  const editor = harness({
    name: 'editor',
    uses: [kid],
    async run(turn) {
      await turn.send('ping', turn.sessionId, [], { topic: 'pong' });
      const question = { kind: 'question', args: null, message: 'Which?' } as const;
      const lists = [
        turn.input,
        (await turn.step('list', () => [])).result,
        (await turn.receive('pong')).value,
        (await turn.child('kid', kid)).output,
        (await turn.ask('which', question)).value,
      ];
      for (const list of lists) list.push('added');
      // This makes the log so much larger than its folds that the session parks with a snapshot.
      for (let note = 0; note < 20; note++) turn.record({ type: 'note', data: { text: 'x'.repeat(10_000) } });
      await turn.receive('go');
      return lists;
    },
  });
  const session = await (await openRuntime({ agents: [editor] })).start(editor, []);
  await session.answer((await session.settled()).requests[0].id, { decision: 'reply', value: [] });
  await session.settled();
  await session.signal('go');
  expect((await session.settled()).output).toEqual(Array(5).fill(['added']));
});

test('a harness gets the result of a child that it has run, after a deploy removes that agent', async () => {
  const parent = harness({
    name: 'parent',
    run: async (turn) => [(await turn.child('c', 'kid')).output, await turn.receive('go')],
  });
  const place = site(sqliteDb());
  await place.begin([parent, workflow({ name: 'kid', run: () => 'done' })]);
  const { s } = await place.deploy([parent]);
  expect((await signalled(s, 'go', 1)).output).toEqual(['done', { value: 1 }]);
});

test.each([
  [(turn) => turn.sleep('nap', 60), '60 is not a length of time'],
  [(turn) => turn.step('pay', () => 1, { efect: 'read' }), 'Did you mean "effect"?'],
  [(turn) => turn.step('pay', () => 1, { effect: 'safe' }), 'must be one of read, idempotent, unsafe'],
  [(turn) => turn.step('pay', Promise.resolve()), 'give a function after the key'],
  [(turn) => turn.receive('paid', { topic: 7 }), 'turn.receive("paid"): "topic" must be text'],
  [(turn) => turn.send('tell', turn.sessionId, 1, { topic: 7 }), 'turn.send("tell"): "topic" must be text'],
  [(turn) => turn.child('c', 'nobody'), '"nobody"'],
])('a mistake in a verb fails the turn, and is named: %#', async (run, message) => {
  expect((await settle({ run })).state.error?.message).toContain(message);
});

test.each([
  [{ name: undefined }, 'Harness: it needs a name'],
  [{ retry: { atempts: 2 } }, 'Did you mean "attempts"?'],
  [{ retry: { attempts: 0 } }, 'above 0'],
  [{ fold: {} }, '"fold" must have'],
  [{ uses: [{}] }, '"uses" must be a list of agents'],
])('the options %j are refused where the harness is defined', (options, message) => {
  expect(() => harness({ name: 'h', run() {}, ...options })).toThrow(message);
});

test("a reused result comes with its note, and a sub-agent's admission cannot have a key", async () => {
  const { state } = await settle({
    tools: { '*': { once: () => 'k' } },
    async run(turn) {
      const pay = (rule = {}) => turn.tool({ name: 'pay', args: {}, rule, run: () => ({ id: 1 }) });
      return [await pay({ subAgent: true }), await pay(), await pay()];
    },
  });
  expect(state.output).toMatchObject([
    { error: { code: 'bad_once', message: expect.stringContaining('runs another agent') } },
    { result: { id: 1 } },
    { result: { id: 1 }, reused: { key: 'k' }, note: expect.stringContaining('did not run') },
  ]);
});

test('an approval that it asks for by itself is denied if the recheck fails', async () => {
  const { state } = await settle({
    tools: { pay: { approval: false, recheck: () => Promise.reject(new Error('No ledger')) } },
    run: (turn) => turn.ask('ok', { kind: 'approval', tool: 'pay', args: { cents: 1 }, message: 'Pay?' }),
  });
  expect(state.output).toMatchObject({ decision: 'deny', reason: expect.stringContaining('No ledger') });
});

test.each([{ approvals: 2 }, { recheck: () => 1 }])('%o is refused where no one would be asked', (pay) => {
  expect(() => harness({ name: 'h', tools: { pay }, run() {} })).toThrow('needs "approval" too');
});

test('a delegate may need two people', async () => {
  const child = delegate(harness({ name: 'h', run: () => 'paid' }), { approval: true, approvals: 2 });
  const model = scriptedModel([{ tool: 'h', args: { input: 'Pay.' } }, ({ results }) => results[0]]);
  const runtime = await openRuntime({ agents: [agent({ name: 'a', model, tools: [child] })] });
  const session = await runtime.start('a', 'Go.');
  for (const by of ['ada', 'bob'])
    await session.answer((await session.settled()).requests[0].id, { decision: 'approve', by });
  expect((await session.settled()).output).toBe('paid');
});
