import { AgentTool, FunctionTool, LlmAgent, ParallelAgent } from '@google/adk';
import { Agent, tool } from '@openai/agents-core';
import { OpenAIProvider } from '@openai/agents-openai';
import { fromAdk } from 'perdure/adk';
import { fromOpenAIAgents } from 'perdure/openai-agents';
import { expect, test } from 'vitest';
import { eventsOf, openRuntime } from '../support/runtime.js';
import { said, scripted } from './scripted.js';
import { gemini, modelProvider, order } from './shops.mjs';

const call = (tool: string, args = {}) => ({ calls: [{ tool, args }] });

async function approveOnce(definition) {
  const session = await (await openRuntime({ agents: [definition] })).start(definition.name, 'Go.');
  const { status, requests, error } = await session.settled();
  expect({ status, requests, error }).toMatchObject({
    status: 'waiting',
    error: null,
    requests: [{ kind: 'approval', tool: 'pay' }],
  });
  await session.answer(requests[0].id, { decision: 'approve' });
  return { session, state: await session.settled() };
}

test("ADK: a tool's state survives a replay, through a transfer, an agent as a tool and ADK's own confirmation", async () => {
  const provider = await scripted([
    call('pick', { item: 'lamp' }),
    call('transfer_to_agent', { agentName: 'till' }),
    call('clerk', { request: 'Pay.' }),
    call('pay', { item: 'lamp' }),
    'Paid.',
    'All done.',
  ]);
  const acts: string[] = [];
  const define = (name, execute, more = {}) =>
    new FunctionTool({ name, description: name, parameters: order, execute, ...more });
  const pick = define('pick', ({ item }, context) => {
    context.state.set('basket', item);
    return acts.push('pick');
  });
  const pay = define('pay', () => acts.push('pay'), { requireConfirmation: true });
  const model = gemini(provider.url);
  const clerk = new LlmAgent({ name: 'clerk', model, tools: [pay] });
  const till = new LlmAgent({
    name: 'till',
    instruction: 'Basket: {basket}',
    tools: [new AgentTool({ agent: clerk })],
  });
  const { state } = await approveOnce(
    fromAdk(new LlmAgent({ name: 'shop', model, tools: [pick], subAgents: [till] }), { name: 'shop' }),
  );

  expect(state).toMatchObject({ error: null, output: 'All done.', usage: { steps: 6 } });
  expect(acts).toEqual(['pick', 'pay']);
  expect(provider.requests).toHaveLength(6);
  expect(JSON.stringify(provider.requests[5].body.systemInstruction)).toContain('Basket: lamp');
});

test('ADK: parallel agents each get their own replies back in a replay', async () => {
  const provider = await scripted((request) => {
    const [item] = /lamp|vase/.exec(JSON.stringify(request.body.systemInstruction)) ?? [];
    return said(request).includes('functionResponse') ? `${item} done` : call('pay', { item });
  });
  const paid: string[] = [];
  const pay = new FunctionTool({
    name: 'pay',
    description: 'pay',
    parameters: order,
    execute: ({ item }) => paid.push(item),
  });
  const subAgents = ['lamp', 'vase'].map((name) => new LlmAgent({ name, model: gemini(provider.url), tools: [pay] }));
  const tools = { pay: { approval: ({ item }) => item === 'lamp' } };
  const { state } = await approveOnce(fromAdk(new ParallelAgent({ name: 'both', subAgents }), { name: 'both', tools }));
  expect(state.status).toBe('completed');
  expect(paid).toEqual(['vase', 'lamp']);
  expect(provider.requests).toHaveLength(4);
});

test("OpenAI Agents: a handoff, an agent as a tool and the SDK's own needsApproval all pass the gates", async () => {
  const provider = await scripted([
    call('transfer_to_till'),
    call('clerk', { input: 'Pay.' }),
    call('pay', { item: 'lamp' }),
    'Paid.',
    'All done.',
  ]);
  let paid = 0;
  const pay = tool({
    name: 'pay',
    description: 'pay',
    parameters: order,
    needsApproval: true,
    execute: () => `receipt ${++paid}`,
  });
  const model = 'gpt-4o';
  const clerk = new Agent({ name: 'clerk', model, tools: [pay] });
  const till = new Agent({
    name: 'till',
    model,
    tools: [clerk.asTool({ toolName: 'clerk', toolDescription: 'Pays.' })],
  });
  const shop = new Agent({ name: 'shop', model, handoffs: [till] });
  till.handoffs.push(shop);
  const { session, state } = await approveOnce(
    fromOpenAIAgents(shop, { name: 'shop', runConfig: { modelProvider: modelProvider(provider.url) } }),
  );

  expect(state.output).toBe('All done.');
  expect(paid).toBe(1);
  expect(provider.requests).toHaveLength(5);
  expect((await eventsOf(session, 'model.completed')).map(({ data }) => data.agent)).toEqual([
    'shop',
    'till',
    'clerk',
    'clerk',
    'till',
  ]);
});

test('OpenAI Agents: a Responses model object is priced by its name, and limited under a budget', async () => {
  const output = [
    {
      type: 'message',
      id: 'msg_1',
      role: 'assistant',
      status: 'completed',
      content: [{ type: 'output_text', text: 'Hi.' }],
    },
  ];
  const response = {
    id: 'resp_1',
    status: 'completed',
    output,
    usage: { input_tokens: 1000, output_tokens: 100, total_tokens: 1100 },
  };
  const provider = await scripted([
    {
      events: [
        { type: 'response.output_text.delta', delta: 'Hi.' },
        { type: 'response.completed', response },
      ],
    },
  ]);
  const model = await new OpenAIProvider({ apiKey: 'dummy-key-for-tests', baseURL: provider.url }).getModel('house');
  const agent = fromOpenAIAgents(new Agent({ name: 'a', model }), {
    name: 'a',
    prices: { house: { input: 1, output: 10 } },
    maxOutputTokens: 200,
  });
  const session = await (await openRuntime({ agents: [agent] })).start('a', 'Hello.', { budget: { usd: 1 } });
  expect(await session.settled()).toMatchObject({ output: 'Hi.', usage: { usd: 0.002 } });
  expect(provider.requests[0].body.max_output_tokens).toBe(200);
});
