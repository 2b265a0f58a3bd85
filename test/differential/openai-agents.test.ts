import { once } from 'node:events';
import { createRequire } from 'node:module';
import { setTimeout as sleep } from 'node:timers/promises';
import {
  Agent,
  handoff,
  hostedMcpTool,
  MCPServerStdio,
  Runner,
  retryPolicies,
  tool,
  toolNamespace,
} from '@openai/agents-core';
import { removeAllTools } from '@openai/agents-core/extensions';
import { describe, expect, onTestFinished, test } from 'vitest';
import { z } from 'zod';
import { said } from '../harness/scripted.js';
import { call, compare, isRecent, payTool, providerAt, simpleTool } from './openai-agents.js';
import { FAILED } from './rig.js';

const PNG = 'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==';
const paying = [call('pay'), 'Paid.'];
const shop = (act, { tools = [], ...config } = {}) =>
  new Agent({ name: 'shop', instructions: 'Sell.', tools: [payTool(act), ...tools], ...config });

describe('models', () => {
  const high = { modelSettings: { reasoning: { effort: 'high' } } };
  const prompt = { promptId: 'pmpt_1', variables: { tone: 'dry' } };
  test.for([
    ['the default model', {}, {}, {}],
    ["the runner's reasoning effort", {}, high, { reasoning: { effort: 'high' } }],
    ["the runner's effort for a named model", { model: 'gpt-5.2' }, high, { reasoning: { effort: 'high' } }],
    ["the runner's model", {}, { model: 'gpt-4.1' }, { model: 'gpt-4.1' }],
    ["the runner's reasoning model", {}, { model: 'gpt-5' }, { model: 'gpt-5' }],
    [
      "the agent's model and settings",
      { model: 'gpt-4o', modelSettings: { temperature: 0.2, maxTokens: 99 } },
      high,
      {},
    ],
    [
      'a forced tool, which is then reset',
      { modelSettings: { toolChoice: 'required' } },
      {},
      { tool_choice: 'required' },
    ],
    ['a stored prompt', { prompt }, {}, { prompt: { id: 'pmpt_1' } }],
    ["a stored prompt under the agent's model", { prompt, model: 'gpt-4o' }, {}, { model: 'gpt-4o' }],
  ])('%s', async ([, config, runConfig, sent]) => {
    const { requests } = await compare({
      script: paying,
      make: ({ act }) => ({ agent: shop(act, config), runConfig }),
    });
    expect(requests[0].body).toMatchObject(sent);
    if (config.prompt && !config.model) expect(requests[0].body).not.toHaveProperty('model');
  });

  test("a stored prompt's tools are not replaced by an empty list", async () => {
    const make = () => ({ agent: new Agent({ name: 'a', prompt }) });
    const { requests } = await compare({ script: ['Hi.'], waits: 0, make });
    expect(requests[0].body).not.toHaveProperty('tools');
  });

  test.for(['agent', 'runner'])('a Chat Completions model object of the %s', async (owner) => {
    await compare({
      script: [...paying, 'Bye.'],
      inputs: ['Hello.', 'Thanks.'],
      async make({ url, act }) {
        const model = await providerAt(url, false).getModel('gpt-4o');
        return owner === 'agent' ? { agent: shop(act, { model }) } : { agent: shop(act), runConfig: { model } };
      },
    });
  });

  test('structured output, and reasoning that is sent back', async () => {
    const { outputs } = await compare({
      script: [
        { reasoning: [{ text: 'Hm.', signature: 'sealed' }], ...call('pay') },
        '{"city":"OSLO"}',
        '{"city":"Rome"}',
      ],
      inputs: ['Where?', 'And now?'],
      make: ({ act }) => ({ agent: shop(act, { outputType: z.object({ city: z.string().toLowerCase() }) }) }),
    });
    expect(outputs).toEqual([{ city: 'oslo' }, { city: 'rome' }]);
  });

  test("the SDK's retry policy sees the status of an error, live and in a replay", async () => {
    const retry = { maxRetries: 1, backoff: { initialDelayMs: 1 }, policy: retryPolicies.httpStatus([422]) };
    const { outputs } = await compare({
      script: [{ error: { status: 422 } }, ...paying],
      make: ({ act }) => ({ agent: shop(act, { modelSettings: { retry } }) }),
    });
    expect(outputs).toEqual(['Paid.']);
  });

  test.for(isRecent ? [1500] : [])("a model's timeout hangs up, and its retry is replayed", async (timeoutMs) => {
    const retry = {
      maxRetries: 1,
      backoff: { initialDelayMs: 1 },
      policy: () => ({ retry: true, approveUnsafeReplay: true }),
    };
    const { outputs } = await compare({
      script: ({ index, closed }) => (index === 0 ? closed.then(() => 'Too late.') : paying[index - 1]),
      make: ({ act }) => ({ agent: shop(act, { modelSettings: { timeoutMs, retry } }) }),
    });
    expect(outputs).toEqual(['Paid.']);
  });

  test('a filter of the input, and a handler for too many turns', async () => {
    const { outputs } = await compare({
      script: [...paying, call('look'), call('look')],
      inputs: ['Pay.', 'Look.'],
      make: ({ act }) => ({
        agent: shop(act, { tools: [simpleTool('look', () => 'seen')] }),
        maxTurns: 2,
        errorHandlers: { maxTurns: () => ({ finalOutput: 'Out of turns.' }) },
        runConfig: { callModelInputFilter: ({ modelData }) => ({ ...modelData, instructions: 'Filtered.' }) },
      }),
    });
    expect(outputs).toEqual(['Paid.', 'Out of turns.']);
  });
});

describe('tools', () => {
  test('needsApproval judges the arguments that it does in the SDK', async () => {
    const { effects } = await compare({
      script: [
        call('deploy', { env: 'Production' }),
        call('deploy', { env: 'production' }),
        call('deploy', { env: 'Test' }),
        'Done.',
      ],
      waits: isRecent ? 2 : 1,
      make({ act }) {
        const parameters = z.object({ env: z.string().toLowerCase() });
        const needsApproval = async (_, { env }) => env === 'production';
        const deploy = tool({
          name: 'deploy',
          description: '',
          parameters,
          needsApproval,
          execute: ({ env }) => act(env),
        });
        return { agent: shop(act, { tools: [deploy] }) };
      },
      decide: (state, item) => state.reject(item, { message: 'The call was denied by a person, and did not run.' }),
      answer: () => ({ decision: 'deny' }),
    });
    expect(effects).toEqual(isRecent ? [['test']] : [['production'], ['test']]);
  });

  test('arguments that are malformed or do not fit go back to the model', async () => {
    await compare({
      script: [call('count', '{"n": '), call('count', { n: 'x' }), ...paying],
      make: ({ act }) => ({
        agent: shop(act, { tools: [simpleTool('count', act, { parameters: z.object({ n: z.number() }) })] }),
      }),
    });
  });

  test.for([
    ['error_as_result', 'Paid.'],
    ['raise_exception', FAILED],
  ])('a timeout aborts the tool, with %s', async ([timeoutBehavior, output]) => {
    const { effects, outputs } = await compare({
      script: [call('slow'), ...paying],
      waits: output === FAILED ? 0 : 1,
      make({ act }) {
        const execute = (_, __, { signal }) => once(signal, 'abort').then(() => act(signal.reason.name));
        return { agent: shop(act, { tools: [simpleTool('slow', execute, { timeoutMs: 20, timeoutBehavior })] }) };
      },
    });
    expect([effects[0], outputs]).toEqual([['ToolTimeoutError'], [output]]);
  });

  test("the wait for an approval is not part of a tool's time", async () => {
    await compare({
      script: [{ calls: [{ tool: 'slow' }, { tool: 'quick' }] }, 'Done.'],
      make({ act }) {
        const quick = simpleTool('quick', () => act('quick') ?? 'ok', {
          needsApproval: true,
          timeoutMs: 50,
          timeoutBehavior: 'raise_exception',
        });
        return { agent: shop(act, { tools: [quick, simpleTool('slow', () => sleep(150, 'slept'))] }) };
      },
    });
  });

  test.for([
    ['is shown to the model', {}, 'Paid.'],
    ['goes through errorFunction', { errorFunction: (_, error) => `Sorry: ${error.code}` }, 'Paid.'],
    ['fails the turn without errorFunction', { errorFunction: null }, FAILED],
  ])('an error with a code %s', async ([, options, output]) => {
    const fail = () => Promise.reject(Object.assign(new Error('Reset.'), { code: 'ECONNRESET' }));
    const { outputs } = await compare({
      script: [call('fail'), ...paying],
      waits: output === FAILED ? 0 : 1,
      make: ({ act }) => ({ agent: shop(act, { tools: [simpleTool('fail', fail, options)] }) }),
    });
    expect(outputs).toEqual([output]);
  });

  test('results of each kind reach the model alike after a replay', async () => {
    const bytes = new Uint8Array(Buffer.from(PNG, 'base64'));
    const results = [
      undefined,
      null,
      7,
      { at: new Date(0), list: [1] },
      { type: 'image', image: { data: bytes, mediaType: 'image/png' } },
      [
        { type: 'text', text: 'A file.' },
        { type: 'file', file: { data: bytes, mediaType: 'application/pdf', filename: 'a.pdf' } },
      ],
    ];
    const parameters = z.object({ n: z.number() });
    await compare({
      script: [{ calls: results.map((_, n) => ({ tool: 'get', args: { n } })) }, ...paying],
      make: ({ act }) => ({ agent: shop(act, { tools: [simpleTool('get', ({ n }) => results[n], { parameters })] }) }),
    });
  });

  test("a tool's result can be the output", async () => {
    const make = ({ act }) => ({ agent: shop(act, { toolUseBehavior: { stopAtToolNames: ['pay'] } }) });
    expect((await compare({ script: [call('pay')], make })).outputs).toEqual(['paid']);
  });

  test('guardrails of tools reject arguments and results', async () => {
    const reject = (message) => [{ name: 'no', run: async () => ({ behavior: { type: 'rejectContent', message } }) }];
    await compare({
      script: [call('first'), call('second'), ...paying],
      make: ({ act }) => ({
        agent: shop(act, {
          tools: [
            simpleTool('first', () => act('first'), { inputGuardrails: reject('Not that.') }),
            simpleTool('second', () => act('second'), { outputGuardrails: reject('Hidden.') }),
          ],
        }),
      }),
    });
  });

  test('tools keep their namespace', async () => {
    const { requests } = await compare({
      script: paying,
      make: ({ act }) => ({
        agent: shop(act, {
          tools: toolNamespace({ name: 'crm', description: 'CRM', tools: [simpleTool('find', act)] }),
        }),
      }),
    });
    expect(requests[0].body.tools).toContainEqual(expect.objectContaining({ type: 'namespace', name: 'crm' }));
  });

  test("a local MCP server's tools", async () => {
    const main = createRequire(import.meta.url).resolve('@modelcontextprotocol/server-everything/dist/index.js');
    const server = new MCPServerStdio({
      command: process.execPath,
      args: [main, 'stdio'],
      clientSessionTimeoutSeconds: 50,
    });
    onTestFinished(() => server.close());
    await server.connect();
    const { requests } = await compare({
      script: [call('echo', { message: 'hi' }), ...paying],
      make: ({ act }) => ({ agent: shop(act, { mcpServers: [server] }) }),
    });
    expect(said(requests[2])).toContain('Echo: hi');
  });

  test.for(['approve', 'deny'])("a hosted MCP tool's approval is a request: %s", async (decision) => {
    const item = {
      type: 'mcp_approval_request',
      id: 'mcpr_1',
      server_label: 'wiki',
      name: 'edit',
      arguments: '{"page":1}',
    };
    const { asked, requests } = await compare({
      script: [{ events: [{ type: 'response.completed', response: { id: 'resp_0', output: [item] } }] }, 'Done.'],
      make: ({ act }) => ({
        agent: shop(act, {
          tools: [
            hostedMcpTool({
              serverLabel: 'wiki',
              serverUrl: 'https://mcp.invalid',
              requireApproval: 'always',
            }),
          ],
        }),
      }),
      decide: (state, item) => (decision === 'approve' ? state.approve(item) : state.reject(item)),
      answer: () => ({ decision }),
    });
    expect(asked).toMatchObject([{ kind: 'approval', tool: 'edit', args: { page: 1 } }]);
    expect(requests[1].body.input.at(-1)).toMatchObject({
      type: 'mcp_approval_response',
      approve: decision === 'approve',
    });
  });
});

describe('context', () => {
  test('what tools wrote is there after a wait, for tools, instructions and isEnabled', async () => {
    class Visit {
      cart = ['pen'];
      seen = new Map([['old', 1]]);
      flags = { draft: true };
      tags = new Set();
      client = new AbortController();
      describe = () => `${this.customerId} has ${this.cart}`;
    }
    const { effects } = await compare({
      script: [call('identify'), call('identify'), call('refund'), 'Done.'],
      make({ act }) {
        const identify = simpleTool('identify', (_, { context }) => {
          Object.assign(context, {
            customerId: 'c-17',
            count: (context.count ?? 0) + 1,
            at: new Date(5),
            big: 2n,
            none: undefined,
          });
          context.cart.push('ink');
          context.seen.set('new', { bytes: Buffer.from('a'), nan: Number.NaN }).delete('old');
          context.tags.add('vip');
          delete context.flags.draft;
        });
        const refund = simpleTool(
          'refund',
          (_, { context: { client, describe, ...data } }) => act(structuredClone(data)),
          {
            needsApproval: true,
            isEnabled: ({ runContext }) => runContext.context.customerId !== undefined,
          },
        );
        const instructions = ({ context }, self) => `${self === agent}: ${context.describe()}`;
        const agent = new Agent({ name: 'shop', instructions, tools: [identify, refund] });
        return { agent, context: () => new Visit() };
      },
    });
    expect(effects).toMatchObject([[{ customerId: 'c-17', count: 2, cart: ['pen', 'ink', 'ink'] }]]);
  });

  class Cart {
    items = [];
    total = 0;
  }
  test.for([
    ['a field of an instance', ({ cart }) => cart.items.push('pen'), ({ cart }) => Object.assign(cart, { total: 900 })],
    [
      'an object that two fields share',
      (context) => Object.assign(context, { current: context.orders[1] }),
      ({ current }) => current.q++,
    ],
    [
      'objects that have moved',
      (context) => Object.assign(context, { kept: { all: context.orders.reverse() } }),
      ({ kept }) => kept.all[0].q++,
    ],
    [
      'a new object in two places',
      (context) => context.orders.push(Object.assign(context, { last: { q: 5 } }).last),
      ({ last }) => last.q++,
    ],
  ])('%s, changed between two waits', async ([, first, second]) => {
    await compare({
      script: [call('first'), call('second'), call('look'), 'Done.'],
      waits: 2,
      make({ act }) {
        const tools = [
          simpleTool('first', (_, { context }) => void first(context)),
          simpleTool('second', (_, { context }) => void second(context), { needsApproval: true }),
          simpleTool('look', (_, { context }) => act(context), { needsApproval: true }),
        ];
        return {
          agent: new Agent({ name: 'shop', tools }),
          context: () => ({ cart: new Cart(), orders: [{ q: 1 }, { q: 2 }] }),
        };
      },
    });
  });

  test('what the tools of an agent inside a tool wrote decides a later approval', async () => {
    await compare({
      script: [call('vet'), call('flag'), 'Risky.', call('pay'), call('wire'), 'Done.'],
      waits: 2,
      make({ url, act }) {
        const flag = simpleTool('flag', (_, { context }) => void Object.assign(context, { risky: true }));
        const vet = simpleTool('vet', async (_, { context }) => {
          const runner = new Runner({ modelProvider: providerAt(url) });
          await (await runner.run(new Agent({ name: 'vet', tools: [flag] }), 'Vet.', { context, stream: true }))
            .completed;
        });
        const wire = simpleTool('wire', () => act('wire'), { needsApproval: async ({ context }) => context.risky });
        return { agent: shop(act, { tools: [vet, wire] }), context: () => ({ risky: false }) };
      },
    });
  });

  test('a value that onHandoff makes up stays the same after a wait', async () => {
    const made = new Map();
    const { effects } = await compare({
      script: [call('transfer_to_seats'), call('seat'), 'Seated.'],
      make({ url, act }) {
        const seat = simpleTool('seat', (_, { context }) => act(context.flight), { needsApproval: true });
        const onHandoff = ({ context }) =>
          void Object.assign(context, { flight: made.set(url, (made.get(url) ?? 0) + 1).get(url) });
        const handoffs = [handoff(new Agent({ name: 'seats', tools: [seat] }), { onHandoff })];
        return { agent: new Agent({ name: 'triage', handoffs }), context: () => ({}) };
      },
    });
    expect(effects).toEqual([[1]]);
  });

  test.for([true, false])(
    'with keepContext %s, what a handoff and a tool wrote in an earlier turn',
    async (keepContext) => {
      const { effects } = await compare({
        script: [call('transfer_to_seats'), call('seat'), 'Seated.', 'Chat.', call('seat'), 'Seated again.'],
        inputs: ['A seat.', 'Nice.', 'Another.'],
        waits: 2,
        make({ act }) {
          const seat = simpleTool('seat', (_, { context }) => act(context.flight, ++context.changes), {
            needsApproval: true,
          });
          const onHandoff = ({ context }) => void Object.assign(context, { flight: 'F1' });
          const handoffs = [handoff(new Agent({ name: 'seats', tools: [seat] }), { onHandoff })];
          return { agent: new Agent({ name: 'triage', handoffs }), context: () => ({ changes: 0 }), keepContext };
        },
      });
      expect(effects[1]).toEqual(keepContext ? ['F1', 2] : [undefined, 1]);
    },
  );
});

describe('conversations', () => {
  const tripsOn =
    (word) =>
    async ({ input, agentOutput }) => ({
      tripwireTriggered: JSON.stringify(input ?? agentOutput).includes(word),
      outputInfo: null,
    });

  test('a message that trips an input guardrail does not fail the later ones', async () => {
    const inputGuardrails = [{ name: 'homework', runInParallel: false, execute: tripsOn('homework') }];
    const { outputs } = await compare({
      script: ['Hi.', ...paying],
      inputs: ['Hello.', 'Do my homework.', 'Pay.'],
      make: ({ act }) => ({ agent: shop(act, { inputGuardrails }) }),
    });
    expect(outputs).toEqual(['Hi.', FAILED, 'Paid.']);
  });

  test('nor does one whose answer trips an output guardrail, or that the provider refuses', async () => {
    const tooLong = { error: { status: 400, code: 'context_length_exceeded' } };
    const { outputs, errors } = await compare({
      script: ['A secret.', tooLong, { error: { status: 400, message: 'Invalid file' } }, ...paying],
      inputs: ['Tell.', 'Long.', 'File.', 'Pay.'],
      make: ({ act }) => ({ agent: shop(act, { outputGuardrails: [{ name: 'secret', execute: tripsOn('secret') }] }) }),
    });
    expect(outputs).toEqual([FAILED, FAILED, FAILED, 'Paid.']);
    expect(errors.slice(1).map(({ code }) => code)).toEqual(['context', 'rejected']);
  });

  test('a guardrail that runs an agent of its own gets the first message as text', async () => {
    await compare({
      script: ['{"bad":false}', ...paying],
      make({ url, act }) {
        const judge = new Agent({ name: 'judge', outputType: z.object({ bad: z.boolean() }) });
        async function execute({ input }) {
          const result = await new Runner({ modelProvider: providerAt(url) }).run(judge, `Judge: ${input}`, {
            stream: true,
          });
          const text = (await result.toTextStream({ compatibleWithNodeStreams: true }).toArray()).join('');
          await result.completed;
          return { tripwireTriggered: JSON.parse(text).bad, outputInfo: null };
        }
        return { agent: shop(act, { inputGuardrails: [{ name: 'judge', runInParallel: false, execute }] }) };
      },
    });
  });

  test('after a handoff the last agent answers, until it hands back', async () => {
    const { requests } = await compare({
      script: [call('transfer_to_shop'), ...paying, 'Still me.', call('transfer_to_triage'), 'Back.', 'Bye.'],
      inputs: ['Buy.', 'Who?', 'Other.', 'Bye.'],
      make({ act }) {
        const triage = new Agent({ name: 'triage', instructions: 'Route.', model: 'gpt-4.1' });
        triage.handoffs.push(shop(act, { handoffs: [triage] }));
        return { agent: triage };
      },
    });
    expect(requests.map(({ body }) => body.instructions[0]).join('')).toBe('RSSSSRR');
  });

  test("what a handoff's filter took out stays out", async () => {
    const { requests } = await compare({
      script: [call('look'), 'Looked.', call('escalate', { why: 'angry' }), ...paying, 'Bye.', 'Bye again.'],
      inputs: ['Look.', 'Buy.', 'Bye.', 'Bye!'],
      make({ act }) {
        const options = { toolNameOverride: 'escalate', inputType: z.object({ why: z.string() }), onHandoff() {} };
        const handoffs = [handoff(shop(act), { ...options, inputFilter: removeAllTools })];
        return { agent: new Agent({ name: 'triage', tools: [simpleTool('look', () => 'private')], handoffs }) };
      },
    });
    expect(said(requests.at(-1))).not.toContain('private');
  });

  test("an agent that is a tool waits in the middle, with the runner's settings and the context", async () => {
    const { effects } = await compare({
      script: [call('clerk', { input: 'Pay it.' }), call('note'), call('pay'), 'Paid.', 'All done.'],
      make({ act }) {
        const note = simpleTool('note', (_, { context }) => void Object.assign(context, { noted: true }));
        const pay = simpleTool('pay', (_, { context }) => act(context.noted), { needsApproval: true });
        const clerk = new Agent({ name: 'clerk', tools: [note, pay] }).asTool({ toolName: 'clerk', onStream() {} });
        return {
          agent: new Agent({ name: 'boss', tools: [clerk] }),
          context: () => ({}),
          runConfig: { model: 'gpt-4.1' },
        };
      },
    });
    expect(effects).toEqual([[true]]);
  });

  const own = [
    { type: 'input_text', text: 'See.' },
    { type: 'input_image', image: `data:image/png;base64,${PNG}` },
    { type: 'input_image', image: 'https://example.com/a.png' },
    { type: 'input_file', file: 'data:application/pdf;base64,JVBERi0x', filename: 'a.pdf' },
  ];
  const ours = [
    { type: 'text', text: 'See.' },
    { type: 'image', data: Buffer.from(PNG, 'base64') },
    { type: 'image', data: 'https://example.com/a.png' },
    { type: 'file', data: 'JVBERi0x', mediaType: 'application/pdf', filename: 'a.pdf' },
  ];
  test.for([
    ["Perdure's parts", ours],
    ["the SDK's parts", own],
    ["the SDK's message", [{ role: 'user', content: own }]],
  ])('images and files given as %s', async ([, input]) => {
    await compare({
      script: [...paying, 'Bye.'],
      inputs: [input, 'Thanks.'],
      bareInput: (given) => (given === input ? own : given),
      make: ({ act }) => ({ agent: shop(act) }),
    });
  });
});
