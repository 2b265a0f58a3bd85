import { LegacyJsonRpcTransport } from '@a2a-js/sdk/compat/v0_3/client';
import { expect, test } from 'vitest';
import { senderOf } from '../../src/features/a2a/wake.js';
import { eventOf, openRuntime } from '../support/runtime.js';
import { echo, openServer } from '../support/server.js';
import { onEachStore, sqliteDb } from '../support/stores.js';
import { interview, officialClient, openReceiver, saying, taskOf } from './rig.js';

const a2a = { pushHosts: ['127.0.0.1'], retrySeconds: [0.05] };

onEachStore('push notifications', (newDb) => {
  test('tell of a question and of the end, with retries, from a worker that came later', async () => {
    const options = { db: await newDb(), agents: [interview], a2a };
    const receiver = await openReceiver([503]);
    const { url, runtime } = await openServer({ ...options, worker: false });
    const client = await officialClient(url);
    const authentication = { scheme: 'Bearer', credentials: 'hook-secret' };
    const taskPushNotificationConfig = { url: receiver.url, token: 'mine', authentication };
    const task = await taskOf(
      client.sendMessage(saying('Hi', {}, { returnImmediately: true, taskPushNotificationConfig })),
    );
    const listed = await client.listTaskPushNotificationConfig({
      tenant: '',
      taskId: task.id,
      pageSize: 0,
      pageToken: '',
    });
    expect(listed.configs).toMatchObject([{ url: receiver.url, authentication: { credentials: '' } }]);

    await openRuntime(options);
    const retried = await receiver.post(1);
    expect(retried.body).toEqual(receiver.posts[0].body);
    expect(retried.body.task).toMatchObject({ id: task.id, status: { state: 'TASK_STATE_INPUT_REQUIRED' } });
    expect(retried.headers).toMatchObject({ authorization: 'Bearer hook-secret', 'x-a2a-notification-token': 'mine' });
    await runtime.session(task.contextId).cancel();
    expect((await receiver.post(2)).body.task.status.state).toBe('TASK_STATE_CANCELED');
  });
});

test('a config made over 0.3 is told in 0.3', async () => {
  const receiver = await openReceiver();
  const { url } = await openServer({ a2a });
  const legacy = new LegacyJsonRpcTransport({ endpoint: `${url}/a2a/echo` });
  await legacy.sendMessage(saying('Hi', {}, { taskPushNotificationConfig: { url: receiver.url } }));
  const expected = { kind: 'task', status: { state: 'completed' }, artifacts: [{ parts: [{ text: 'Hi' }] }] };
  expect((await receiver.post(0)).body).toMatchObject(expected);
});

test('a private address is refused unless allowed: at once if spelt out, and at the send if a name leads to it', async () => {
  const receiver = await openReceiver();
  const { url, runtime } = await openServer({ db: sqliteDb(), agents: [echo] });
  const client = await officialClient(url);
  const pushingTo = (url: string) =>
    taskOf(client.sendMessage(saying('Hi', {}, { taskPushNotificationConfig: { url } })));
  await expect(pushingTo(receiver.url)).rejects.toThrow('special address (loopback)');
  expect((await runtime.sessions()).items).toEqual([]);

  const { contextId } = await pushingTo(receiver.url.replace('127.0.0.1', 'localhost'));
  const context = await runtime.core.store.find('default', contextId);
  const sender = runtime.session(context ? senderOf(context).id : '');
  let ended = await eventOf(sender, 'turn.ended');
  while (!ended.data.error) ended = await eventOf(sender, 'turn.ended', ended.seq);
  expect(ended.data.error).toMatchObject({ message: expect.stringMatching(/special address.*given up/) });
  expect(receiver.posts).toEqual([]);
});
