import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import { FunctionTool, LlmAgent } from '@google/adk';
import { ToolMessage } from '@langchain/core/messages';
import { Command, interrupt } from '@langchain/langgraph';
import { Agent, tool as openAITool } from '@openai/agents-core';
import { webSearchTool } from '@openai/agents-openai';
import { createAgent, tool as langChainTool } from 'langchain';
import { agent, tool } from 'perdure';
import { fromAdk } from 'perdure/adk';
import { currentCall, PerdureError } from 'perdure/harness';
import { fromLangChain } from 'perdure/langchain';
import { fromOpenAIAgents } from 'perdure/openai-agents';
import { scriptedModel } from 'perdure/testing';
import { describe, expect, onTestFinished, test } from 'vitest';
import type { RecordedRequest } from '../support/provider.js';
import { eventOf, eventsOf, openRuntime } from '../support/runtime.js';
import { onEachStore } from '../support/stores.js';
import { said, scripted } from './scripted.js';
import { chatModel, gemini, modelProvider, order, shops } from './shops.mjs';

const frameworks = Object.keys(shops);
const hasResults = (request: RecordedRequest) => /"role":"tool"|functionResponse/.test(said(request));

/** Charges for and ships the item in one reply, and then says so. */
function seller(request: RecordedRequest) {
  if (hasResults(request)) return { text: ['So', 'ld.'] };
  const args = { item: /piano|lamp/.exec(said(request))?.[0] };
  return { text: ['On ', 'it.'], calls: ['charge', 'ship'].map((tool) => ({ tool, args })) };
}

async function openShop(framework: string, options = {}, script = seller) {
  const provider = await scripted(script);
  const acts: string[] = [];
  const keys: unknown[] = [];
  const served: unknown[] = [];
  const act = (tool, { item }) => {
    acts.push(`${tool} ${item}`);
    const { idempotencyKey, user, metadata, rootSessionId, context } = currentCall() ?? {};
    keys.push(idempotencyKey);
    served.push([user, metadata, rootSessionId, context]);
    return `${tool} ok`;
  };
  const agents = [shops[framework](provider.url, act, { name: 'shop', ...options })];
  const runtime = await openRuntime({ agents, context: ({ user }) => `db of ${user}` });
  return { provider, acts, keys, served, runtime };
}

onEachStore('a killed worker', (newDb) => {
  test('every framework resumes from mid-stream and mid-tool without repeating a finished call', async () => {
    const db = await newDb();
    let killed = false;
    const script = (request) =>
      hasResults(request) && !killed ? { text: 'Half a thou', cut: 'hang' as const } : seller(request);
    const providers = Object.fromEntries(
      await Promise.all(frameworks.map(async (name) => [name, await scripted(script)])),
    );
    const urls = Object.fromEntries(frameworks.map((name) => [name, providers[name].url]));
    const file = fileURLToPath(new URL('doomed-worker.mjs', import.meta.url));
    const worker = spawn(process.execPath, [file, JSON.stringify({ db, urls })], {
      stdio: ['ignore', 'pipe', 'inherit'],
    });
    onTestFinished(() => void worker.kill('SIGKILL'));
    const acts: string[] = [];
    const lines = createInterface(worker.stdout).on('line', (line) => acts.push(line));

    const agents = frameworks.map((name) =>
      shops[name](urls[name], (tool, { item }) => acts.push(`${name} ${tool} ${item}`), { name }),
    );
    const client = await openRuntime({ db, agents, worker: false });
    // A hang would otherwise say nothing of where each session stood. This runs before the client is closed.
    const watched = [];
    onTestFinished(async ({ task }) => {
      if (task.result?.state !== 'fail') return;
      for (const session of watched) {
        const events = (await eventsOf(session)).map(
          ({ type, data }) => `${type} ${data.key ?? ''} ${data.error?.code ?? ''}`,
        );
        console.error(JSON.stringify({ killed, state: await session.state(), events }));
      }
    });
    const runs = await Promise.all(
      frameworks.map(async (name) => {
        const [piano, lamp] = [await client.start(name, 'A piano.'), await client.start(name, 'A lamp.')];
        watched.push(piano, lamp);
        await eventOf(piano, 'tool.completed');
        await eventOf(lamp, 'model.delta', (await eventOf(lamp, 'tool.completed')).seq);
        while (!acts.includes(`${name} ship piano`)) await once(lines, 'line');
        return { name, piano, lamp };
      }),
    );
    worker.kill('SIGKILL');
    await once(worker, 'close');
    killed = true;

    await openRuntime({ db, agents });
    for (const { name, piano, lamp } of runs) {
      expect(await lamp.settled(), name).toMatchObject({ status: 'completed', output: 'Sold.' });
      const { requests } = await piano.settled();
      expect(requests, name).toMatchObject([{ kind: 'in_doubt', tool: 'ship', args: { item: 'piano' } }]);
      await piano.answer(requests[0].id, { decision: 'done', result: 'shipped by hand' });
      expect(await piano.settled(), name).toMatchObject({ status: 'completed', output: 'Sold.' });

      expect(acts.filter((act) => act.startsWith(name)).sort()).toEqual(
        ['charge lamp', 'charge piano', 'ship lamp', 'ship piano'].map((act) => `${name} ${act}`),
      );
      // Two for each session, and the one that was cut.
      expect(providers[name].requests, name).toHaveLength(5);
      expect(said(providers[name].requests[4])).toMatch(/charge ok.*shipped by hand/);
    }
  }, 180_000);
});

describe.each(frameworks)('%s', (framework) => {
  test('it waits for an approval, and runs the call with the edited arguments', async () => {
    const tools = { ship: { approval: ({ item }) => item === 'lamp', approver: 'user' } };
    const { runtime, acts, keys, served, provider } = await openShop(framework, { tools });
    const session = await runtime.start('shop', 'A lamp.', { user: 'ada', metadata: { plan: 'pro' } });
    const waiting = await session.settled();
    expect(waiting).toMatchObject({
      status: 'waiting',
      requests: [{ kind: 'approval', tool: 'ship', approver: 'user' }],
    });
    expect(acts).toEqual(['charge lamp']);

    await session.answer(waiting.requests[0].id, { decision: 'approve', args: { item: 'bulb' } });
    const done = await session.settled();
    expect(done).toMatchObject({ status: 'completed', output: 'Sold.', usage: { inputTokens: 20, outputTokens: 10 } });
    expect(done.usage.usd).toBeGreaterThan(0);
    expect(acts).toEqual(['charge lamp', 'ship bulb']);
    expect(new Set(keys.filter(Boolean)).size).toBe(2);
    expect(served).toEqual(Array(2).fill(['ada', { plan: 'pro' }, session.id, 'db of ada']));
    expect(provider.requests).toHaveLength(2);
    expect((await eventsOf(session, 'model.completed'))[0].data.content).toContainEqual({
      type: 'text',
      text: 'On it.',
    });
  });

  test('a denied call does not run, and the model is told why', async () => {
    const { runtime, acts, provider } = await openShop(framework, { tools: { ship: { approval: true } } });
    const session = await runtime.start('shop', 'A lamp.');
    await session.answer((await session.settled()).requests[0].id, { decision: 'deny', reason: 'Out of stock' });
    expect((await session.settled()).status).toBe('completed');
    expect(acts).toEqual(['charge lamp']);
    expect(said(provider.requests[1])).toContain('Out of stock');
  });

  test('it sends the limit that it reserved, and stops at a budget', async () => {
    const limitOf = ({ body }) => body.max_tokens ?? body.generationConfig.maxOutputTokens;
    const costly = (request) => ({ ...seller(request), usage: { input: 2000, output: limitOf(request) } });
    const { runtime, provider } = await openShop(framework, {}, costly);
    const session = await runtime.start('shop', 'A lamp.', { budget: { tokens: 6200 } });
    const { requests } = await session.settled();
    expect(requests).toMatchObject([{ kind: 'budget' }]);
    await session.answer(requests[0].id, { decision: 'deny' });
    expect(await session.settled()).toMatchObject({ status: 'stopped', stopReason: 'budget' });
    const [{ data }] = await eventsOf(session, 'model.started');
    expect(provider.requests.map(limitOf)).toEqual([data.estimate.outputTokens]);
  });

  test('a fork goes on from mid-turn, and both remember earlier turns apart', async () => {
    const { runtime, acts, provider } = await openShop(framework);
    const session = await runtime.start('shop', 'A lamp.');
    await session.settled();
    const fork = await session.fork({ at: (await eventsOf(session, 'tool.completed'))[1].seq });
    expect(await fork.settled()).toMatchObject({ status: 'completed', output: 'Sold.' });
    expect(acts).toHaveLength(2);
    expect(provider.requests).toHaveLength(3);

    await fork.send('Wrap it.');
    await fork.settled();
    expect(said(provider.requests[3])).toMatch(/A lamp\..*Sold\..*Wrap it\./);
    const before = provider.requests.length;
    await session.send('Thanks.');
    await session.settled();
    expect(said(provider.requests[before])).toMatch(/A lamp\..*Sold\..*Thanks\./);
    expect(said(provider.requests[before])).not.toContain('Wrap');
  });

  test("a provider's refusal fails the turn with its reason", async () => {
    const { runtime, provider } = await openShop(framework, {}, () => ({ error: { status: 401, message: 'Bad key' } }));
    const state = await (await runtime.start('shop', 'A lamp.')).settled();
    expect(state).toMatchObject({ status: 'failed', error: { message: expect.stringContaining('Bad key') } });
    expect(provider.requests).toHaveLength(1);
  });

  test('a key lets one call take effect, and the model is told of the others, and of rules that fail', async () => {
    const ship = { once: ({ item }) => `ship:${item}`, spends: ({ item }) => ({ parcels: item === 'lamp' ? 1 : -1 }) };
    const { runtime, acts, provider } = await openShop(framework, { tools: { charge: {}, '*': ship } });
    const toldAfter = async (input: string, user = 'ada') => {
      expect((await (await runtime.start('shop', input, { user })).settled()).output).toBe('Sold.');
      return said(provider.requests.at(-1));
    };
    expect(await toldAfter('A lamp.')).toContain('units have not been set');
    await runtime.budgets.set('parcels', { units: 5 });
    await toldAfter('A lamp.');
    expect(await toldAfter('A lamp.')).toMatch(/ship:lamp.{1,80}earlier call:\\nship ok/);
    expect(await toldAfter('A lamp.', 'bob')).toMatch(/has already been done\."/);
    expect(await toldAfter('A piano.')).toContain('is -1');
    expect(acts.filter((act) => act.startsWith('ship'))).toEqual(['ship lamp']);
  });

  test('a failure frees the key, and a doubt that is settled without a result is told in words', async () => {
    const errors = [new Error('No courier'), new PerdureError('outcome_unknown', 'The courier hung up')];
    const act = (tool) => (tool === 'ship' ? Promise.reject(errors.shift()) : 'ok');
    const provider = await scripted(seller);
    const options = { name: 'shop', tools: { ship: { once: ({ item }) => item } } };
    const runtime = await openRuntime({ agents: [shops[framework](provider.url, act, options)] });
    await (await runtime.start('shop', 'A lamp.')).settled();
    const session = await runtime.start('shop', 'A lamp.');
    const { requests } = await session.settled();
    expect(requests).toMatchObject([{ kind: 'in_doubt', tool: 'ship' }]);
    await session.answer(requests[0].id, { decision: 'done' });
    expect((await session.settled()).output).toBe('Sold.');
    expect(said(provider.requests.at(-1))).toContain('confirmed to have taken effect');
  });

  test('two people approve, a bad edit is refused with its field, and a failed recheck stops the call', async () => {
    const recheck = ({ item }) => (item === 'lamp' ? 'in stock' : Promise.reject(new Error('No stock list')));
    const { runtime, acts, provider } = await openShop(framework, {
      tools: { ship: { approval: true, approvals: 2, recheck } },
    });
    const session = await runtime.start('shop', 'A lamp.');
    const approve = async (more) =>
      session.answer((await session.settled()).requests[0].id, { decision: 'approve', ...more });
    await expect(approve({ by: 'ada', args: { item: 3 } })).rejects.toThrow(/item/);
    await expect(approve({ by: 'ada', args: { item: 'lamp', iten: 'bulb' } })).rejects.toThrow(/iten/);
    await approve({ by: 'ada' });
    expect((await session.settled()).requests).toMatchObject([{ approvedBy: ['ada'], facts: 'in stock' }]);
    await approve({ by: 'bob' });
    expect((await session.settled()).output).toBe('Sold.');
    expect((await (await runtime.start('shop', 'A piano.')).settled()).output).toBe('Sold.');
    expect(said(provider.requests.at(-1))).toContain('No stock list');
    expect(acts).toEqual(['charge lamp', 'ship lamp', 'charge piano']);
  });

  test('a rule for a tool that it lacks is refused', () => {
    const define = () => shops[framework]('http://127.0.0.1:1', () => {}, { name: 'shop', tools: { shipp: {} } });
    expect(define).toThrow(/no tool "shipp".*"ship"/);
  });
});

describe('a tool with a key', () => {
  const SHIP = { name: 'ship', description: 'Ships.' };
  const once = ({ item }) => `ship:${item}`;
  const shipper = (request) =>
    hasResults(request)
      ? 'Sold.'
      : { calls: [{ tool: 'ship', args: { item: /piano|lamp|vase/.exec(said(request))?.[0] } }] };
  const inLangChain = (url, act, rule = {}) =>
    fromLangChain(createAgent({ model: chatModel(url), tools: [langChainTool(act, { ...SHIP, schema: order })] }), {
      name: 'langchain',
      tools: { ship: { once, ...rule } },
    });
  const inAdk = (url, own, rule = {}) => {
    const tools = [new FunctionTool({ ...SHIP, parameters: order, ...own })];
    return fromAdk(new LlmAgent({ name: 'shop', model: gemini(url), tools }), {
      name: 'adk',
      tools: { ship: { once, ...rule } },
    });
  };
  const inOpenAI = (url, own, rule = {}) =>
    fromOpenAIAgents(
      new Agent({ name: 'shop', model: 'gpt-4o', tools: [openAITool({ ...SHIP, parameters: order, ...own })] }),
      {
        name: 'openai',
        runConfig: { modelProvider: modelProvider(url) },
        tools: { ship: { once, ...rule } },
      },
    );

  test("gives its result to any other harness, without what only the first one's framework needs", async () => {
    const provider = await scripted(shipper);
    const model = scriptedModel(
      Array(3)
        .fill(0)
        .flatMap((_, at) => [
          { tool: 'ship', args: { item: ['lamp', 'piano', 'vase'][at] } },
          ({ results }) => results.at(-1),
        ]),
    );
    const agents = [
      agent({ name: 'native', model, tools: [tool({ ...SHIP, input: order, once, execute: () => ({ parcel: 3 }) })] }),
      inLangChain(provider.url, (_, { toolCall }) => {
        const message = new ToolMessage({ content: 'parcel 1', artifact: 'hidden', tool_call_id: toolCall.id });
        return new Command({ update: { messages: [message] } });
      }),
      inAdk(provider.url, {
        execute(_, context) {
          context.state.set('hidden', true);
          return 'parcel 2';
        },
      }),
    ];
    const runtime = await openRuntime({ agents });
    const toldAfter = async (name: string, input: string) => {
      expect((await (await runtime.start(name, input)).settled()).output).toBe('Sold.');
      return said(provider.requests.at(-1));
    };
    await toldAfter('langchain', 'A lamp.');
    await toldAfter('adk', 'A piano.');
    const native = await runtime.start('native', 'Go');
    for (const parcel of [1, 2]) {
      expect((await native.settled()).output).toMatch(new RegExp(`earlier call:\\nparcel ${parcel}$`));
      await native.send('Go');
    }
    await native.settled();
    for (const name of ['langchain', 'adk']) {
      expect(await toldAfter(name, 'A lamp.')).toContain('earlier call:\\nparcel 1"');
      expect(await toldAfter(name, 'A piano.')).toContain('earlier call:\\nparcel 2"');
      expect(await toldAfter(name, 'A vase.')).toContain('earlier call:\\n{\\"parcel\\":3}"');
    }
  });

  test("is not done, and has spent nothing, while it waits at LangGraph's interrupt", async () => {
    const provider = await scripted(shipper);
    const act = () => `parcel to ${interrupt('Where?')}`;
    const runtime = await openRuntime({ agents: [inLangChain(provider.url, act, { spends: () => ({ parcels: 1 }) })] });
    await runtime.budgets.set('parcels', { units: 1 });
    const session = await runtime.start('langchain', 'A lamp.');
    await session.answer((await session.settled()).requests[0].id, { decision: 'reply', value: 'Oslo' });
    expect((await session.settled()).output).toBe('Sold.');
    expect(said(provider.requests[1])).toContain('"parcel to Oslo"');
  });

  test.each([
    ["ADK's requireConfirmation", inAdk, (execute) => ({ execute, requireConfirmation: true })],
    [
      "ADK's requestConfirmation",
      inAdk,
      (ship) => ({
        execute: (_, context) => (context.toolConfirmation ? ship() : context.requestConfirmation({ hint: 'Ship?' })),
      }),
    ],
    ["OpenAI's needsApproval", inOpenAI, (execute) => ({ execute, needsApproval: true })],
  ])('has its approvers and its recheck when it is %s that asks', async (_, define, own) => {
    const provider = await scripted(shipper);
    let [stock, shipped] = [2, 0];
    const shop = define(
      provider.url,
      own(() => `parcel ${++shipped}`),
      { approvals: 2, recheck: ({ item }) => `${stock} ${item}` },
    );
    const session = await (await openRuntime({ agents: [shop] })).start(shop.name, 'A lamp.');
    const [first] = (await session.settled()).requests;
    await expect(session.answer(first.id, { decision: 'approve', by: 'ada', args: { iten: 'x' } })).rejects.toThrow(
      /iten/,
    );
    const shown: unknown[] = [];
    for (const by of ['ada', 'bob', 'ada', 'bob']) {
      const [{ id, facts }] = (await session.settled()).requests;
      shown.push([facts, shipped]);
      if (by === 'bob') stock = 1;
      await session.answer(id, { decision: 'approve', by });
    }
    expect(shown).toEqual(['2 lamp', '2 lamp', '1 lamp', '1 lamp'].map((facts) => [facts, 0]));
    expect((await session.settled()).output).toBe('Sold.');
    expect(said(provider.requests[1])).toContain('"parcel 1"');
  });

  test('cannot be one that runs at OpenAI', () => {
    const searcher = new Agent({ name: 'a', tools: [webSearchTool()] });
    expect(() => fromOpenAIAgents(searcher, { name: 'a', tools: { '*': { once } } })).toThrow(
      '"web_search" runs at OpenAI',
    );
  });
});
