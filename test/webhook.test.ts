import { once } from 'node:events';
import { createServer } from 'node:http';
import { agent, askPerson, createRuntime, type Runtime, tool } from 'perdure';
import { scriptedModel } from 'perdure/testing';
import { Webhook } from 'standardwebhooks';
import { expect, onTestFinished, test, vi } from 'vitest';
import { textOf } from './fork/shop.js';
import { eventsOf, openRuntime } from './support/runtime.js';
import { onEachStore, sqliteDb } from './support/stores.js';

const secretOf = (fill: number) => `whsec_${Buffer.alloc(32, fill).toString('base64')}`;
const secret = secretOf(1);

function payer(options = {}) {
  const pay = tool({ name: 'pay', input: { type: 'object' }, approval: true, execute: () => 'paid', ...options });
  const model = scriptedModel([{ tool: 'pay', args: { to: 'Zoë' } }, ({ results }) => String(results)]);
  return agent({ name: 'payer', model, tools: [pay] });
}

/** Answers with each status in turn, and then with the last. 0 drops the connection. */
async function receiver(...statuses: number[]) {
  const posts: { id: unknown; verify(key: string): unknown }[] = [];
  const server = createServer(async (request, response) => {
    const body = await textOf(request.setEncoding('utf8'));
    const status = statuses[posts.length] ?? statuses.at(-1);
    posts.push({
      id: request.headers['webhook-id'],
      verify: (key) => new Webhook(key).verify(body, Object(request.headers)),
    });
    if (status) response.writeHead(status, { location: '/elsewhere' }).end();
    else response.destroy();
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close().closeAllConnections());
  return { url: `http://127.0.0.1:${Object(server.address()).port}/hook`, posts };
}

/** Waits for the notifier of session "s" to stop trying, and gives its output or error code. */
async function outcome(runtime: Runtime) {
  const notifier = runtime.session(String((await runtime.tree('s')).children[0]?.id));
  for await (const { type, data } of notifier.events({ follow: true })) {
    const end = data.output ?? Object(data.error).code;
    if (type === 'turn.ended' && end !== 'will_retry') return end;
  }
}

onEachStore('webhooks', (newDb) => {
  test("a child's request is posted once, signed with each secret", async () => {
    const { url, posts } = await receiver(204);
    const boss = agent({
      name: 'boss',
      model: scriptedModel([{ tool: 'payer', args: { input: 'Go' } }]),
      tools: [payer()],
    });
    const runtime = await openRuntime({
      db: await newDb(),
      agents: [boss],
      webhook: { url, secret: `${secret} ${secretOf(2)}` },
    });
    const { requests } = await (await runtime.tenant('acme').start('boss', 'Go', { id: 's' })).settled();
    expect(posts).toHaveLength(1);
    const data = { ...requests[0], args: { to: 'Zoë' }, tenant: 'acme', rootSessionId: 's' };
    for (const key of [secret, secretOf(2)])
      expect(posts[0]?.verify(key)).toEqual({ type: 'request.opened', timestamp: expect.any(String), data });
    expect(() => posts[0]?.verify(secretOf(3))).toThrow('signature');
    expect(await textOf(runtime.tenant('acme').export())).not.toMatch(/whsec_|127\.0\.0\.1/);
  });

  test.for([
    [[500, 0, 200], 'delivered', 3],
    [[307], 'gave_up', 4],
    [[410], 'gave_up', 1],
  ] as const)(
    'after the answers %j the notice keeps its id, and its retries are bounded',
    async ([statuses, end, count]) => {
      const { url, posts } = await receiver(...statuses);
      const webhook = { url, secret, retrySeconds: [0.01, 0.01, 0.01] };
      const runtime = await openRuntime({ db: await newDb(), agents: [payer()], webhook });
      await (await runtime.start('payer', 'Go', { id: 's' })).settled();
      expect(await outcome(runtime)).toBe(end);
      expect(posts.map(({ id }) => id)).toEqual(Array(count).fill(posts[0]?.id));
    },
  );

  test.for([
    [false, 'delivered', 2],
    [true, 'closed', 1],
  ] as const)(
    'a retry holds up nothing and outlives a restart (answered meanwhile: %s)',
    async ([answered, end, count]) => {
      const { url, posts } = await receiver(503, 200);
      const options = { db: await newDb(), agents: [payer()], webhook: { url, secret, retrySeconds: [3600] } };
      const first = await openRuntime(options);
      const session = await first.start('payer', 'Go', { id: 's' });
      expect((await session.settled()).status).toBe('waiting');
      if (answered) {
        await session.answer('r1', { decision: 'approve' });
        expect((await session.settled()).output).toBe('paid');
      }
      await first.close();

      // The hour passes.
      const { database } = (await openRuntime({ db: options.db })).core.store;
      await database.all('update perdure.inbox set due_at = 1');
      await database.all('update perdure.sessions set due_at = 1 where due_at is not null');
      expect(await outcome(await openRuntime(options))).toBe(end);
      expect(posts).toHaveLength(count);
    },
  );
});

test('the environment can set the webhook, and a bad one is refused without being shown', async () => {
  const { url, posts } = await receiver(200);
  onTestFinished(() => void vi.unstubAllEnvs());
  vi.stubEnv('PERDURE_WEBHOOK_URL', url);
  await expect(createRuntime({ db: sqliteDb() })).rejects.toThrow('PERDURE_WEBHOOK_SECRET');
  await expect(createRuntime({ db: sqliteDb(), webhook: { url: 'nowhere', secret } })).rejects.toThrow(
    /^(?!.*nowhere).*"url"/,
  );
  vi.stubEnv('PERDURE_WEBHOOK_SECRET', secret);
  await (await (await openRuntime({ agents: [payer()] })).start('payer', 'Go')).settled();
  expect(posts[0]?.verify(secret)).toMatchObject({ data: { tool: 'pay' } });
});

onEachStore('answers', (newDb) => {
  async function finish(options: object) {
    const runtime = await openRuntime({ db: await newDb(), ...options });
    const session = await runtime.start('payer', 'Go');
    for await (const { type } of session.events({ follow: true })) if (type === 'turn.ended') break;
    return { session, output: (await session.settled()).output, answers: await eventsOf(session, 'request.answered') };
  }

  test('the log and the model learn who decided, and why', async () => {
    const session = await (await openRuntime({ db: await newDb(), agents: [payer()] })).start('payer', 'Go');
    await session.settled();
    const answer = { decision: 'deny', by: 'finance', reason: 'Over the limit.' } as const;
    await session.answer('r1', answer);
    expect((await session.settled()).output).toMatch(/denied by finance.*Over the limit/);
    expect(await eventsOf(session, 'request.answered')).toMatchObject([{ data: answer }]);
  });

  test('a request expires to its default, and a later answer is refused', async () => {
    const { session, output, answers } = await finish({
      agents: [payer({ approvalExpiry: { seconds: 0.02, decision: 'deny' } })],
    });
    expect(output).toMatch(/denied by expiry/);
    expect(answers).toMatchObject([{ data: { decision: 'deny', by: 'expiry', reason: 'No one answered in time.' } }]);
    await expect(session.answer('r1', { decision: 'approve' })).rejects.toMatchObject({ code: 'conflict' });
  });

  test("the runtime's expiry applies by kind, where a tool has none of its own", async () => {
    const expiry = {
      approval: { seconds: 0.02, decision: 'deny' },
      question: { seconds: 0.02, decision: 'reply', value: 'blue' },
    };
    expect((await finish({ expiry, agents: [payer()] })).output).toMatch(/denied by expiry/);
    const own = payer({ approvalExpiry: { seconds: 0.05, decision: 'approve' } });
    expect((await finish({ expiry, agents: [own] })).output).toBe('paid');
    const model = scriptedModel([
      { tool: 'ask_person', args: { question: 'Which?' } },
      ({ results }) => String(results),
    ]);
    expect((await finish({ expiry, agents: [agent({ name: 'payer', model, tools: [askPerson()] })] })).output).toBe(
      'blue',
    );
    await expect(finish({ expiry: { in_doubt: { seconds: 1, decision: 'retry' } } })).rejects.toThrow('never repeated');
    await expect(finish({ expiry: { approval: { seconds: 1, decision: 'reply' } } })).rejects.toThrow('approve, deny');
  });
});
