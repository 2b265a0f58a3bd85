import { expect, test } from 'vitest';
import { project } from '../support/cli.js';
import { mockProvider } from '../support/provider.js';
import { openRuntime } from '../support/runtime.js';
import { onEachStore } from '../support/stores.js';

const AGENT = `
  import { agent, tool } from 'perdure';
  export const config = { worker: { concurrency: 6 } };
  export default agent({
    name: 'spender',
    model: { id: 'compat/m', price: { input: 1, output: 20 }, maxOutputTokens: 500 },
    tools: [tool({ name: 'more', effect: 'read', execute: () => 'Go on.' })],
    drift: false,
  });`;

/** Fifty sessions that never stop calling the model, on four workers. The provider bills each request that reaches it. */
async function spend(db: string, killAt: readonly number[]) {
  let billMicros = 0;
  const provider = await mockProvider(({ index, body, headers }) => {
    const usage = { input: Math.ceil(JSON.stringify(body).length / 4), output: 450 + (index % 51) };
    billMicros += usage.input + 20 * usage.output;
    // The caller dies with this call in flight and paid for.
    if (killAt.includes(index)) replace(Number(headers.authorization?.split('-').at(-1)));
    return { calls: [{ tool: 'more' }], usage };
  });
  const startWorker = () => {
    const env = { ...provider.env, OPENAI_API_KEY: `dummy-key-${workers.length}`, PERDURE_LEASE_MS: '2000' };
    workers.push(project({ 'agent.mjs': AGENT }, env).start('worker', 'agent.mjs', '--db', db));
  };
  const workers: ReturnType<ReturnType<typeof project>['start']>[] = [];
  const replace = (number: number) => {
    if (!workers[number].child.killed && workers[number].child.kill('SIGKILL')) startWorker();
  };

  const idle = { kind: 'agent', name: 'spender', harness: () => expect.unreachable() };
  const runtime = await openRuntime({ db, agents: [idle], worker: false });
  await runtime.budgets.set('shared', { usd: 1 });
  for (let count = 0; count < 4; count++) startWorker();
  await Promise.all(workers.map(({ shown }) => shown(/spender/)));
  const sessions = await Promise.all(Array.from({ length: 50 }, () => runtime.start(idle, 'Go', { budget: 'shared' })));
  const states = await Promise.all(sessions.map((session) => session.settled()));

  expect(states.map(({ requests }) => requests[0]?.kind)).toEqual(Array(50).fill('budget'));
  const costs = await Promise.all(sessions.map(({ id }) => runtime.cost(id)));
  return {
    billUsd: billMicros / 1e6,
    budget: await runtime.budgets.get('shared'),
    loggedUsd: costs.reduce((sum, { total }) => sum + total.usd, 0),
    estimatedUsd: costs.reduce((sum, { estimatedUsd }) => sum + estimatedUsd, 0),
    callers: new Set(provider.requests.map(({ headers }) => headers.authorization)).size,
    killed: workers.length - 4,
  };
}

onEachStore('fifty sessions in four processes on one dollar', (newDb) => {
  test('use over 90% of it, and no more than it', { timeout: 120_000 }, async () => {
    const { billUsd, budget, callers } = await spend(await newDb(), []);
    expect(callers).toBeGreaterThan(1);
    expect(billUsd).toBeGreaterThan(0.9);
    expect(billUsd).toBeLessThanOrEqual(1);
    expect(budget).toMatchObject({ spentUsd: expect.closeTo(billUsd, 6), reservedUsd: 0 });
  });

  test('are never billed more than it, though workers are killed in mid-call', { timeout: 120_000 }, async () => {
    const { billUsd, budget, killed, loggedUsd, estimatedUsd } = await spend(await newDb(), [5, 30, 55]);
    expect(killed).toBeGreaterThan(1);
    expect(estimatedUsd).toBeGreaterThan(0);
    expect(billUsd).toBeLessThanOrEqual(budget.spentUsd);
    expect(budget.spentUsd).toBeLessThanOrEqual(1);
    expect(budget).toMatchObject({ spentUsd: expect.closeTo(loggedUsd, 6), reservedUsd: 0 });
  });
});
