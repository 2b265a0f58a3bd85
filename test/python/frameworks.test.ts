import { join } from 'node:path';
import { fromPython } from 'perdure/python';
import { expect, test } from 'vitest';
import { project } from '../support/cli.js';
import { LONG } from '../support/long.js';
import { mockProvider } from '../support/provider.js';
import { eventOf, eventsOf, openRuntime } from '../support/runtime.js';
import { tempDir } from '../support/stores.js';
import { AGENTS, effectsIn, isRunning, needFrameworks, QUIET } from './support.js';

const SLOW = { timeout: 240_000 };
const price = { input: 1, output: 1 };

function shopkeeper({ body }) {
  const sent = JSON.stringify(body);
  if (sent.includes('Never mind')) return 'As you wish.';
  if (sent.includes('Too dear')) return 'Not charged.';
  if (sent.includes('charged ')) return { text: ['All ', 'done.'], usage: { cacheRead: 4 } };
  if (sent.includes('stock of pear')) return { calls: [{ tool: 'charge', args: { cents: 42 } }] };
  return { text: ['Let me ', 'look.'], calls: ['apple', 'pear'].map((item) => ({ tool: 'lookup', args: { item } })) };
}

// Importing a framework takes seconds, so each has one story, with one process before the kill and one after.
test.for(['langgraph', 'langchain', 'adk', ...(LONG ? ['executor'] : [])])(
  'with %s, an agent survives a kill, waits for approval, forks and stops at a budget',
  SLOW,
  async (framework, context) => {
    const target = join(AGENTS, `with_${framework}.py`);
    const provider = await mockProvider(shopkeeper);
    const options = {
      name: 'shop',
      python: needFrameworks(context),
      env: { ...provider.env, ...QUIET },
      tools: { lookup: { effect: 'read' }, charge: { approval: true } },
      prices: { mock: price, 'gemini-mock': price },
    };
    const source = `import { fromPython } from 'perdure/python';
      export default fromPython(${JSON.stringify(target)}, ${JSON.stringify(options)});`;
    const { dir, start } = project({ 'agent.ts': source }, { HANG: '1', PERDURE_LEASE_MS: '3000' });
    const db = join(dir, 'shop.db');
    const effects = () => effectsIn(dir).filter((line) => line !== 'greet');

    const reader = await openRuntime({ db, worker: false });
    const worker = start('run', 'agent.ts', 'An apple and a pear.', '--session', 's', '--db', db);
    const [, pid] = await worker.shown(/hanging in (\d+)\./);
    await eventOf(reader.session('s'), 'tool.completed');
    worker.child.kill('SIGKILL');
    await expect.poll(() => isRunning(Number(pid)), SLOW).toBe(false);

    const runtime = await openRuntime({ db, agents: [fromPython(target, { ...options, cwd: dir })] });
    const session = runtime.session('s');
    const waiting = await session.settled();
    expect(waiting.error).toBeFalsy();
    expect(waiting.requests).toMatchObject([{ kind: 'approval', tool: 'charge', args: { cents: 42 } }]);
    expect(effects().sort()).toEqual(['lookup apple', 'lookup pear', 'lookup pear']);
    expect(provider.requests).toHaveLength(2);
    expect(JSON.stringify(provider.requests[1].body)).toContain('stock of apple');
    if (framework === 'adk') expect(JSON.stringify(provider.requests[1].body)).toContain('Apple: seen.');

    await session.answer(waiting.requests[0].id, { decision: 'approve', args: { cents: 40 } });
    expect(await session.settled()).toMatchObject({
      status: 'completed',
      output: 'All done.',
      usage: { steps: 3, inputTokens: 30, cachedInputTokens: 4, outputTokens: 15 },
    });
    expect(effects().slice(3)).toEqual(['charge 40']);
    expect(provider.requests).toHaveLength(3);
    expect((await eventsOf(session, 'model.delta')).map(({ data }) => data.text).join('')).toContain('Let me ');
    if (framework === 'langgraph') expect(effectsIn(dir).filter((line) => line === 'greet')).toHaveLength(1);

    const denied = await session.fork({ at: waiting.seq });
    await denied.answer((await denied.settled()).requests[0].id, { decision: 'deny', reason: 'Too dear' });
    expect((await denied.settled()).output).toBe('Not charged.');
    expect(provider.requests).toHaveLength(4);

    const diverted = await session.fork({ at: waiting.seq, input: 'Never mind.' });
    expect((await diverted.settled()).output).toBe('As you wish.');
    if (framework !== 'executor') expect(JSON.stringify(provider.requests[4].body)).toContain('was interrupted');

    await session.send('Never mind the receipt.');
    expect((await session.settled()).output).toBe('As you wish.');
    expect(JSON.stringify(provider.requests[5].body)).toMatch(/An apple and a pear.*All done.*Never mind/);
    expect(effects()).toHaveLength(4);

    await runtime.budgets.set('team', { usd: 0.000001 });
    const capped = await runtime.start('shop', 'Never mind.', { budget: 'team' });
    const second = await runtime.start('shop', 'Never mind.', { budget: 'team' });
    const [request] = (await capped.settled()).requests;
    expect(request.kind).toBe('budget');
    await capped.answer(request.id, { decision: 'deny' });
    expect(await capped.settled()).toMatchObject({ status: 'stopped', stopReason: 'budget' });
    expect(provider.requests).toHaveLength(6);
    await runtime.budgets.set('team', { usd: 1 });
    await eventOf(second, 'turn.ended');
    expect(JSON.stringify(provider.requests[6].body)).toMatch(/"max\w+okens":(4096|32000)/);
  },
);

test("a graph's interrupts become requests, and a node that was cut is in doubt", SLOW, async (context) => {
  const cwd = tempDir();
  const provider = await mockProvider([
    { error: { status: 503 } },
    { text: 'Dr', cut: 'close' },
    'Draft.',
    'Ripe',
    'Ripe',
  ]);
  const graph = fromPython(join(AGENTS, 'graph_features.py:graph'), {
    name: 'graph',
    python: needFrameworks(context),
    cwd,
    env: { ...provider.env, ...QUIET },
    retry: { firstSeconds: 0.01 },
  });
  const runtime = await openRuntime({ agents: [graph] });
  async function converse(to) {
    const session = await runtime.start('graph', { to });
    for (;;) {
      const { requests, output, error } = await session.settled();
      if (requests.length === 0) return error ?? output.said;
      expect(requests[0].kind).toBe('question');
      expect(effectsIn(cwd)).not.toContain('guarded');
      await session.answer(requests[0].id, { decision: 'reply', value: `<${requests[0].args}>` });
    }
  }

  expect(await converse('interview')).toEqual(['Draft.', '<Name?>', '<Keep fig?>']);
  expect(await converse('each')).toEqual(['a: Ripe <a>', 'b: Ripe <b>']);
  expect(provider.requests).toHaveLength(5);
  // The session does not park under a node that is in its own code.
  expect(await converse(['slow', 'asks'])).toEqual(['<go>', 'slow']);
  expect(await converse('guarded')).toEqual([]);
  expect(effectsIn(cwd)).toEqual(['mail', 'slow', 'guarded']);

  const cut = await runtime.start('graph', { to: 'wire' });
  const { requests } = await cut.settled();
  expect(requests).toMatchObject([{ kind: 'in_doubt', tool: 'wire' }]);
  await cut.answer(requests[0].id, { decision: 'done', result: { said: ['wired'] } });
  expect(await cut.settled()).toMatchObject({ error: null, output: { said: ['wired'] } });
  expect(effectsIn(cwd).slice(3)).toEqual(['wire']);
});

test('an ADK agent that is a tool can wait in the middle, after a transfer', SLOW, async (context) => {
  const cwd = tempDir();
  const provider = await mockProvider([
    { calls: [{ tool: 'transfer_to_agent', args: { agent_name: 'clerk' } }] },
    { calls: [{ tool: 'cashier', args: { request: 'Take 5.' } }] },
    { calls: [{ tool: 'charge', args: { cents: 5 } }] },
    { text: 'Tak', cut: 'close' },
    'Taken.',
    'Thank you.',
  ]);
  const door = fromPython(join(AGENTS, 'adk_features.py'), {
    name: 'door',
    python: needFrameworks(context),
    cwd,
    env: { ...provider.env, ...QUIET },
    tools: { charge: { approval: true } },
  });
  const session = await (await openRuntime({ agents: [door] })).start('door', 'Hello');
  const { requests } = await session.settled();
  expect(requests).toMatchObject([{ tool: 'charge' }]);
  await session.answer(requests[0].id, { decision: 'approve' });
  expect(await session.settled()).toMatchObject({ error: null, output: 'Thank you.' });
  expect(provider.requests).toHaveLength(6);
  expect(JSON.stringify(provider.requests[5].body)).toContain('Taken.');
  expect(new Set(effectsIn(cwd))).toEqual(new Set(['callback', 'charge 5']));
});

test.for(LONG ? ['graph', 'adk'] : [])(
  'in keyed_%s, a key is done only by a call that took effect, and the model is told of a reuse',
  SLOW,
  async (framework, context) => {
    const cwd = tempDir();
    const provider = await mockProvider(({ body }) => {
      const sent = JSON.stringify(body);
      const args = { item: /A (piano|lamp|vase)/.exec(sent)?.[1] };
      return /"role":"tool"|functionResponse/.test(sent)
        ? 'Sold.'
        : { calls: [{ tool: args.item === 'vase' ? 'pack' : 'ship', args }] };
    });
    const shop = fromPython(join(AGENTS, `keyed_${framework}.py`), {
      name: 'shop',
      python: needFrameworks(context),
      cwd,
      env: { ...provider.env, ...QUIET },
      tools: {
        ship: { once: ({ item }) => `ship:${item}`, approvals: 2, recheck: ({ item }) => item },
        '*': { once: ({ item }) => `pack:${item}` },
      },
    });
    const runtime = await openRuntime({ agents: [shop] });
    async function sell(input: string, user = 'ada') {
      const session = await runtime.start('shop', input, { user });
      const approvers: string[] = [];
      for (let state = await session.settled(); state.status === 'waiting'; state = await session.settled()) {
        const [{ id, kind, approvedBy, facts }] = state.requests;
        const by = approvedBy?.length ? 'bob' : 'cy';
        if (kind === 'approval') {
          expect(input).toContain(facts);
          await expect(session.answer(id, { decision: 'approve', by, args: { item: 3 } })).rejects.toThrow(/item/);
          approvers.push(by);
        }
        await session.answer(id, kind === 'approval' ? { decision: 'approve', by } : { decision: 'reply', value: 1 });
      }
      expect(await session.settled()).toMatchObject({ error: null, output: 'Sold.' });
      return { approvers, told: JSON.stringify(provider.requests.at(-1).body) };
    }

    const first = await sell('A lamp.');
    expect(first.approvers).toEqual(['cy', 'bob']);
    expect(first.told).toContain('"parcel 1"');
    expect(await sell('A lamp.')).toEqual({
      // ADK confirms a call before it comes to the gate.
      approvers: framework === 'adk' ? ['cy', 'bob'] : [],
      told: expect.stringContaining('earlier call:\\nparcel 1"'),
    });
    expect((await sell('A lamp.', 'bob')).told).toContain('has already been done."');
    for (let count = 0; count < 2; count++) expect((await sell('A piano.')).told).toContain('Too heavy');
    if (framework === 'graph') expect((await sell('A vase.')).told).toContain('"packed in 1"');
    expect(effectsIn(cwd)).toEqual(['ship lamp', 'ship piano', 'ship piano']);
  },
);
