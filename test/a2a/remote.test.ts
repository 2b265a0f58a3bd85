import { type Task, TaskState } from '@a2a-js/sdk';
import { ClientFactory, DefaultAgentCardResolver, JsonRpcTransportFactory } from '@a2a-js/sdk/client';
import { fromA2A } from 'perdure/a2a';
import { describe, expect, test } from 'vitest';
import { FILES, PDF, PNG, restarting } from '../outside/restarting.js';
import { eventOf, eventsOf, latch } from '../support/runtime.js';
import { onEachStore } from '../support/stores.js';
import { officialAgent } from './official-agent.js';
import { saying } from './rig.js';

type Remote = Awaited<ReturnType<typeof officialAgent>>;

async function setUp(version: Parameters<typeof officialAgent>[0] = '1.0', db?: string) {
  const remote = await officialAgent(version);
  return { remote, ...restarting(() => fromA2A(remote.url, { name: 'painter', pollSeconds: 0.02 }), db) };
}

/** The messages that were sent, with each random id replaced by its place in the order in which they appeared. */
function sendsTo({ calls }: Remote) {
  const ids: unknown[] = [];
  const numbered = (key: string, value: unknown) => {
    if (!/^(message|task|context)Id$/.test(key)) return value;
    return ids.includes(value) ? ids.indexOf(value) : ids.push(value) - 1;
  };
  const sends = calls.filter(({ params }) => params.message).map(({ method, params }) => ({ method, params }));
  return JSON.parse(JSON.stringify(sends, numbered));
}

test.each(['1.0', '0.3'] as const)('in %s, an agent is sent what the official client sends it', async (version) => {
  const bare = await officialAgent(version);
  const legacyCompat = { enabled: true };
  const client = await new ClientFactory({
    transports: [new JsonRpcTransportFactory({ legacyCompat })],
    cardResolver: new DefaultAgentCardResolver({ legacyCompat }),
  }).createFromUrl(bare.url);
  async function run(content: string | object[], ids: object, until: TaskState) {
    let task = (await client.sendMessage(saying(content, ids, { returnImmediately: true }))) as Task;
    while (task.status?.state !== until) task = await client.getTask({ tenant: '', id: task.id });
    return task;
  }
  const parts = [
    { text: 'these' },
    { raw: PNG, mediaType: 'image/png' },
    { raw: PDF, mediaType: 'application/pdf', filename: 'q 3.pdf' },
    { url: 'https://files.test/cat' },
    { url: 'gs://bucket/dog', mediaType: 'image/png' },
    { raw: btoa('a, b'), mediaType: 'text/csv' },
    { raw: btoa('c d'), mediaType: 'text/plain' },
  ];
  const { id: taskId, contextId, status } = await run('ask', {}, TaskState.TASK_STATE_INPUT_REQUIRED);
  const tasks = [
    await run('red', { taskId, contextId }, TaskState.TASK_STATE_COMPLETED),
    await run(parts, { contextId }, TaskState.TASK_STATE_COMPLETED),
  ];

  const { remote, send, answer, asked } = await setUp(version);
  const more = [
    { type: 'image', data: 'gs://bucket/dog', mediaType: 'image/png' },
    { type: 'file', data: 'a, b', mediaType: 'text/csv' },
    { type: 'file', data: 'data:text/plain,c%20d' },
  ];
  await send('ask');
  const ends = [
    await answer({ decision: 'reply', value: 'red' }),
    await send([{ type: 'text', text: 'these' }, ...FILES, ...more]),
  ];

  expect(sendsTo(remote)).toEqual(sendsTo(bare));
  expect(remote.heard.map(({ text }) => text)).toEqual(bare.heard.map(({ text }) => text));
  expect(asked.map(({ message }) => message)).toEqual([status?.message?.parts[0].content?.value]);
  const textOf = ({ artifacts }: Task) => artifacts[0].parts.map(({ content }) => content?.value).join('');
  expect(ends.map(({ output }) => output)).toEqual(tasks.map(textOf));
  await expect(send([{ type: 'image', data: './cat.png' }])).rejects.toThrow('read it first');
});

test('a card that says 0.2.9 is found under its old name, and its agent is called with the methods of 0.3', async () => {
  const { remote, send } = await setUp('0.2.9');
  expect((await send('red')).output).toBe('Did red');
  expect(new Set(remote.calls.map(({ method }) => method))).toEqual(new Set(['message/send', 'tasks/get']));
});

onEachStore('a task that needs a sign-in', (newDb) => {
  test('is polled through a restart and an outage, and its question goes once the task has gone on', async () => {
    const { remote, send, restart, session, answer } = await setUp('1.0', await newDb());
    const { requests, seq } = await send('sign in, then ask');
    expect(requests).toMatchObject([{ kind: 'question', message: 'Sign in at the desk.' }]);
    await restart();
    const turnedAway = latch();
    remote.wire.busy = () => turnedAway.open() ?? '3600';
    await turnedAway.opened;
    remote.wire.busy = undefined;
    remote.release();
    await eventOf(session(), 'request.opened', seq);
    expect((await session().settled()).requests).toMatchObject([{ message: 'Which colour?' }]);
    expect((await answer({ decision: 'reply', value: 'red' })).output).toBe('Did red');
    expect(remote.heard.map(({ text }) => text)).toEqual(['sign in, then ask', 'red']);
    expect((await eventsOf(session(), 'request.answered')).map(({ data }) => data.by)).toEqual(['painter', undefined]);
  });
});

describe.each(['1.0', '0.3'] as const)('a task in %s that needs a sign-in', (version) => {
  test('completes without an answer', async () => {
    const { remote, send, session } = await setUp(version);
    await send('sign in');
    remote.release();
    expect((await eventOf(session(), 'turn.ended')).data.output).toBe('Did sign in');
    expect([remote.heard.length, (await session().state()).requests]).toEqual([1, []]);
  });

  test("is still sent a person's answer", async () => {
    const { send, answer } = await setUp(version);
    await send({ state: 'AUTH_REQUIRED' });
    expect((await answer({ decision: 'reply', value: 'without it' })).output).toBe('Did without it');
  });
});

describe('artifacts beside a status message', () => {
  const text = (...texts: string[]) => texts.map((text) => ({ text }));
  const image = { raw: PNG, mediaType: 'image/png' };
  const file = { type: 'file', data: PNG, mediaType: 'image/png' };

  test.each([
    [
      'both are the output',
      text('The report.'),
      text('Two pages were missing.'),
      'The report.\nTwo pages were missing.',
    ],
    ['a message that repeats them is given once', text('The ', 'report.'), text('The report.'), 'The report.'],
    ['a file stays a file', [image], text('Drawn.'), [file, { type: 'text', text: 'Drawn.' }]],
    ['data keeps its fields', [{ data: { total: 5 } }], text('Roughly.'), { total: 5, statusMessage: 'Roughly.' }],
  ])('%s', async (_name, artifact, message, expected) => {
    const { send } = await setUp();
    expect((await send({ state: 'COMPLETED', artifacts: [artifact], message })).output).toEqual(expected);
  });

  test.each([
    [['min', 'max'], 'min:\n10\nmax:\n20'],
    [['result', 'result'], '10\n20'],
  ])('texts named %j are told apart if their names differ', async (names, expected) => {
    const { send } = await setUp();
    const task = { state: 'COMPLETED', artifacts: [text('10'), text('20')], names, message: '20' };
    expect((await send(task)).output).toBe(expected);
  });

  test.each(['1.0', '0.2.9'] as const)(
    'in %s, a bare end gives what was said since the last message',
    async (version) => {
      const { send, answer } = await setUp(version);
      expect((await send({ state: 'COMPLETED', working: 'It is 42.' })).output).toBe('It is 42.');
      await send('ask');
      expect((await answer({ decision: 'reply', value: { state: 'COMPLETED' } })).output).toBe('');
    },
  );

  test('are shown with a question, and kept by a task that failed', async () => {
    const { send, answer } = await setUp();
    const { requests } = await send({
      state: 'INPUT_REQUIRED',
      artifacts: [text('A draft.'), [image]],
      message: 'Good?',
    });
    const message = 'Good?\n\nA draft.\n[A file of type image/png]';
    expect(requests).toMatchObject([{ message, args: [{ text: 'A draft.' }, file] }]);
    const { error, output } = await answer({ decision: 'reply', value: 'fail' });
    expect([error?.message, output]).toMatchObject([expect.stringContaining('Out of paint.'), [{}, file]]);
  });
});

describe('a 429', () => {
  test('with a short Retry-After is waited out, for a card, a send and a poll', async () => {
    const { remote, send, session } = await setUp();
    const waits = new Map([
      ['card', '0'],
      ['SendMessage', '1'],
      ['GetTask', '0'],
    ]);
    remote.wire.busy = (method) => {
      const wait = waits.get(method);
      waits.delete(method);
      return wait;
    };
    expect([(await send('red')).output, waits.size, remote.heard.length]).toEqual(['Did red', 0, 1]);
    const troubles = (await eventsOf(session())).filter(({ type, data }) => type === 'session.held' || data.error);
    expect(troubles).toEqual([]);
  });

  test.each([
    ['0', 4],
    ['3600', 1],
  ])('that keeps saying Retry-After: %s counts as an outage after %i tries', async (wait, tries) => {
    const { remote, send } = await setUp();
    let sends = 0;
    remote.wire.busy = (method) => (method === 'SendMessage' && ++sends ? wait : undefined);
    expect([(await send('red')).error?.code, sends]).toEqual(['remote_unreachable', tries]);
  });
});
