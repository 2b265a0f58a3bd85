import { describe, expect, test } from 'vitest';
import { BUILD_LIMIT_MS } from '../support/release.js';
import { call, logOf, PAY, PDF, PNG, pythonRig } from './python-rig.js';

const { compare, adapted } = pythonRig('chains');

const LOOK = call('look_up', { item: 'fig' });
const NOTHING = [{ said: [] }];
const text = { type: 'text', text: 'What is this?' };
const parts = [text, { type: 'image', data: PNG }, { type: 'file', data: PDF, filename: 'a.pdf' }];
const blocks = [
  text,
  { type: 'image', base64: PNG, mime_type: 'image/png' },
  { type: 'file', base64: PDF, mime_type: 'application/pdf', extras: { filename: 'a.pdf' } },
];

describe('LangGraph', () => {
  test('a context is given afresh to each turn, and what was written to it outlives a wait', async (context) => {
    const config = { context: { name: 'Ada', token: 'hunter2' }, configurable: { till: 3 } };
    const { effects, session } = await compare(context, 'context', {
      options: { config, tools: { pay: { approval: true } } },
      script: [call('sign_in'), PAY, 'Paid.', call('sign_in'), 'In.'],
      inputs: ['Pay.', 'Again.'],
    });
    expect(effects[1]).toEqual(['pay', 5, 'Ada-7', ['think', 'sign_in', 'think'], 3]);
    expect(await logOf(session)).not.toContain('hunter2');
  });

  test('a write to the context that a wait would lose fails the turn', async (context) => {
    const { open } = await adapted(context, 'unstorable', [call('connect')], { config: { context: { name: 'Ada' } } });
    const { error } = await (await (await open()).start('agent', 'Hello')).settled();
    expect(error).toMatchObject({ code: 'not_serializable', message: expect.stringContaining('"account"') });
  });

  test('a graph that lacks its context says how to give one', async (context) => {
    const { open } = await adapted(context, 'context', []);
    const { error } = await (await (await open()).start('agent', 'Hello')).settled();
    expect(error?.message).toMatch(/NoneType.*config: \{ context/s);
  });

  test.for([
    ['state', { state: { a: 1 } }, /"state" is for an ADK agent/],
    ['context', { config: { context: { nme: 'Ada' } } }, /"config.context" does not fit Customer/],
  ] as const)('an option that does not fit the graph "%s" is refused', async ([name, options, why], context) => {
    const definition = (await adapted(context, name, [], options)).define();
    await expect(definition.ready?.()).rejects.toThrow(why);
  });

  test('a recursion limit is kept', async (context) => {
    const options = { config: { recursionLimit: 2 } };
    await compare(context, 'shop', { options, script: [LOOK, LOOK, 'Done.'], waits: 0, failures: 1 });
  });

  test('a tool updates the state with a Command, beside one that waits', async (context) => {
    const both = { calls: [...call('add', { item: 'pear' }).calls, ...PAY.calls] };
    await compare(context, 'state', { script: [call('add', { item: 'fig' }), both, 'Done.'], unordered: true });
  });

  test('a Command that is too large for the log fails the turn', async (context) => {
    const { open } = await adapted(context, 'state', [call('add', { item: 'fig' })]);
    const session = await (await open({ limits: { resultBytes: 100 } })).start('agent', 'Add.');
    expect((await session.settled()).error?.message).toMatch(/"add" ran, but.*limits.resultBytes/);
  });

  test('a store is reached from tools', async (context) => {
    await compare(context, 'store', { script: [call('remember', { item: 'fig' }), PAY, 'Done.'] });
  });

  test('a node interrupts until it has a good answer, and then again', async (context) => {
    const { asked } = await compare(context, 'interrupts', { inputs: NOTHING, replies: ['old', 7, true], waits: 3 });
    expect(asked.map(({ args }) => args)).toEqual(['Age?', 'old is no number.', { confirm: 7 }]);
  });

  test("an answer that does not fit its interrupt's schema is asked for again, in a tool too", async (context) => {
    const session = await (await (await adapted(context, 'typed', [call('count'), 'Done.'])).open()).start(
      'agent',
      'Hi',
    );
    await session.answer((await session.settled()).requests[0].id, { decision: 'reply', value: 'many' });
    const [again] = (await session.settled()).requests;
    expect(again.message).toMatch(/^How many\? The last answer did not fit.*integer/s);
    await session.answer(again.id, { decision: 'reply', value: 3 });
    expect((await session.settled()).output).toBe('Done.');
  });

  test('branches made with Send each get their own reply and answer', async (context) => {
    const script = ({ body }) => `${body.messages[0].content}: ripe.`;
    await compare(context, 'send', { script, inputs: NOTHING, waits: 2, unordered: true });
  });

  test('a subgraph interrupts, and steers its parent with a Command', async (context) => {
    await compare(context, 'subgraph', { script: ['Draft.'], inputs: NOTHING, replies: ['publish'], waits: 2 });
  });

  test("each breakpoint is asked about, a subgraph's too", async (context) => {
    await compare(context, 'breakpoints', { inputs: NOTHING, waits: 3 });
  });

  test('the functional API keeps its tasks, and its memory of the last turn', async (context) => {
    await compare(context, 'functional', { script: ['Figs.', 'Pears.'], inputs: ['fig', 'pear'], waits: 4 });
  });

  test("a node's retry policy reads the status of a tool's error, in a replay too", async (context) => {
    await compare(context, 'retry_policy', { inputs: NOTHING });
  });

  test("a node's fallback and retry policy hear of each failure of a model", async (context) => {
    const [down, cut] = [{ error: { status: 503 } }, { text: 'Fi', cut: 'reset' }];
    await compare(context, 'own_plans', { script: [down, 'Spare.', cut, 'Again.'], inputs: NOTHING });
  });

  test('structured output fills a Pydantic state', async (context) => {
    await compare(context, 'structured', {
      script: [call('Order', { item: 'fig', price: 1.5 })],
      inputs: [{ item: 'A fig' }],
    });
  });

  test('an approval rule sees the arguments as parsed, and the tool gets a large integer whole', async (context) => {
    const { asked, effects } = await compare(context, 'parsed', {
      options: { tools: { deploy: { approval: ({ stage }) => stage === 'production' } } },
      script: [call('deploy', '{"stage":"Production","buildId":1234567890123456789}'), 'Done.'],
    });
    expect(asked[0].args).toMatchObject({ stage: 'production', force: false });
    expect(effects).toEqual([['deploy', 'production', '1234567890123456789', false]]);
  });

  test("a person's edit of parsed arguments reaches the tool", async (context) => {
    const script = [call('deploy', { stage: 'Production', buildId: '7' }), 'Done.'];
    const { open, effects } = await adapted(context, 'parsed', script, { tools: { deploy: { approval: true } } });
    const session = await (await open()).start('agent', 'Deploy.');
    const [{ id, args }] = (await session.settled()).requests;
    await session.answer(id, { decision: 'approve', args: { ...Object(args), stage: 'Test' } });
    await session.settled();
    expect(effects).toEqual([['deploy', 'test', '7', false]]);
  });

  test('a turn that a tool failed leaves no call unanswered for the next', async (context) => {
    const both = { calls: [...call('look', { item: 'fig' }).calls, ...call('crash').calls] };
    const { open, requests } = await adapted(context, 'broken', [both, 'Sorry.']);
    const session = await (await open()).start('agent', 'Look.');
    expect((await session.settled()).error?.message).toContain('Broken');
    await session.send('Well?');
    expect((await session.settled()).output).toBe('Sorry.');
    expect(requests[1].body.messages.map(({ role }) => role)).toEqual(['user', 'assistant', 'tool', 'tool', 'user']);
  });
});

describe('create_agent', () => {
  test('files in the input become content blocks', async (context) => {
    await compare(context, 'agent', {
      script: [PAY, 'A fig.', 'Yes.'],
      inputs: [parts, 'Sure?'],
      bareInputs: [blocks, 'Sure?'],
    });
  });

  test('a file that was refused, or an input that no model would get, fails only its own turn', async (context) => {
    const script = ({ body }) => (JSON.stringify(body).includes(PNG) ? { error: { status: 400 } } : 'Hello.');
    const { open, requests } = await adapted(context, 'agent', script);
    const session = await (await open()).start('agent', parts);
    expect((await session.settled()).error).toMatchObject({
      code: 'rejected',
      message: expect.stringContaining('answered 400'),
    });
    await session.send([{ type: 'image', data: './fig.png' }]);
    expect((await session.settled()).error?.message).toContain('To send a file, read it first.');
    await session.send({ question: 'Well?' });
    expect((await session.settled()).error?.message).toContain('would ignore all of this input (question)');
    await session.send([{ role: 'user', content: 'Never mind.' }]);
    expect((await session.settled()).output).toBe('Hello.');
    expect(JSON.stringify(requests[1].body)).toMatch(/What is this.*left out.*Never mind/);
  });

  test('a dynamic prompt reads the context, and state that a tool wrote', async (context) => {
    await compare(context, 'personal', {
      options: { config: { context: { name: 'Ada' } } },
      script: [call('sign_in'), PAY, 'Done.'],
    });
  });

  test('a structured response is the output, after the model has mended it', async (context) => {
    await compare(context, 'tool_strategy', { script: [PAY, call('Order', {}), call('Order', { item: 'fig' })] });
  });

  test("a provider's own structured response is the output", async (context) => {
    await compare(context, 'provider_strategy', { script: ['{"item":"fig","price":2}'], waits: 0 });
  });

  test('the review middleware takes an edit and a rejection', async (context) => {
    const edit = { type: 'edit', edited_action: { name: 'pay', args: { cents: 4 } } };
    await compare(context, 'review', {
      options: { tools: {} },
      script: [PAY, PAY, 'Done.'],
      replies: [{ decisions: [edit] }, { decisions: [{ type: 'reject', message: 'Once is enough.' }] }],
      waits: 2,
    });
  });

  test('a summary replaces the early messages for good', async (context) => {
    const script = [LOOK, PAY, 'Summary one.', 'Paid.', 'Summary two.', 'Bye.'];
    await compare(context, 'summarising', { script, inputs: ['Buy a fig.', 'Thanks.'] });
  });

  test('retries and a fallback go by the status of the error', async (context) => {
    await compare(context, 'fallback', {
      script: [{ error: { status: 503 } }, { error: { status: 429 } }, PAY, 'Done.'],
    });
  });

  test('a handler for ContextOverflowError gets its class and fields, in a replay too', async (context) => {
    const error = { status: 400, code: 'context_length_exceeded', message: 'The prompt is too long.' };
    await compare(context, 'overflow', { script: [{ error }, 'Short.'] });
  });

  test("middleware gets a tool's error with its class, words and status, in a replay too", async (context) => {
    await compare(context, 'tool_errors', { script: [call('charge'), call('find'), 'Sorry.'], waits: 2 });
  });

  test('the limits on calls in one run count across a wait, and anew in the next turn', async (context) => {
    await compare(context, 'limits', { script: [LOOK, PAY, LOOK, LOOK, 'Done.'], inputs: ['Buy.', 'Again.'] });
  });

  test('an agent inside a tool waits in the middle', async (context) => {
    await compare(context, 'delegating', {
      options: { tools: { ask_cashier: { subAgent: true }, pay: { approval: true } } },
      script: [call('ask_cashier', { request: 'Take 5.' }), PAY, 'Taken.', 'Done.'],
    });
  });
});

describe('AgentExecutor', () => {
  test('it handles errors of tools, takes files, and outlives a failed turn', async (context) => {
    await compare(context, 'executor', {
      script: [call('reserve', { item: 'fig' }), PAY, 'Paid.', { error: { status: 400 } }, 'Bye.'],
      inputs: [parts, 'Fail.', 'Thanks.'],
      bareInputs: [blocks, 'Fail.', 'Thanks.'],
      failures: 1,
    });
  });

  test('a file that its prompt has no place for fails the turn', async (context) => {
    const { open } = await adapted(context, 'forgetful_executor', []);
    const { error } = await (await (await open()).start('agent', parts)).settled();
    expect(error?.message).toContain('MessagesPlaceholder("chat_history")');
  });
});

test.for([
  ['agent', 'Buy.'],
  ['executor', parts],
] as const)(
  'a turn of the %s that the first release parked goes on',
  { timeout: BUILD_LIMIT_MS },
  async ([name, input], context) => {
    const first = name === 'agent' ? LOOK : call('reserve', { item: 'fig' });
    const { open, openEarlier, effects, requests } = await adapted(context, name, [first, PAY, 'Paid.']);
    const earlier = await openEarlier();
    const { id, requests: asked } = await (await earlier.start('agent', input)).settled();
    await earlier.close();
    const session = (await open()).session(id);
    await session.answer(asked[0].id, { decision: 'approve' });
    expect((await session.settled()).output).toBe('Paid.');
    expect([effects.length, requests.length]).toEqual([2, 3]);
  },
);
