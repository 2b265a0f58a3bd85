import { agent, askPerson, type GuardrailOptions, PerdureError } from 'perdure';
import { crashAtEveryCommit, scriptedModel } from 'perdure/testing';
import { describe, expect, test } from 'vitest';
import { eventOf, eventsOf, latch, openRuntime } from '../support/runtime.js';
import { calling, run, spy } from './rig.js';

const STOPPED = { status: 'stopped', stopReason: 'guardrail' };
const echo = ({ input }: { input: string }) => `You said ${input}`;
const unknownOutcome = () => Promise.reject(new PerdureError('outcome_unknown', 'The line dropped.'));

describe('input', () => {
  const guardrails: GuardrailOptions[] = [
    { on: 'input', pattern: 'forbidden', ignoreCase: true },
    { on: 'input', pattern: 'darn', replace: '****' },
    { on: 'input', pattern: 'doubtful', action: 'ask' },
  ];

  test('that is blocked stops the turn, and no later call or fork shows it to the model', async () => {
    const { state, send, prompts, session, verdicts } = await run(echo, { guardrails }, { input: 'FORBIDDEN' });
    expect(state).toMatchObject({ ...STOPPED, error: { message: expect.stringContaining('"pattern" blocked') } });
    expect(await verdicts()).toEqual(['input block']);
    expect((await send('darn it')).output).toBe('You said **** it');
    for (let at = 1; at <= state.seq; at++)
      expect((await (await session.fork({ at, input: 'hello' })).settled()).output).toBe('You said hello');
    expect(prompts.join()).not.toMatch(/FORBIDDEN|darn/);
  });

  test('that steers is checked too', async () => {
    const [started, steered] = [latch(), latch()];
    const slow = spy('slow', {
      execute: () => {
        started.open();
        return steered.opened;
      },
    });
    const model = scriptedModel(({ step, messages }) => (step === 0 ? { tool: 'slow' } : JSON.stringify(messages)));
    const runtime = await openRuntime({ agents: [agent({ name: 'a', model, tools: [slow], guardrails })] });
    const session = await runtime.start('a', 'Go');
    await started.opened;
    await session.send('forbidden', { mode: 'steer' });
    steered.open();
    expect(await session.settled()).toMatchObject(STOPPED);
    await session.send('Again');
    expect((await session.settled()).output).toMatch(/^(?!.*forbidden).*tool-result.*Again/);
  });

  test('can be edited by the person who is asked, and the edit is checked', async () => {
    const { state, answer, send } = await run(echo, { guardrails }, { input: 'doubtful' });
    expect(state.requests).toMatchObject([{ kind: 'approval', tool: null, args: { input: 'doubtful' } }]);
    expect((await answer({ decision: 'approve', args: { input: 'darn' } })).output).toBe('You said ****');
    await send('doubtful');
    expect(await answer({ decision: 'approve', args: { input: 'forbidden' } })).toMatchObject(STOPPED);
  });

  test('whose turn is cancelled before a person decides is never shown', async () => {
    const { session, send, prompts } = await run(echo, { guardrails }, { input: 'doubtful' });
    await session.cancel();
    await session.settled();
    expect((await send('hello')).output).toBe('You said hello');
    expect(prompts.join()).not.toContain('doubtful');
  });

  test.each([
    ['throws', () => Promise.reject(new Error('boom'))],
    ['returns what is no verdict', () => JSON.parse('false')],
  ])('is blocked by a guardrail that %s', async (_name, check) => {
    const { state, prompts } = await run(echo, {}, { guardrails: [{ on: 'input', check }] });
    expect(state).toMatchObject(STOPPED);
    expect(prompts).toEqual([]);
  });
});

describe('arguments', () => {
  test('are rewritten, and those that a person edits pass again', async () => {
    const pay = spy('pay');
    const { answer, state } = await run(calling(['pay', { to: 'acme ltd' }], ['pay', { to: 'acme' }]), {
      tools: [pay],
      guardrails: [
        { on: 'arguments', pattern: ' ltd', replace: '' },
        { on: 'arguments', tools: ['p*'], pattern: 'acme', action: 'ask', reason: 'A new payee.' },
        { on: 'arguments', tools: ['other'], pattern: '.' },
        { on: 'arguments', schema: { type: 'object', properties: { to: { maxLength: 8 } } } },
      ],
    });
    expect(state.requests).toMatchObject([{ args: { to: 'acme' }, message: expect.stringContaining('A new payee.') }]);
    await answer({ decision: 'approve' });
    const end = await answer({ decision: 'approve', args: { to: 'someone else' } });
    expect(end.output).toContain('The call did not run. The guardrail "schema" blocked the arguments.');
    expect(pay.runs).toEqual([{ to: 'acme' }]);
  });
});

describe('a result', () => {
  const guardrails: GuardrailOptions[] = [{ on: 'result', pattern: 'poison' }];
  const BLOCKED = expect.stringContaining('"pattern" blocked the result');

  test.each([
    ['is returned', { execute: () => ({ deep: ['poison'] }) }],
    ['is an error', { execute: () => Promise.reject(new Error('poison')) }],
    ['is reconciled', { execute: unknownOutcome, reconcile: () => ({ done: true, result: 'poison' }) }],
  ])('that %s is kept from the model and from readers', async (_name, options) => {
    const { state, log } = await run(calling(['t']), { tools: [spy('t', options)], guardrails });
    expect(state.output).toEqual(BLOCKED);
    expect(await log()).not.toContain('poison');
  });

  test('that a person supplies is checked', async () => {
    const tools = [spy('t', { execute: unknownOutcome }), askPerson()];
    const { answer, prompts } = await run(calling(['t'], ['ask_person', { question: '?' }]), { tools, guardrails });
    await answer({ decision: 'done', result: 'poison' });
    expect((await answer({ decision: 'reply', value: 'poison' })).output).toEqual(BLOCKED);
    expect(prompts.join()).not.toContain('poison');
  });

  test('that comes late is checked', async () => {
    const late = latch<string>();
    const tools = [spy('t', { timeoutSeconds: 0.01, execute: () => late.opened })];
    const { state, session } = await run(calling(['t']), { tools, guardrails });
    expect(state.requests).toMatchObject([{ kind: 'in_doubt', tool: 't' }]);
    late.open('poison');
    expect((await eventOf(session, 'turn.ended')).data.output).toEqual(BLOCKED);
  });

  test('is cut to size', async () => {
    const { state } = await run(calling(['t']), {
      tools: [spy('t', { execute: () => 'abcdefgh' })],
      guardrails: [{ on: 'result', maxChars: 4, action: 'cut' }],
    });
    expect(state.output).toBe('abc…');
  });

  test('that waits for a person is not fetched again by a fork', async () => {
    const pay = spy('pay');
    const { session } = await run(calling(['pay']), {
      tools: [pay],
      guardrails: [{ on: 'result', pattern: 'ok', action: 'ask' }],
    });
    const fork = await session.fork({ effects: 'live' });
    const { requests } = await fork.settled();
    await fork.answer(requests[0]?.id ?? '', { decision: 'approve', args: { result: 'paid' } });
    expect((await fork.settled()).output).toBe('paid');
    expect(pay.runs).toHaveLength(1);
  });
});

describe('output', () => {
  const guardrails: GuardrailOptions[] = [
    { on: 'output', pattern: 'swordfish' },
    { on: 'output', pattern: 'darn', replace: '****' },
  ];

  test('that is blocked or rewritten is never streamed, read from the log or shown to the model', async () => {
    const { state, send, log, prompts } = await run(['It is swordfish', 'darn', 'Bye'], { guardrails });
    expect(state).toMatchObject(STOPPED);
    expect(state.output ?? undefined).toBeUndefined();
    expect((await send('Why?')).output).toBe('****');
    await send('Bye');
    expect((await log()) + prompts.join()).not.toMatch(/swordfish|darn|model\.delta/);
    expect(prompts.at(-1)).toMatch(/Go.*withheld.*Why.*\*{4}.*Bye/);
  });

  test('is checked when a tool gives it, and at a limit', async () => {
    const direct = spy('t', { returnDirect: true, execute: () => 'swordfish' });
    expect((await run(calling(['t']), { tools: [direct], guardrails })).state).toMatchObject(STOPPED);
    const atLimit = await run([{ tool: 't' }, 'darn'], {
      tools: [spy('t')],
      limits: { steps: 1 },
      atLimit: 'answer',
      guardrails,
    });
    expect(atLimit.state).toMatchObject({ stopReason: 'max_steps', output: '****' });
  });

  test('is checked after a handoff', async () => {
    const other = agent({ name: 'other', model: scriptedModel(() => 'swordfish') });
    const { state } = await run(calling(['transfer_to_other']), { handoffs: [other], guardrails });
    expect(state).toMatchObject(STOPPED);
  });
});

describe('a judge', () => {
  const priced = (reply: string) => ({ id: scriptedModel(() => reply), price: { input: 1000, output: 1000 } });

  test('is costed, and stays out of the transcript and the steps', async () => {
    const guardrails: GuardrailOptions[] = [
      { on: ['input', 'output'], judge: 'Be kind.', model: priced('{"pass":true}') },
    ];
    const { state, prompts, session } = await run(['Hi'], { guardrails });
    expect(state).toMatchObject({ output: 'Hi', usage: { usd: 0.06 } });
    expect(prompts.map((prompt) => JSON.parse(prompt).length)).toEqual([1]);
    expect(await session.steps()).toHaveLength(1);
  });

  test('waits for a budget that cannot pay for it', async () => {
    const model = priced('{"pass":true}');
    const guardrails: GuardrailOptions[] = [{ on: 'input', judge: 'Be kind.', model }];
    const { state, answer } = await run(['Hi'], { guardrails }, { start: { budget: { tokens: 10 } } });
    expect(state.requests).toMatchObject([{ kind: 'budget' }]);
    expect(await answer({ decision: 'deny' })).toMatchObject(STOPPED);
    expect(model.id.calls).toBe(0);
  });

  test.each([
    ['{"reason":"Rude.","pass":false}', 'Rude.'],
    ['Looks fine to me', 'did not reply with a ruling'],
  ])('that replies %s blocks', async (reply, reason) => {
    const { state } = await run(['Hi'], { guardrails: [{ on: 'output', judge: 'Be kind.', model: priced(reply) }] });
    expect(state).toMatchObject({ ...STOPPED, error: { message: expect.stringContaining(reason) } });
  });
});

test('with a crash at any commit, each verdict is logged once, each person is asked once, and the tool runs once', async () => {
  const crashes = await crashAtEveryCommit(() => {
    const pay = spy('pay', { reconcile: () => (pay.runs.length > 0 ? { done: true, result: 'ok' } : { done: false }) });
    const judge = scriptedModel(() => '{"pass":false}');
    const stages = ['input', 'arguments', 'result', 'output'] as const;
    const guardrails: GuardrailOptions[] = [{ on: stages, judge: 'No.', model: judge, action: 'ask' }];
    return {
      agent: agent({ name: 'a', model: scriptedModel(calling(['pay'])), tools: [pay], guardrails }),
      input: 'Go',
      answer: () => ({ decision: 'approve' }),
      async check({ state, session }) {
        const of = async (type: string) => (await eventsOf(session, type)).map(({ data }) => data);
        expect(state).toMatchObject({ status: 'completed', output: 'ok' });
        expect(pay.runs).toHaveLength(1);
        expect((await of('guardrail.completed')).map(({ stage }) => stage)).toEqual(stages);
        expect((await of('request.opened')).map(({ kind }) => kind)).toEqual(stages.map(() => 'approval'));
        // Only a call that the crash itself cut is made again.
        expect((await of('model.completed')).filter(({ purpose }) => purpose === 'guardrail')).toHaveLength(4);
        expect(judge.calls).toBeLessThanOrEqual(4 + (await of('model.failed')).length);
      },
    };
  });
  expect(crashes.length).toBeGreaterThan(20);
});

test('without guardrails or a policy, the log holds nothing of them', async () => {
  const { log } = await run(calling(['t']), { tools: [spy('t')] });
  expect(await log()).toContain('model.delta');
  expect(await log()).not.toMatch(/guardrail|screening|held|call\.started|memo/);
});

test.each([
  [{ patern: 'x' }, 'Did you mean "pattern"'],
  [{ pattern: 'x' }, 'it needs "on"'],
  [{ pattern: '(', on: 'input' }, 'Invalid regular expression'],
  [{ redact: ['emial'] }, 'must be one of secret, email'],
  [{ maxChars: 5, on: 'reply' }, 'must be one of input'],
  [{ maxChars: 5, on: 'input', action: 'warn' }, 'must be one of block, ask, cut'],
])('%j is refused where the agent is defined', (options, message) => {
  const guardrails = JSON.parse(JSON.stringify([options]));
  expect(() => agent({ name: 'a', model: scriptedModel([]), guardrails })).toThrow(message);
});
