import { ListTasksRequest, Task, TaskState } from '@a2a-js/sdk';
import { LegacyJsonRpcTransport, parseLegacyAgentCard } from '@a2a-js/sdk/compat/v0_3/client';
import { agent, tool, workflow } from 'perdure';
import { scriptedModel } from 'perdure/testing';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { eventOf, eventsOf, latch, openRuntime } from '../support/runtime.js';
import { billing, echo, openServer } from '../support/server.js';
import { onEachStore, sqliteDb } from '../support/stores.js';
import { interview, officialClient, outputOf, saying, taskOf } from './rig.js';

const rpc = (method: string, params: object) => ({ jsonrpc: '2.0', id: 1, method, params });
const JSON_TYPE = { 'content-type': 'application/json' };
const named = (id: string) => ({ tenant: '', id, metadata: undefined });

onEachStore('an agent served over A2A', (newDb) => {
  test('takes a repeated message once, goes on in its context, and lists its tasks', async () => {
    const { url, runtime } = await openServer({ db: await newDb() });
    const client = await officialClient(url);
    const message = saying('one');
    const [first, copy] = await Promise.all([message, message].map((each) => taskOf(client.sendMessage(each))));
    const { contextId } = first;
    const followUp = saying('two', { contextId });
    const second = await taskOf(client.sendMessage(followUp));
    expect([copy, await client.sendMessage(followUp)]).toEqual([first, second]);
    expect([outputOf(first), outputOf(second), second.contextId]).toEqual(['one', 'two', contextId]);
    expect(await eventsOf(runtime.session(contextId), 'turn.started')).toHaveLength(2);

    await client.sendMessage(saying('elsewhere'));
    const list = (filter: object) => client.listTasks(ListTasksRequest.fromJSON(filter));
    const page = await list({ contextId, pageSize: 1 });
    const rest = await list({ contextId, pageSize: 1, pageToken: page.nextPageToken, includeArtifacts: true });
    expect([page.totalSize, page.tasks[0].id, page.tasks[0].artifacts]).toEqual([2, second.id, []]);
    expect([rest.tasks, rest.nextPageToken]).toEqual([[first], '']);
    expect((await list({ status: 'TASK_STATE_WORKING' })).totalSize).toBe(0);

    await runtime.session(contextId).settled();
    await runtime.remove(contextId);
    await expect(client.getTask(named(first.id))).rejects.toThrow('There is no task');
    const left = await runtime.core.store.database.all("select key from perdure.records where kind like 'a2a%'");
    expect(left).toHaveLength(1);
  });

  test('cancels a task, but not from behind another', async () => {
    const client = await officialClient((await openServer({ db: await newDb(), agents: [interview] })).url);
    const asking = await taskOf(client.sendMessage(saying('Hi')));
    const queued = await taskOf(
      client.sendMessage(saying('Next', { contextId: asking.contextId }, { returnImmediately: true })),
    );
    await expect(client.cancelTask(named(queued.id))).rejects.toThrow('waits behind another');
    expect((await client.cancelTask(named(asking.id))).status?.state).toBe(TaskState.TASK_STATE_CANCELED);
    // The cancel ends the turn first, and drops what waits behind it in a later commit.
    const stateOfQueued = async () => (await client.getTask(named(queued.id))).status?.state;
    await expect.poll(stateOfQueued, { timeout: 30_000 }).toBe(TaskState.TASK_STATE_CANCELED);
    await expect(client.cancelTask(named(asking.id))).rejects.toMatchObject({ reason: 'TASK_NOT_CANCELABLE' });
  });
});

test('a repeated answer does not answer the next question', async () => {
  const client = await officialClient((await openServer({ agents: [interview] })).url);
  const { id: taskId } = await taskOf(client.sendMessage(saying('Hi')));
  const name = saying('Ada', { taskId, messageId: 'name' });
  await client.sendMessage(name);
  const again = await taskOf(client.sendMessage(name));
  expect(again.status?.message?.parts[0].content?.value).toBe('Your town?');
  const done = await taskOf(client.sendMessage(saying('Leeds', { taskId })));
  expect(outputOf(done)).toBe('Ada from Leeds');
  expect(done.history.map(({ parts }) => parts[0].content?.value)).toEqual([
    'Hi',
    'Your name?',
    'Ada',
    'Your town?',
    'Leeds',
  ]);
  expect(done.history[2].messageId).toBe('name');
  await expect(client.sendMessage(saying('More', { taskId }))).rejects.toThrow('The task has ended');
});

test('an approval takes a decision and nothing vaguer, and is logged under the key', async () => {
  const { support, charges } = billing();
  const { url, newKey, runtime } = await openServer({ agents: [support] });
  const client = await officialClient(url, (await newKey('operator', 'default', 'desk')).key);
  const { id: taskId, contextId, status } = await taskOf(client.sendMessage(saying('charge')));
  expect(status?.message?.parts[1].content?.value.requests).toMatchObject([{ kind: 'approval', args: { cents: 5 } }]);
  await expect(client.sendMessage(saying('do not approve', { taskId }))).rejects.toThrow('approve, deny');
  expect(charges).toEqual([]);
  await client.sendMessage(saying([{ data: { decision: 'approve', args: { cents: 3 }, by: 'forged' } }], { taskId }));
  expect(charges).toEqual([{ cents: 3 }]);
  expect((await eventsOf(runtime.session(contextId), 'request.answered'))[0].data.by).toBe('desk');
});

test('with two requests open, an answer must name its own', async () => {
  const both = workflow({ name: 'both', run: (ctx) => Promise.all([ctx.ask('a', 'A?'), ctx.ask('b', 'B?')]) });
  const client = await officialClient((await openServer({ agents: [both] })).url);
  const { id: taskId } = await taskOf(client.sendMessage(saying('Go')));
  await expect(client.sendMessage(saying('x', { taskId }))).rejects.toThrow('Name one of r1, r2');
  await client.sendMessage(saying('r2: second', { taskId }));
  await expect(client.sendMessage(saying('late', { taskId, metadata: { requestId: 'r2' } }))).rejects.toThrow(
    'is not open',
  );
  expect(outputOf(await taskOf(client.sendMessage(saying('first', { taskId }))))).toEqual(['first', 'second']);
});

test('files and data come in as input and go out as artifacts', async () => {
  const client = await officialClient((await openServer()).url);
  const file = { raw: 'AAH/', mediaType: 'application/pdf', filename: 'a.pdf' };
  const link = { url: 'https://files.test/b.png', mediaType: 'image/png' };
  for (const parts of [[{ text: 'Read' }, file, link], [{ data: { count: 2 } }]]) {
    const task = await taskOf(client.sendMessage(saying(parts)));
    expect(Task.toJSON(task)).toMatchObject({ artifacts: [{ parts }] });
  }
  const bare = await client.sendMessage(saying([{ data: { a2a: 'message', content: 'Hello' } }]));
  expect(bare).toMatchObject({ messageId: expect.any(String), parts: [{ content: { value: 'Hello' } }] });
});

test("a stream has the task, then the model's text as it comes, then the output", async () => {
  const words = ['One', ' two'];
  const heard = words.map(() => latch());
  const model = scriptedModel(['One two']);
  // Each word waits until the reader has the one before, so a stream that gathered them up would never end.
  const slowly = new TransformStream({
    async transform(part, controller) {
      if (part.type !== 'text-delta') return controller.enqueue(part);
      for (const [index, delta] of words.entries()) {
        controller.enqueue({ ...part, delta });
        await heard[index].opened;
      }
    },
  });
  const doStream: typeof model.doStream = async (call) => ({
    stream: (await model.doStream(call)).stream.pipeThrough(slowly),
  });
  const options = { db: sqliteDb(), agents: [agent({ name: 'talker', model: { ...model, doStream } })] };
  const client = await officialClient((await openServer({ ...options, worker: false })).url);
  const seen: unknown[] = [];
  for await (const { payload } of client.sendMessageStream(saying('Count'))) {
    if (payload?.$case === 'task') await openRuntime(options);
    if (payload?.$case === 'artifactUpdate') {
      const { artifact, append, lastChunk } = payload.value;
      const text = artifact?.parts[0].content?.value;
      seen.push([text, append, lastChunk]);
      heard[words.indexOf(text)]?.open();
    } else if (payload && 'status' in payload.value) seen.push(TaskState[payload.value.status?.state ?? 0]);
  }
  expect(seen).toEqual([
    'TASK_STATE_SUBMITTED',
    'TASK_STATE_WORKING',
    ['One', false, false],
    [' two', true, false],
    ['One two', false, true],
    'TASK_STATE_COMPLETED',
  ]);
});

test('a reader subscribes again after a restart', async () => {
  const options = { db: sqliteDb(), agents: [interview] };
  const before = await openServer(options);
  const { id: taskId } = await taskOf((await officialClient(before.url)).sendMessage(saying('Hi')));
  await before.server.close({ graceSeconds: 0 });
  await before.runtime.close();

  const client = await officialClient((await openServer(options)).url);
  const answers = ['Ada', 'Leeds'];
  const outputs: unknown[] = [];
  for await (const { payload } of client.resubscribeTask(named(taskId))) {
    if (payload?.$case === 'artifactUpdate') outputs.push(payload.value.artifact?.parts[0].content?.value);
    else if (
      payload &&
      'status' in payload.value &&
      payload.value.status?.state === TaskState.TASK_STATE_INPUT_REQUIRED
    )
      await client.sendMessage(saying(String(answers.shift()), { taskId }));
  }
  expect(outputs).toEqual(['Ada from Leeds']);
});

test('the answer that an agent gives at its limit is the draft of the output while it comes', async () => {
  const model = scriptedModel([{ tool: 'look' }, 'My best guess.']);
  const checked = latch();
  const holdEnd = new TransformStream({
    async transform(part, controller) {
      controller.enqueue(part);
      if (part.type === 'text-delta') await checked.opened;
    },
  });
  const doStream: typeof model.doStream = async (call) => {
    const { stream } = await model.doStream(call);
    return { stream: model.calls === 2 ? stream.pipeThrough(holdEnd) : stream };
  };
  const look = tool({ name: 'look', description: 'Look.', input: z.object({}), effect: 'read', execute: () => 'Fog.' });
  const options = { tools: [look], limits: { steps: 1 }, atLimit: 'answer' } as const;
  const { url, runtime } = await openServer({
    agents: [agent({ name: 'guesser', model: { ...model, doStream }, ...options })],
  });
  const client = await officialClient(url);
  const { id, contextId } = await taskOf(client.sendMessage(saying('Guess', {}, { returnImmediately: true })));
  await eventOf(runtime.session(contextId), 'model.delta');
  const task = await client.getTask(named(id));
  checked.open();
  expect([task.status?.state, outputOf(task)]).toEqual([TaskState.TASK_STATE_WORKING, expect.stringMatching(/^My/)]);
});

test('a 0.3 client reads the card, streams and answers', async () => {
  const { call, url } = await openServer({ agents: [echo, interview] });
  const { body } = await call('GET', '/a2a/interview/.well-known/agent-card.json');
  expect([body.url, parseLegacyAgentCard(body).name]).toEqual([`${url}/a2a/interview`, 'interview']);
  const message = { kind: 'message', messageId: 'm1', role: 'user', parts: [{ kind: 'text', text: 'Hi' }] };
  const { text } = await call('POST', '/a2a/interview', rpc('message/stream', { message }), JSON_TYPE);
  const last = JSON.parse(String(text.trim().split('data: ').at(-1))).result;
  expect(last).toMatchObject({ kind: 'status-update', final: true, status: { state: 'input-required' } });
  const legacy = new LegacyJsonRpcTransport({ endpoint: body.url });
  await legacy.sendMessage(saying('Ada', { taskId: last.taskId }));
  expect(outputOf(await taskOf(legacy.sendMessage(saying('Leeds', { taskId: last.taskId }))))).toBe('Ada from Leeds');
});

test("another tenant's task, and another agent's, is not found by any method", async () => {
  const { url, newKey, runtime } = await openServer({ agents: [interview, echo] });
  const owner = await newKey('operator', 'acme');
  const rival = await newKey('admin', 'rival');
  const { id, contextId } = await taskOf((await officialClient(url, owner.key)).sendMessage(saying('Hi')));
  const session = runtime.tenant('acme').session(contextId);
  const before = await session.settled();
  const message = { messageId: 'm', role: 'ROLE_USER', taskId: id, parts: [{ text: 'Eve' }] };
  const params = { tenant: 'acme', id, taskId: id, message, url: 'https://hooks.test/' };
  const configs = ['Create', 'Get', 'Delete'].map((verb) => `${verb}TaskPushNotificationConfig`);
  const methods = ['GetTask', 'CancelTask', 'SubscribeToTask', 'SendMessage', 'SendStreamingMessage', ...configs];
  for (const [{ call }, path] of [
    [rival, '/a2a/interview'],
    [owner, '/a2a/echo'],
  ] as const) {
    for (const method of [...methods, 'ListTaskPushNotificationConfigs', 'tasks/get', 'tasks/cancel'])
      expect((await call('POST', path, rpc(method, params), JSON_TYPE)).body.error.code, method).toBe(-32001);
    expect((await call('POST', path, rpc('ListTasks', { tenant: 'acme' }), JSON_TYPE)).body.result.totalSize).toBe(0);
  }
  expect(await session.settled()).toEqual(before);
});

test('bad requests get their JSON-RPC errors, and store nothing', async () => {
  const { call, runtime } = await openServer({ limits: { messageBytes: 2000 } });
  await runtime.start('echo', 'Mine', { id: 'taken' });
  const send = (fields: object) =>
    rpc('SendMessage', { message: { messageId: 'm', parts: [{ text: 'Hi' }], ...fields } });
  const cases: [unknown, number, object?][] = [
    ['{', -32700],
    [[], -32600],
    [rpc('Dance', {}), -32601],
    [send({ parts: [] }), -32602],
    [send({ messageId: 'x'.repeat(201) }), -32602],
    [send({ contextId: 'taken' }), -32602],
    [send({ contextId: 'a\u0000b' }), -32602],
    [send({}), -32009, { 'a2a-version': '2.0' }],
    [send({}), -32005, { 'content-type': 'text/plain' }],
  ];
  for (const [body, code, headers] of cases)
    expect(
      (await call('POST', '/a2a/echo', body, { ...JSON_TYPE, ...headers })).body.error.code,
      JSON.stringify(body),
    ).toBe(code);
  expect((await call('POST', '/a2a/echo', send({ parts: [{ text: 'x'.repeat(2000) }] }), JSON_TYPE)).status).toBe(413);
  expect((await call('POST', '/a2a/nobody', send({}), JSON_TYPE)).status).toBe(404);
  expect((await runtime.sessions()).items).toHaveLength(1);
});
