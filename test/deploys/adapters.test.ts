import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Definition, Session } from 'perdure';
import { fromA2A } from 'perdure/a2a';
import { acpAgent } from 'perdure/acp';
import { geminiAgent } from 'perdure/gemini';
import { describe, expect, test } from 'vitest';
import { officialAgent } from '../a2a/official-agent.js';
import { interactions } from '../gemini/service.js';
import { said, scripted } from '../harness/scripted.js';
import { shops } from '../harness/shops.mjs';
import { eventOf, eventsOf, openRuntime } from '../support/runtime.js';
import { sqliteDb, tempDir } from '../support/stores.js';

const OK = { ok: true, checked: 1, problems: [] };

/** Runs the session until it is parked, then gives it to a new worker that has the same code, after a check. */
async function restarted([definition]: Definition[], input: string) {
  let runs = 0;
  const harness: Definition['harness'] = (services) => {
    const own = definition.harness(services);
    return {
      ...own,
      run: (turn) => {
        runs += 1;
        return own.run(turn);
      },
    };
  };
  const options = { db: sqliteDb(), agents: [{ ...definition, harness }] };
  const first = await openRuntime(options);
  const { requests } = await (await first.start('it', input, { id: 's' })).settled();
  await first.close();
  const before = runs;
  expect(await (await openRuntime({ ...options, worker: false })).check()).toEqual(OK);
  expect([before > 0, runs]).toEqual([true, before]);
  return { session: (await openRuntime(options)).session('s'), request: requests[0] };
}

async function finishesUnheld(session: Session, output: string) {
  expect(await session.settled()).toMatchObject({ status: 'completed', output });
  expect(await eventsOf(session, 'session.held')).toEqual([]);
}

describe.each(Object.keys(shops))('%s', (framework) => {
  /** The model charges, then ships, then says so. While `outage.status` is set, it fails after the charge. */
  async function openShop(options = {}) {
    const outage = { status: 0 };
    const answered: string[] = [];
    const acts: string[] = [];
    const provider = await scripted((request) => {
      const tool = ['charge', 'ship'].find((name) => !said(request).includes(`${name} ok`));
      if (tool === 'ship' && outage.status) return { error: { status: outage.status } };
      answered.push(tool ?? 'end');
      return tool ? { calls: [{ tool, args: { item: 'lamp' } }] } : 'Sold.';
    });
    const act = (tool: string) => acts.push(tool) && `${tool} ok`;
    // A node that may not be repeated is the one that could be put in doubt.
    const strict = framework === 'langgraph' && { repeatable: [] };
    const agents = [shops[framework](provider.url, act, { name: 'it', ...strict, ...options })];
    return { agents, outage, done: () => ({ acts, answered }) };
  }
  const ONCE = { acts: ['charge', 'ship'], answered: ['charge', 'ship', 'end'] };

  test('is not held by a restart with the same code', async () => {
    const { agents, done } = await openShop({ tools: { ship: { approval: true } } });
    const { session, request } = await restarted(agents, 'A lamp.');
    await session.answer(request.id, { decision: 'approve' });
    await finishesUnheld(session, 'Sold.');
    expect(done()).toEqual(ONCE);
  });

  test('is held through an outage, and then finishes with no doubt', async () => {
    const { agents, outage, done } = await openShop();
    outage.status = 503;
    const session = await (await openRuntime({ agents, outageSeconds: 600 })).start('it', 'A lamp.');
    await eventOf(session, 'session.held');
    expect((await session.state()).held?.reason).toBe('unavailable');
    outage.status = 0;
    expect(await session.settled()).toMatchObject({ status: 'completed', output: 'Sold.' });
    expect(await eventsOf(session, 'request.opened')).toEqual([]);
    expect(done()).toEqual(ONCE);
  });

  test('is retried from the model call that failed', async () => {
    const { agents, outage, done } = await openShop({ retry: { attempts: 1 } });
    outage.status = 503;
    const session = await (await openRuntime({ agents })).start('it', 'A lamp.');
    expect((await session.settled()).status).toBe('failed');
    outage.status = 0;
    await session.retry();
    await finishesUnheld(session, 'Sold.');
    expect(await eventsOf(session, 'turn.started')).toHaveLength(1);
    expect(done()).toEqual(ONCE);
  });
});

describe('a restart with the same code does not hold', () => {
  test('a remote A2A agent', async () => {
    const remote = await officialAgent('1.0');
    const agents = [fromA2A(remote.url, { name: 'it', pollSeconds: 0.1 })];
    const { session, request } = await restarted(agents, 'ask');
    await session.answer(request.id, { decision: 'reply', value: 'red' });
    await finishesUnheld(session, 'Did red');
    expect(remote.heard).toHaveLength(2);
  });

  test('an ACP assistant', async () => {
    const cwd = tempDir();
    const args = [join(import.meta.dirname, '../acp/assistant.mjs')];
    const agents = [acpAgent({ name: 'it', command: process.execPath, args, cwd, repeatable: true })];
    const journal = () => readFileSync(join(cwd, 'journal.jsonl'), 'utf8');
    const { session, request } = await restarted(agents, 'edit');
    await session.answer(request.id, { decision: 'approve' });
    await finishesUnheld(session, 'Edited.');
    expect(journal().match(/allow_once/g)).toHaveLength(1);
  });

  test("one of Google's hosted agents", async () => {
    const google = await interactions({ eventIds: true });
    const settings = { name: 'it', agent: 'research', apiKey: 'dummy-key', baseUrl: google.url, pollSeconds: 0.03 };
    const options = { db: sqliteDb(), agents: [geminiAgent(settings)] };
    const first = await openRuntime(options);
    await eventOf(await first.start('it', 'Why?', { id: 's' }), 'wait.started');
    await first.close();
    const asked = google.seen.length;
    expect(await (await openRuntime({ ...options, worker: false })).check()).toEqual(OK);
    expect(google.seen).toHaveLength(asked);
    google.jobs[0].say('Because.');
    google.jobs[0].end();
    await finishesUnheld((await openRuntime(options)).session('s'), 'Because.');
    expect(google.jobs).toHaveLength(1);
  });
});
