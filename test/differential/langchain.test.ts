import { AgentExecutor, createReactAgent, createToolCallingAgent } from '@langchain/classic/agents';
import { BufferMemory, BufferWindowMemory } from '@langchain/classic/memory';
import { ContextOverflowError } from '@langchain/core/errors';
import { ChatPromptTemplate, PromptTemplate } from '@langchain/core/prompts';
import { RunnableLambda } from '@langchain/core/runnables';
import { Command, InMemoryStore, interrupt, ReducedValue, StateSchema } from '@langchain/langgraph';
import {
  ClearToolUsesEdit,
  contextEditingMiddleware,
  createAgent,
  createMiddleware,
  dynamicSystemPromptMiddleware,
  HumanMessage,
  humanInTheLoopMiddleware,
  initChatModel,
  modelCallLimitMiddleware,
  modelFallbackMiddleware,
  modelRetryMiddleware,
  piiMiddleware,
  providerStrategy,
  summarizationMiddleware,
  ToolMessage,
  todoListMiddleware,
  tool,
  toolCallLimitMiddleware,
  toolRetryMiddleware,
  toolStrategy,
} from 'langchain';
import { fromLangChain } from 'perdure/langchain';
import { crashAtEveryCommit } from 'perdure/testing';
import { beforeAll, describe, expect, test, vi } from 'vitest';
import { z } from 'zod';
import { said, scripted } from '../harness/scripted.js';
import { latch, openRuntime } from '../support/runtime.js';
import {
  askToShip,
  calls,
  chat,
  onOneThread,
  order,
  PDF,
  PNG,
  recording,
  replying,
  streaming,
  strictly,
  TOO_LONG,
  unstreamed,
} from './lang.js';
import { FAILED, sideBySide } from './rig.js';

const AT_ONCE = { initialDelayMs: 0, jitter: false };
const PHOTO = [
  { type: 'text', text: 'What is this?' },
  { type: 'image', data: PNG },
];
const BAD_IMAGE = { error: { status: 400, message: 'You uploaded an unsupported image.' } };

// LangChain warns of an outdated package whenever it meets a call that is not JSON.
beforeAll(() => void vi.spyOn(console, 'warn').mockImplementation(() => {}));

/** Compares `createAgent(agent(…))`, whose model and whose tool `ship` are given by default. `ship` needs approval. */
function compare({ agent = () => ({}), replies, options, reply, toInput, output, ...rest }) {
  return sideBySide({
    script: strictly(replies),
    inputs: ['A lamp.'],
    make({ url, act }) {
      const { tools = [], ...settings } = agent({ url, act });
      return createAgent({ model: chat(url), tools: [recording(act, 'ship'), ...tools], ...settings });
    },
    bare: onOneThread({ config: options?.config, reply, toInput, output }),
    adapt: (made) => fromLangChain(made, { name: 'agent', tools: askToShip, output, ...options }),
    answer: replying(reply),
    ...rest,
  });
}

async function start(definition, input, options = {}) {
  return (await openRuntime({ agents: [definition], ...options })).start(definition.name, input);
}

describe('createAgent', () => {
  test("a conversation with tools goes as it does bare, with the model's settings", async () => {
    const settings = {
      temperature: 0.2,
      topP: 0.9,
      maxTokens: 300,
      stop: ['END'],
      user: 'u1',
      modelKwargs: { seed: 7 },
    };
    const { requests, outputs } = await compare({
      agent: ({ url, act }) => ({
        model: chat(url, settings),
        name: 'seller',
        systemPrompt: 'Sell.',
        tools: [recording(act, 'price', () => ({ cents: 900 }))],
      }),
      replies: [calls('price', 'ship'), 'Sold.', 'Bye.'],
      inputs: ['A lamp.', 'Thanks.'],
      unordered: true,
    });
    expect(outputs).toEqual(['Sold.', 'Bye.']);
    expect(requests[0].body).toMatchObject({ temperature: 0.2, max_tokens: 300, seed: 7 });
  });

  test('tools read and write state, the store and the context, across a wait', async () => {
    const store = { bare: new InMemoryStore(), adapted: new InMemoryStore() };
    let made = 0;
    const stateSchema = new StateSchema({
      cart: new ReducedValue(
        z.array(z.string()).default(() => []),
        { reducer: (a, b) => [...a, ...b] },
      ),
    });
    const { effects } = await compare({
      agent: ({ act }) => ({
        stateSchema,
        contextSchema: z.object({ user: z.string(), customerId: z.string().optional(), seen: z.array(z.string()) }),
        store: made++ === 0 ? store.bare : store.adapted,
        tools: [
          recording(act, 'add', async ({ item }, { context, store, toolCallId }) => {
            context.customerId = `c-${context.user}`;
            context.seen = [...context.seen, item];
            await store.put(['users'], context.user, { likes: item });
            const messages = [new ToolMessage({ content: 'Added.', tool_call_id: toolCallId })];
            return new Command({ update: { cart: [item], messages } });
          }),
          recording(act, 'bill', async (_, { context, store, state }) => {
            act(context.customerId, context.seen, state.cart, (await store.get(['users'], 'ann')).value);
            return 'Billed.';
          }),
        ],
      }),
      replies: [calls('add'), calls('bill'), 'Sold.'],
      options: { tools: { bill: { approval: true } }, config: { context: { user: 'ann', seen: [] } } },
    });
    expect(effects.at(-1)).toEqual(['c-ann', ['lamp'], ['lamp'], { likes: 'lamp' }]);
  });

  test.each([
    ['a tool', toolStrategy, calls({ tool: 'Sale', args: { item: 'lamp' } })],
    ['the provider', providerStrategy, '{"item":"lamp"}'],
  ])('structured output through %s is the output, though a wait follows it', async (_, strategy, reply) => {
    const schema = { title: 'Sale', type: 'object', properties: { item: { type: 'string' } }, required: ['item'] };
    const audit = (act) =>
      createMiddleware({
        name: 'audit',
        afterAgent: async () => void (await recording(act, 'audit').invoke({ item: 'lamp' })),
      });
    const { outputs } = await compare({
      agent: ({ act }) => ({ responseFormat: strategy(schema), middleware: [audit(act)] }),
      replies: [reply],
      options: { tools: { audit: { approval: true } }, otherTools: ['audit'] },
    });
    expect(outputs).toEqual([{ item: 'lamp' }]);
  });

  test('structured output is the output wherever a crash falls', async () => {
    const { url } = await scripted(() => '{"item":"lamp"}');
    const agent = createAgent({ model: chat(url), responseFormat: providerStrategy(order) });
    await crashAtEveryCommit(() => ({
      agent: fromLangChain(agent, { name: 'agent' }),
      input: 'A lamp.',
      check: ({ state }) => expect(state.output).toEqual({ item: 'lamp' }),
    }));
  });

  test("a tool's artifact, content blocks and metadata reach the state, and returnDirect ends the turn", async () => {
    const { outputs } = await compare({
      agent: ({ act }) => ({
        tools: [
          recording(act, 'search', () => ['One hit.', { ids: [7] }], {
            responseFormat: 'content_and_artifact',
          }),
          recording(act, 'describe', () => [{ type: 'text', text: 'Brass.' }]),
          recording(act, 'receipt', undefined, { returnDirect: true, metadata: { desk: 2 } }),
        ],
      }),
      replies: [calls('search'), calls('describe'), calls('ship'), calls('receipt')],
      output: ({ messages }) =>
        messages
          .filter(ToolMessage.isInstance)
          .map(({ name, content, artifact, metadata }) => [name, content, artifact?.ids ?? [], metadata?.desk ?? 0]),
    });
    expect(outputs[0][0]).toEqual(['search', 'One hit.', [7], 0]);
    expect(outputs[0].at(-1)).toEqual(['receipt', 'receipt ok', [], 2]);
  });

  test("the model reads a tool's error, bad arguments and an unknown tool in LangChain's words", async () => {
    const throwing = (error) => () => Promise.reject(error);
    const { requests } = await compare({
      agent: ({ act }) => ({
        tools: [
          recording(act, 'count', throwing(new RangeError('Too many.'))),
          recording(act, 'peek', throwing(Object.assign(new Error('Not yours.'), { code: 'forbidden' }))),
        ],
      }),
      replies: [
        calls('count'),
        calls('peek'),
        calls({ tool: 'count', args: { item: 1 } }),
        calls('fly'),
        calls('ship'),
        'Sold.',
      ],
      // LangChain puts a stack trace in its message about bad arguments.
      normalise: (body) => JSON.parse(JSON.stringify(body).replace(/\\n {4}at .*?(?=\\n)/g, '')),
    });
    expect(said(requests.at(-1))).toMatch(/RangeError: Too many.*Error: Not yours.*expected schema.*not a valid tool/);
  });

  test("a tool's own timeout aborts it", async () => {
    const { effects } = await compare({
      agent: ({ act }) => {
        const hang = (_, { signal }) =>
          new Promise(() => {
            signal.addEventListener('abort', () => act(signal.reason.name));
          });
        return { tools: [recording(act, 'hang', hang, { defaultConfig: { timeout: 200 } })] };
      },
      replies: [calls('hang'), 'Too slow.'],
      waits: 0,
    });
    expect(effects.at(-1)).toEqual(['TimeoutError']);
  });

  test('middleware chooses the prompt, the model and the tools for each call', async () => {
    const { requests } = await compare({
      agent: ({ url }) => ({
        contextSchema: z.object({ tone: z.string() }),
        middleware: [
          dynamicSystemPromptMiddleware((_, { context }) => `Be ${context.tone}.`),
          createMiddleware({
            name: 'upgrade',
            wrapModelCall: (request, handler) =>
              request.messages.length < 3
                ? handler({ ...request, toolChoice: 'required' })
                : handler({
                    ...request,
                    tools: [],
                    model: chat(url, { model: 'gpt-5', reasoning: { effort: 'high' } }),
                  }),
          }),
        ],
      }),
      replies: [calls('ship'), 'Sold.'],
      options: { config: { context: { tone: 'brief' } } },
    });
    expect(requests[1].body).toMatchObject({ model: 'gpt-5', reasoning_effort: 'high' });
  });

  test.each([
    [{ type: 'approve' }, [['ship', { item: 'lamp' }]]],
    [{ type: 'edit', editedAction: { name: 'ship', args: { item: 'bulb' } } }, [['ship', { item: 'bulb' }]]],
    [{ type: 'reject', message: 'None left.' }, []],
  ])('the review middleware takes the decision %j', async (decision, expected) => {
    const { effects } = await compare({
      agent: () => ({ middleware: [humanInTheLoopMiddleware({ interruptOn: { ship: true } })] }),
      replies: [calls('ship'), 'Done.'],
      reply: () => ({ decisions: [decision] }),
      options: { tools: {} },
    });
    expect(effects).toEqual(expected);
  });

  test('a reply is what it is without streaming: a call that was cut short is not run', async () => {
    const output = ({ messages }) => {
      const { response_metadata, tool_calls, invalid_tool_calls, constructor: kind } = messages.at(-1);
      return [kind.name, response_metadata.finish_reason, tool_calls, invalid_tool_calls.map(({ args }) => args)];
    };
    const { outputs } = await compare({
      ...unstreamed([calls('ship'), { ...calls({ tool: 'ship', args: '{"item":"lampsh' }), finish: 'length' }]),
      bare: onOneThread({ streams: false, output }),
      output,
    });
    expect(outputs).toEqual([['AIMessage', 'length', [], ['{"item":"lampsh']]]);
  });

  test("a reviewer's edit of a call is still in the conversation after a wait", async () => {
    const reply = () => ({ decisions: [{ type: 'edit', editedAction: { name: 'ship', args: { item: 'bulb' } } }] });
    const { requests } = await compare({
      agent: () => ({ middleware: [humanInTheLoopMiddleware({ interruptOn: { ship: true } })] }),
      ...unstreamed([calls('ship'), 'Done.']),
      bare: onOneThread({ streams: false, reply }),
      reply,
      waits: 2,
    });
    expect(said(requests[1])).toContain('bulb');
  });

  test('a model that is chosen by its name passes the gate once', async () => {
    const { session } = await compare({
      async make({ url, act }) {
        const settings = { apiKey: 'dummy', temperature: 0.5, configuration: { baseURL: url } };
        return createAgent({ model: await initChatModel('openai:gpt-4o', settings), tools: [recording(act, 'ship')] });
      },
      replies: [calls('ship'), 'Sold.'],
    });
    expect((await session.state()).usage).toMatchObject({ inputTokens: 20, outputTokens: 10 });
  });

  test('summarising shortens the conversation', async () => {
    const { requests } = await compare({
      agent: ({ url }) => ({
        middleware: [summarizationMiddleware({ model: chat(url), trigger: { messages: 5 }, keep: { messages: 1 } })],
      }),
      replies: [calls('ship'), 'Sold.', 'A lamp was sold.', 'Bye.', 'Bye again.'],
      inputs: ['A lamp.', 'Thanks.', 'Bye.'],
    });
    expect(said(requests.at(-1))).toContain('A lamp was sold.');
    expect(said(requests.at(-1))).not.toContain('ship ok');
  });

  test('call limits count across waits and turns', async () => {
    const { effects, outputs } = await compare({
      agent: () => ({
        middleware: [
          toolCallLimitMiddleware({ toolName: 'ship', threadLimit: 1 }),
          modelCallLimitMiddleware({ runLimit: 2, exitBehavior: 'end' }),
        ],
      }),
      replies: [calls('ship'), calls('ship'), calls('ship'), 'No more.'],
      inputs: ['A lamp.', 'Another.'],
    });
    expect(effects).toHaveLength(1);
    expect(outputs[0]).toContain('limit');
  });

  test('PII is redacted, old results are cleared and the to-do list is kept', async () => {
    const edit = new ClearToolUsesEdit({ trigger: { tokens: 1 }, keep: { messages: 1 } });
    const todos = [{ content: 'Ship it', status: 'pending' }];
    const { requests, outputs } = await compare({
      agent: () => ({
        middleware: [piiMiddleware('email'), contextEditingMiddleware({ edits: [edit] }), todoListMiddleware()],
      }),
      replies: [calls({ tool: 'write_todos', args: { todos } }), calls('ship'), 'Sold.'],
      inputs: ['A lamp for ann@example.com.'],
      output: (state) => state.todos,
    });
    expect(said(requests.at(-1))).toMatch(/REDACTED_EMAIL.*\[cleared\]/);
    expect(outputs).toEqual([todos]);
  });

  test.each([
    ['one task for each call', 'v2'],
    ['one task for all calls', 'v1'],
  ])('two tools that interrupt each get their own answer, with %s', async (_, version) => {
    const asking = (name) => tool(() => `${name}: ${interrupt(name)}`, { name, description: name, schema: order });
    const { requests } = await compare({
      agent: () => ({ version, tools: [asking('colour'), asking('size')] }),
      replies: [calls('colour', 'size'), 'Noted.'],
      reply: (question) => ({ colour: 'red', size: 'tall' })[question],
      waits: 2,
    });
    expect(said(requests[1])).toMatch(/colour: red.*size: tall/);
  });

  test('an agent that is a tool waits in its middle', async () => {
    const { effects } = await compare({
      agent: ({ url, act }) => {
        const clerk = createAgent({ model: chat(url), tools: [recording(act, 'pack')], systemPrompt: 'Pack.' });
        const ask = async ({ item }) => (await clerk.invoke({ messages: item })).messages.at(-1).text;
        return { tools: [tool(ask, { name: 'clerk', description: 'Packs.', schema: order })] };
      },
      replies: [calls('clerk'), calls('pack'), 'Packed.', 'Sold.'],
      options: { tools: { clerk: { subAgent: true }, pack: { approval: true } }, otherTools: ['pack'] },
    });
    expect(effects).toEqual([['pack', { item: 'lamp' }]]);
  });

  test('a runnable that is used as a tool waits for its approval', async () => {
    await compare({
      agent: ({ act }) => ({
        tools: [RunnableLambda.from((args) => act(args) ?? 'Wrapped.').asTool({ name: 'wrap', schema: order })],
      }),
      replies: [calls('wrap'), 'Sold.'],
      options: { tools: { wrap: { approval: true } } },
    });
  });

  test('a result that is too large for the log is reported, and not passed on in part', async () => {
    const provider = await scripted([calls('export'), 'Sorry.']);
    const body = () => ['Exported.', 'x'.repeat(5000)];
    const tools = [recording(() => {}, 'export', body, { responseFormat: 'content_and_artifact' })];
    const definition = fromLangChain(createAgent({ model: chat(provider.url), tools }), { name: 'a' });
    await (await start(definition, 'Export.', { limits: { resultBytes: 2000 } })).settled();
    expect(said(provider.requests[1])).toContain('limits.resultBytes');
  });

  test('an approval rule judges the arguments that the tool will get', async () => {
    const schema = z.object({ to: z.string().toLowerCase().default('production') });
    const { effects } = await compare({
      agent: ({ act }) => ({ tools: [recording(act, 'deploy', undefined, { schema })] }),
      replies: [...[{ to: 'Production' }, {}, { to: 'Test' }].map((args) => calls({ tool: 'deploy', args })), 'Done.'],
      options: { tools: { deploy: { approval: ({ to }) => to === 'production' } } },
      waits: 2,
    });
    expect(effects.map(([, { to }]) => to)).toEqual(['production', 'production', 'test']);
  });
});

describe("createAgent's handling of errors", () => {
  const failing = (...statuses) => statuses.map((status) => ({ error: { status } }));

  test.each([
    ['retries what it is told to', [400, 429], ({ status }) => status < 500, 'Sold.'],
    ['gives up on the rest', [503], ({ status }) => status < 500, /1 attempt with InternalServerError: 503/],
    ['does not retry a bad request by default', [400], undefined, /1 attempt with BadRequestError/],
  ])('the model retry middleware %s', async (_, statuses, retryOn, output) => {
    const { outputs } = await compare({
      agent: () => ({ middleware: [modelRetryMiddleware({ ...AT_ONCE, retryOn })] }),
      replies: [calls('ship'), ...failing(...statuses), 'Sold.'],
    });
    expect(outputs[0]).toMatch(output);
  });

  test('the fallback model is asked at once', async () => {
    const { requests } = await compare({
      agent: ({ url }) => ({ middleware: [modelFallbackMiddleware(chat(url, { model: 'gpt-4o-mini' }))] }),
      replies: [...failing(429), calls('ship'), ...failing(503), 'Sold.'],
    });
    expect(requests.map(({ body }) => body.model)).toEqual(['gpt-4o', 'gpt-4o-mini', 'gpt-4o', 'gpt-4o-mini']);
  });

  test('a handler for ContextOverflowError shortens the prompt', async () => {
    const shorten = createMiddleware({
      name: 'shorten',
      wrapModelCall: (request, handler) =>
        handler(request).catch((error) => {
          if (!(error instanceof ContextOverflowError)) throw error;
          return handler({ ...request, messages: request.messages.slice(-1) });
        }),
    });
    const { outputs } = await compare({
      agent: () => ({ middleware: [shorten] }),
      replies: [calls('ship'), 'Sold.', TOO_LONG, 'Bye.'],
      inputs: ['A lamp.', 'Thanks.'],
    });
    expect(outputs).toEqual(['Sold.', 'Bye.']);
  });

  test('the tool retry middleware goes by the class of an error, and each attempt is approved', async () => {
    class Busy extends Error {}
    class Gone extends Error {}
    const errors = [new Busy('Later.'), new Gone('Never.'), new Busy('Later.'), new Gone('Never.')];
    const { requests } = await compare({
      agent: ({ act }) => ({
        tools: [recording(act, 'book', () => Promise.reject(errors.shift()))],
        middleware: [toolRetryMiddleware({ ...AT_ONCE, retryOn: [Busy] })],
      }),
      replies: [calls('book'), 'Sorry.'],
      options: { tools: { book: { approval: true } } },
      waits: 2,
    });
    expect(said(requests[1])).toContain('failed after 2 attempts with Gone');
  });

  test("an error that no one handles fails the turn in the gate's words, and a retry goes on", async () => {
    const provider = await scripted([TOO_LONG, 'Sold.']);
    const agent = createAgent({
      model: chat(provider.url),
      middleware: [dynamicSystemPromptMiddleware(() => 'Sell.')],
    });
    const session = await start(fromLangChain(agent, { name: 'agent' }), 'A lamp.');
    const { error } = await session.settled();
    expect(error).toMatchObject({ code: 'context', message: expect.stringContaining('Shorten the input') });
    await session.retry();
    expect((await session.settled()).output).toBe('Sold.');
  });
});

describe("createAgent's input", () => {
  test.each([
    ['Chat Completions', {}],
    ['Responses', { useResponsesApi: true }],
  ])('images and files reach %s as content blocks', async (_, settings) => {
    const link = 'https://example.com/lamp.png';
    const parts = [
      ...PHOTO,
      { type: 'image', data: link },
      { type: 'file', data: PDF, mediaType: 'application/pdf', filename: 'bill.pdf' },
    ];
    const contentBlocks = [
      PHOTO[0],
      { type: 'image', data: PNG, mimeType: 'image/png' },
      { type: 'image', url: link },
      { type: 'file', data: PDF, mimeType: 'application/pdf', metadata: { filename: 'bill.pdf' } },
    ];
    const { requests } = await compare({
      agent: ({ url }) => ({ model: chat(url, settings) }),
      // The mock's replies lack what LangChain's client for Responses reads, so only the request is compared there.
      replies: settings.useResponsesApi ? [BAD_IMAGE] : [calls('ship'), 'A lamp.'],
      waits: settings.useResponsesApi ? 0 : 1,
      inputs: [parts],
      toInput: () => ({ messages: [new HumanMessage({ contentBlocks })] }),
    });
    expect(said(requests.at(-1))).toMatch(/data:image\/png;base64.*lamp\.png.*data:application\/pdf;base64/);
  });

  test('a state object and a list of messages are taken as they are', async () => {
    const { outputs } = await compare({
      replies: ['One.', 'Two.'],
      inputs: [{ messages: [{ role: 'user', content: 'Hi.' }] }, [{ role: 'user', content: 'Again.' }]],
      toInput: (input) => (Array.isArray(input) ? { messages: input } : input),
      waits: 0,
    });
    expect(outputs).toEqual(['One.', 'Two.']);
  });

  test('an input that would give the model nothing is refused', async () => {
    const provider = await scripted([]);
    const runtime = await openRuntime({
      agents: [fromLangChain(createAgent({ model: chat(provider.url) }), { name: 'a' })],
    });
    for (const input of [
      { question: 'Hi' },
      7,
      [],
      [{ item: 'lamp' }],
      {},
      { messages: [] },
      ' ',
      null,
      [{ type: 'image' }],
    ])
      await expect(runtime.start('a', input), JSON.stringify(input)).rejects.toMatchObject({ code: 'invalid_input' });
  });

  test.each([
    ['the provider refuses', PHOTO, [BAD_IMAGE], []],
    ['the provider refuses, with the failure handled', PHOTO, [BAD_IMAGE], [modelRetryMiddleware()]],
    [
      'the client cannot send',
      [{ type: 'file', data: 'https://example.com/a.pdf', mediaType: 'application/pdf' }],
      [],
      [],
    ],
  ])('a file that %s is reported, and does not spoil the next turn', async (_, parts, refusals, middleware) => {
    const provider = await scripted(['Hello.', ...refusals, 'Fine.']);
    const agent = createAgent({ model: chat(provider.url), middleware });
    const session = await start(fromLangChain(agent, { name: 'a' }), 'Hi.', { outageSeconds: 600 });
    await session.settled();
    await session.send(parts);
    const { error, output } = await session.settled();
    expect(error?.message ?? output).toMatch(/unsupported image|file blocks/);
    await session.send('Never mind.');
    expect((await session.settled()).output).toBe('Fine.');
    expect(said(provider.requests.at(-1))).toMatch(/^[^?]*Hi\..*Hello\..*A file was left out.*Never mind/);
    expect(said(provider.requests.at(-1))).not.toContain(PNG);
  });

  test('a call that was cut short does not spoil the next turn', async () => {
    const provider = await scripted(strictly([calls({ tool: 'ship', args: '{"item":"la' }), 'Fine.']));
    const agent = createAgent({ model: chat(provider.url), tools: [recording(() => {}, 'ship')] });
    const session = await start(fromLangChain(agent, { name: 'a' }), 'A lamp.');
    await session.settled();
    await session.send('Well?');
    expect((await session.settled()).output).toBe('Fine.');
  });

  test('after a cancelled turn, each call has its result or a note, whatever the form of the next input', async () => {
    const provider = await scripted(strictly([calls('price', 'hang'), 'Fine.']));
    const [running, aborted] = [latch(), latch()];
    const hang = (_, { signal }) =>
      new Promise(() => {
        signal.addEventListener('abort', () => aborted.open());
        running.open();
      });
    const tools = [recording(() => {}, 'price'), recording(() => {}, 'hang', hang)];
    const definition = fromLangChain(createAgent({ model: chat(provider.url), tools }), {
      name: 'a',
      tools: { hang: { effect: 'read' } },
    });
    const session = await start(definition, 'A lamp.');
    await running.opened;
    for await (const event of session.events({ follow: true }))
      if (event.type === 'graph.writes' && JSON.stringify(event).includes('price ok')) break;
    await session.send({ messages: [{ role: 'user', content: 'Stop.' }] }, { mode: 'interrupt' });
    await aborted.opened;
    expect((await session.settled()).output).toBe('Fine.');
    expect(said(provider.requests[1])).toMatch(/price ok.*may or may not have run.*Stop/);
  });
});

describe('AgentExecutor', () => {
  const promptWith = (human = '{input}') =>
    ChatPromptTemplate.fromMessages([
      ['system', 'Sell.'],
      ['placeholder', '{chat_history}'],
      ['human', human],
      ['placeholder', '{agent_scratchpad}'],
    ]);
  const memorySettings = { memoryKey: 'chat_history', inputKey: 'input', outputKey: 'output', returnMessages: true };

  function compareExecutor({ executor = () => ({}), replies, options, toInput = (input) => ({ input }), ...rest }) {
    const { output = (result) => result.output } = options ?? {};
    return sideBySide({
      script: strictly(replies),
      inputs: ['A lamp.'],
      async make({ url, act }) {
        const given = executor({ url, act });
        const { llm = chat(url), prompt = promptWith(), create = createToolCallingAgent, ...settings } = given;
        const tools = [recording(act, 'ship'), ...(given.tools ?? [])];
        return new AgentExecutor({ ...settings, tools, agent: await create({ llm, tools, prompt }) });
      },
      async bare(made, inputs) {
        const outputs = [];
        for (const input of inputs)
          outputs.push(await made.invoke(toInput(input), { callbacks: [streaming()] }).then(output, () => FAILED));
        return outputs;
      },
      adapt: (made) => fromLangChain(made, { name: 'agent', tools: askToShip, ...options }),
      ...rest,
    });
  }

  test('its memory holds its own answers, whatever the output is, and nothing of a failed turn', async () => {
    const { outputs } = await compareExecutor({
      executor: () => ({ memory: new BufferMemory(memorySettings), returnIntermediateSteps: true }),
      replies: [calls('ship'), 'Sold.', TOO_LONG, 'Bye.'],
      inputs: ['A lamp.', 'A long letter.', 'Thanks.'],
      options: { output: (result) => [result.output, result.intermediateSteps.map((step) => step.observation)] },
    });
    expect(outputs).toEqual([['Sold.', ['ship ok']], FAILED, ['Bye.', []]]);
  });

  test('a window memory holds only its last turns', async () => {
    const { requests } = await compareExecutor({
      executor: () => ({ memory: new BufferWindowMemory({ ...memorySettings, k: 1 }) }),
      replies: ['One.', 'Two.', calls('ship'), 'Three.'],
      inputs: ['First.', 'Second.', 'Third.'],
    });
    expect(said(requests.at(-1))).not.toContain('First.');
  });

  test('its handlers get the errors of tools, and its limit on iterations holds', async () => {
    const { requests, outputs } = await compareExecutor({
      executor: ({ act }) => ({
        tools: [
          recording(act, 'count', () => Promise.reject(Object.assign(new RangeError('Too many.'), { status: 422 }))),
        ],
        handleToolRuntimeErrors: (error) => `${error instanceof RangeError} ${error.status} ${error.message}`,
        handleParsingErrors: (error) => `Try again. ${error.message} ${error.output}`,
        maxIterations: 4,
      }),
      replies: [calls('count'), calls({ tool: 'count', args: {} }), calls('ship'), calls('count')],
    });
    expect(said(requests.at(-1))).toMatch(/true 422 Too many.*Try again/);
    expect(outputs[0]).toContain('max iterations');
  });

  test('a ReAct agent recovers from a reply that it cannot parse, and returns a result directly', async () => {
    const { outputs } = await compareExecutor({
      executor: ({ act }) => ({
        create: createReactAgent,
        prompt: PromptTemplate.fromTemplate('{tools} {tool_names} {input} {agent_scratchpad}'),
        tools: [recording(act, 'find', (item) => `Found ${item}.`, { schema: z.string(), returnDirect: true })],
        handleParsingErrors: true,
      }),
      replies: ['Hmm.', 'Action: find\nAction Input: lamp'],
      options: { tools: { find: { approval: ({ input }) => input === 'lamp' } } },
    });
    expect(outputs).toEqual(['Found lamp.']);
  });

  test('an image takes its place in the human message', async () => {
    let made = 0;
    const withImage = [
      { type: 'text', text: 'Question: {input}' },
      { type: 'image_url', image_url: { url: `data:image/png;base64,${PNG}` } },
    ];
    await compareExecutor({
      // Bare, an image can only be a part of the prompt's template.
      executor: () => ({ prompt: promptWith(made++ === 0 ? withImage : 'Question: {input}') }),
      replies: [calls('ship'), 'A lamp.'],
      inputs: [PHOTO],
      toInput: () => ({ input: 'What is this?' }),
    });
  });

  test('later turns are given an image again, unless its turn failed', async () => {
    const provider = await scripted([BAD_IMAGE, 'A lamp.', 'Brass.']);
    const agent = createToolCallingAgent({ llm: chat(provider.url), tools: [], prompt: promptWith() });
    const session = await start(fromLangChain(new AgentExecutor({ agent, tools: [] }), { name: 'a' }), PHOTO);
    for (const input of [PHOTO, 'Made of?']) {
      await session.settled();
      await session.send(input);
    }
    expect((await session.settled()).output).toBe('Brass.');
    expect(said(provider.requests[2]).match(/A file was left out|data:image/g)).toEqual([
      'A file was left out',
      'data:image',
    ]);
  });

  test('an image for which the prompt has no place fails the turn', async () => {
    const provider = await scripted([]);
    const agent = createToolCallingAgent({ llm: chat(provider.url), tools: [], prompt: promptWith('Go.') });
    const session = await start(fromLangChain(new AgentExecutor({ agent, tools: [] }), { name: 'a' }), PHOTO);
    expect((await session.settled()).error?.message).toContain('no human message');
  });
});
