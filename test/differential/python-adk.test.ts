import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { BUILD_LIMIT_MS } from '../support/release.js';
import { eventOf } from '../support/runtime.js';
import { call, logOf, PAY, PNG, pythonRig } from './python-rig.js';

const { compare, adapted } = pythonRig('adk_agents');

const both = (...replies) => ({ calls: replies.flatMap(({ calls }) => calls) });
const reply = (value) => ({ decision: 'reply', value });
const APPROVE = { decision: 'approve' };
const BOOK = call('book', { days: 5 });
const IMAGE = [
  { type: 'text', text: 'What is this?' },
  { type: 'image', data: PNG },
];

describe('state and input', () => {
  test("a session starts with its first state, and a tool's writes outlive a wait and the turn", async (context) => {
    await compare(context, 'state', {
      options: { state: { cart: [], total: 0, 'user:name': 'Ada' } },
      script: [both(call('add', { item: 'fig' }), call('add', { item: 'fig' })), PAY, 'Paid.', 'Bye.'],
      inputs: ['Buy.', 'Thanks.'],
    });
  });

  test("a result that the log cuts short keeps its tool's writes", async (context) => {
    const options = { state: { cart: [], total: 0, 'user:name': 'Ada' } };
    const { open, requests } = await adapted(context, 'state', [call('describe'), PAY, 'Paid.'], options);
    const session = await (await open({ limits: { resultBytes: 200 } })).start('agent', 'Describe.');
    await session.answer((await session.settled()).requests[0].id, APPROVE);
    await session.settled();
    expect(JSON.stringify(requests[2].body)).toContain('Last: described.');
    expect(JSON.stringify(requests[2].body)).not.toContain('$adk');
  });

  test('a run config is kept', async (context) => {
    const look = call('look_up', { item: 'fig' });
    const options = { runConfig: { maxLlmCalls: 1 } };
    await compare(context, 'shop', { options, script: [look, 'Done.'], waits: 0, failures: 1 });
  });

  test('files in the input become parts', async (context) => {
    const [url, mimeType] = ['http://127.0.0.1/a.pdf', 'application/pdf'];
    const parts = [{ inlineData: { data: PNG, mimeType: 'image/png' } }, { fileData: { fileUri: url, mimeType } }];
    await compare(context, 'shop', {
      script: [PAY, 'A fig.', 'Yes.'],
      inputs: [[...IMAGE, { type: 'file', data: url, mediaType: mimeType }], 'Sure?'],
      bareInputs: [[{ text: 'What is this?' }, ...parts], 'Sure?'],
    });
  });

  test('a file that was refused, or a message too long, fails only its own turn', async (context) => {
    function script({ body }) {
      if (JSON.stringify(body).includes('A novel')) return { error: { status: 413 } };
      return JSON.stringify(body).includes(PNG) ? { error: { status: 400 } } : 'Hello.';
    }
    const session = await (await (await adapted(context, 'shop', script)).open()).start('agent', IMAGE);
    expect((await session.settled()).error?.code).toBe('rejected');
    await session.send('A novel.');
    expect((await session.settled()).error?.code).toBe('context');
    await session.send('Never mind.');
    expect((await session.settled()).output).toBe('Hello.');
  });

  test("a tool's file reaches the model, and its artifact outlives a wait and the turn", async (context) => {
    await compare(context, 'artifacts', {
      script: [call('draw'), PAY, 'Paid.', call('draw'), 'Drawn.'],
      inputs: ['Draw.', 'Again.'],
    });
  });

  test('an approval rule sees the arguments as parsed', async (context) => {
    await compare(context, 'parsed', {
      options: { tools: { ship: { approval: ({ order, express }) => order.item === 'gold' && express } } },
      script: [call('ship', { order: { item: 'GOLD' } }), 'Done.'],
    });
  });
});

describe('agents', () => {
  test('sequential, parallel and loop agents pass on their output keys', async (context) => {
    function script({ body }) {
      const [instruction, said] = [body.systemInstruction, body.contents].map((part) => JSON.stringify(part));
      if (instruction.includes('reader')) return '{"item":"Fig"}';
      if (!instruction.includes('buyer')) return instruction.includes('east') ? 'Five' : 'Six';
      return said.includes('paid 5') ? { text: 'Bought.', ...call('exit_loop') } : PAY;
    }
    // Which of the parallel agents spoke last differs between any two runs.
    const normalise = (body) => JSON.stringify(body).replace(/\[(east|west)\] said:.*?(Five|Six)/g, 'one said');
    const { outputs } = await compare(context, 'pipeline', { script, normalise, unordered: true });
    expect(outputs).toEqual(['Bought.']);
  });

  test('an output schema works beside tools', async (context) => {
    await compare(context, 'schema_with_tools', { script: [PAY, call('set_model_response', { item: 'fig' })] });
  });

  test('a transfer is remembered in the next turn, and past a failed one', async (context) => {
    await compare(context, 'transfer', {
      script: [call('transfer_to_agent', { agent_name: 'clerk' }), PAY, 'Paid.', { error: { status: 400 } }, 'Bye.'],
      inputs: ['Pay.', 'Fail.', 'Thanks.'],
      failures: 1,
    });
  });

  test('an AgentTool waits in the middle, and gives the output and its state', async (context) => {
    await compare(context, 'delegating', {
      script: [call('cashier', { request: 'Take 5.' }), PAY, 'Taken.', 'Bye.'],
      inputs: ['Pay.', 'Thanks.'],
    });
  });

  test('an agent with a task talks to the user over two turns', async (context) => {
    await compare(context, 'task', {
      script: [call('clerk', { request: 'Sell.' }), 'How many?', PAY, call('finish_task', { result: 'Sold.' }), 'Bye.'],
      inputs: ['Buy.', 'Five.'],
    });
  });

  test('a result that skips its summary is the output', async (context) => {
    const { outputs } = await compare(context, 'unsummarised', { script: [{ text: 'Wait.', ...PAY }, call('table')] });
    expect(outputs).toEqual([{ fig: 5 }]);
  });

  test('callbacks and plugins change what they change, and get errors with their class and status', async (context) => {
    const error = { status: 404, code: 'NOT_FOUND', message: 'No such model' };
    await compare(context, 'callbacks', {
      script: [{ error }, call('charge'), PAY, 'Paid.', 'Hello.', 'Bye.'],
      inputs: ['Buy.', 'Thanks.'],
    });
  });

  test("an App's compaction replaces the turn that it summarised", async (context) => {
    await compare(context, 'compacting', {
      script: [PAY, 'Paid.', 'Summary one.', 'Bye.', 'Summary two.'],
      inputs: ['Buy.', 'Thanks.'],
    });
  });
});

describe('pauses', () => {
  test('request_input, get_user_choice and a long-running tool are questions', async (context) => {
    const asks = [call('adk_request_input', { message: 'Name?' }), call('get_user_choice', { options: ['a', 'b'] })];
    const { asked } = await compare(context, 'questions', {
      script: [both(...asks), call('open_ticket', { topic: 'leave' }), 'It is pending.', PAY, 'Done.', 'Bye.'],
      inputs: ['Help.', 'Thanks.'],
      replies: [{ result: 'Ada' }, { result: 'b' }, { status: 'closed' }],
      answers: [reply('Ada'), reply('b'), reply({ status: 'closed' })],
      waits: 4,
    });
    expect(asked.slice(0, 3)).toMatchObject([
      { kind: 'question', tool: 'adk_request_input', message: 'Name?', args: { message: 'Name?' } },
      { kind: 'question', tool: 'get_user_choice', args: { options: ['a', 'b'], choices: ['a', 'b'] } },
      { tool: 'open_ticket', message: 'It is pending.', args: { topic: 'leave', $result: { ticket: 7 } } },
    ]);
  });

  test('a long-running tool that was denied is not waited for, and a reply of null adds no result', async (context) => {
    const ticket = call('open_ticket', { topic: 'leave' });
    const options = { tools: { open_ticket: { approval: true } } };
    const { open } = await adapted(context, 'questions', [ticket, ticket, 'It is pending.'], options);
    const session = await (await open()).start('agent', 'Help.');
    for (const answer of [{ decision: 'deny' }, APPROVE, reply(null)]) {
      const { requests } = await session.settled();
      expect(requests).toHaveLength(1);
      await session.answer(requests[0].id, answer);
    }
    expect(await session.settled()).toMatchObject({ status: 'completed', output: 'It is pending.' });
  });

  test('a confirmation is an approval, with its hint and payload', async (context) => {
    const look = call('look_up', { item: 'fig' });
    const { asked } = await compare(context, 'confirmations', {
      script: [PAY, BOOK, 'Asked.', look, look, 'Done.', 'Bye.'],
      inputs: ['Book.', 'Thanks.'],
      replies: [{ confirmed: true, payload: { days: 3 } }, { confirmed: false }, { confirmed: true }],
      answers: [APPROVE, { ...APPROVE, args: { $payload: { days: 3 } } }, { decision: 'deny' }],
      waits: 4,
    });
    expect(asked.slice(1, 3)).toMatchObject([
      { kind: 'approval', tool: 'book', message: 'How many days?', args: { days: 5, $payload: { days: 0 } } },
      { kind: 'approval', tool: 'look_up', message: '"look_up" needs approval.', args: { item: 'fig' } },
    ]);
  });

  test('a confirmed call takes edits, a denied one does not run, and a cancel spoils nothing', async (context) => {
    const script = [BOOK, 'Asked.', BOOK, 'Asked.', BOOK, 'Asked.', 'Bye.'];
    const { open, effects, requests } = await adapted(context, 'confirmations', script);
    const session = await (await open()).start('agent', 'Book.');
    for (const answer of [
      { ...APPROVE, args: { days: 2 } },
      { decision: 'deny', reason: 'Too many' },
    ])
      await session.answer((await session.settled()).requests[0].id, answer);
    await session.settled();
    await session.cancel();
    await eventOf(session, 'turn.ended');
    await session.send('Never mind.');
    expect(await session.settled()).toMatchObject({ error: null, output: 'Bye.' });
    expect(effects).toEqual([['book', 2, { days: 0 }]]);
    expect(JSON.stringify(requests[4].body)).toContain('Too many');
  });

  test('a resumable App goes on from the agent that paused', async (context) => {
    await compare(context, 'resumable', {
      script: [PAY, BOOK, 'Booked.', 'Second.'],
      replies: [{ confirmed: true, payload: { days: 0 } }],
      waits: 2,
    });
  });

  test('a tool that is a generator writes state and asks, beside one that waits', async (context) => {
    await compare(context, 'generator', {
      script: [both(call('survey', { topic: 'figs' }), PAY), 'Done.'],
      replies: [{ result: 'Yes' }],
      answers: [APPROVE, reply('Yes')],
      waits: 2,
      unordered: true,
    });
  });
});

describe('a Workflow', () => {
  test('routes, asks until a reply fits, and gives its output, with no node run twice', async (context) => {
    const { outputs, asked } = await compare(context, 'workflow', {
      script: [PAY, 'Bought.'],
      replies: [{ item: 'fig' }],
      answers: [reply({ item: 3 }), reply({ item: 'fig' })],
      waits: 3,
    });
    expect(outputs).toEqual([{ said: 'Bought.', asked: 'Hello', price: '5.0' }]);
    expect(asked[0].args).toMatchObject({ payload: 'Hello', response_schema: { required: ['item'] } });
    expect(asked[1].message).toMatch(/does not fit.*Which item/);
  });

  test('puts a node that was cut off in doubt, but not one whose output JSON cannot hold', async (context) => {
    const { open, effects } = await adapted(context, 'dying_node', []);
    const session = await (await open()).start('agent', 'Wire.');
    const { requests } = await session.settled();
    expect(requests).toMatchObject([{ kind: 'in_doubt', tool: 'wire' }]);
    await session.answer(requests[0].id, { decision: 'done', result: 'wired' });
    expect((await session.settled()).output).toBe('wired');
    expect(effects).toEqual([['wire', 2030]]);
  });

  test("asks for the confirmation of a tool's node", async (context) => {
    const { asked } = await compare(context, 'tool_node', {
      inputs: ['{"days":5}'],
      replies: [{ confirmed: true, payload: { days: 0 } }],
    });
    expect(asked).toMatchObject([{ kind: 'approval', tool: 'book', args: { days: 5, $payload: { days: 0 } } }]);
  });

  test('gives each parallel copy of an agent its own replies', async (context) => {
    function script({ body }) {
      const [{ text: item }] = body.contents[0].parts;
      if (body.contents.length > 3) return `${item} is done.`;
      // The pear passes the fig, which waits, so a replay meets their calls in another order.
      const { calls } = item === 'fig' && body.contents.length === 1 ? PAY : call('look_up', { item });
      return { calls: calls.map((each) => ({ ...each, id: `${item}${body.contents.length}` })) };
    }
    await compare(context, 'workers', { script, unordered: true });
  });
});

describe('a credential', () => {
  const [READ, FAIL] = [false, true].map((fail) => call('ledger', { fail }));

  test("comes from the runner's service once it is there, and stays out of the log", async (context) => {
    const { open, effects, scratch } = await adapted(context, 'with_vault', [READ, FAIL]);
    const session = await (await open()).start('agent', 'Read.');
    const { requests } = await session.settled();
    expect(requests).toMatchObject([
      {
        kind: 'approval',
        tool: 'adk_request_credential',
        args: { credentialKey: 'ledger', authScheme: { in: 'header' } },
      },
    ]);
    writeFileSync(join(scratch, 'ledger'), 'hunter2');
    await session.answer(requests[0].id, APPROVE);
    expect((await session.settled()).error?.message).toContain('PermissionError: [redacted] is not allowed');
    expect(effects).toEqual([READ, FAIL].map(() => ['ledger', 'hunter2']));
    const log = await logOf(session);
    expect(log).toContain('read with [redacted]');
    expect(log).not.toContain('hunter2');
  });

  test.for([
    ['without_vault', /"ledger" needs a credential, and there is no credential service/],
    ['node_with_credential', /needs a credential, and asks for it outside a tool/],
  ] as const)('that %s cannot get fails the turn', async ([name, why], context) => {
    const session = await (await (await adapted(context, name, [READ])).open()).start('agent', 'Read.');
    expect((await session.settled()).error?.message).toMatch(why);
    expect(await logOf(session)).not.toContain('hunter2');
  });
});

test('a turn that the first release parked goes on', { timeout: BUILD_LIMIT_MS }, async (context) => {
  function script({ body }) {
    if (JSON.stringify(body).includes('paid 5')) return 'Paid.';
    return body.contents.length === 1 ? call('look_up', { item: 'fig' }) : PAY;
  }
  const { open, openEarlier, effects, requests } = await adapted(context, 'one_worker', script);
  const earlier = await openEarlier();
  const { id, requests: asked } = await (await earlier.start('agent', 'Buy.')).settled();
  await earlier.close();
  const session = (await open()).session(id);
  await session.answer(asked[0].id, APPROVE);
  expect((await session.settled()).output).toEqual(['Paid.']);
  expect([effects.length, requests.length]).toEqual([2, 3]);
});
