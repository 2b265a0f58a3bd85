import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { text } from 'node:stream/consumers';
import type { Answer, Runtime } from 'perdure';
import { createApp } from 'perdure/server';
import { expect, test } from 'vitest';
import { query } from '../support/postgres-server.js';
import { eventOf, eventsOf, openRuntime } from '../support/runtime.js';
import { onEachStore } from '../support/stores.js';
import { API_KEY, agentsOf, NOTE, type Payment, pay, plan } from './agents.js';
import { type Kind, type Recorded, readFixture } from './record.js';

const versions = readdirSync(import.meta.dirname).filter((name) => /^\d+\.\d+\.\d+/.test(name));

const approve: Answer = { decision: 'approve' };
const green: Answer = { decision: 'reply', value: 'Green' };
const done: Answer = { decision: 'done', result: 'seen at the bank' };

/** For each session: the request that it waits on with the answer to give, and the output that must follow. */
const ENDINGS: Record<string, { asks?: [string, Answer]; output: unknown }> = {
  approval: { asks: ['approval', approve], output: 'Version one. Input 1: paid approval' },
  question: { asks: ['question', green], output: 'Version one. Input 1: Green' },
  asleep: { output: ['paid deposit', 'paid balance'] },
  parent: { asks: ['approval', approve], output: 'Lead. Input 1: Version one. Input 1: paid child' },
  queued: { asks: ['question', green], output: 'Version one. Input 3: paid queued-2' },
  trunk: { output: 'Version one. Input 1: paid trunk' },
  fork: { asks: ['approval', approve], output: 'Version one. Input 2: paid fork' },
  'fork-of-fork': { asks: ['approval', approve], output: 'Version one. Input 3: paid fork-of-fork' },
  snapshot: { asks: ['approval', approve], output: 'Version one. Input 2: paid snapshot' },
  workspace: { asks: ['question', green], output: expect.stringContaining(NOTE.content.trim()) },
  'doubt-asked': { asks: ['in_doubt', done], output: 'Version one. Input 1: seen at the bank' },
  'doubt-leased': { asks: ['in_doubt', done], output: 'Version one. Input 1: seen at the bank' },
  // It finds its payment only if its idempotency key is still the same.
  'doubt-reconciled': { output: 'Version one. Input 1: found' },
};
const PAID_BEFORE = [
  'before-approval',
  'deposit',
  'doubt-asked',
  'doubt-leased',
  'doubt-reconciled',
  'task-done',
  'trunk',
];
const PAID_AFTER = [
  'approval',
  'balance',
  'capped',
  'child',
  'fork',
  'fork-of-fork',
  'queued-1',
  'queued-2',
  'snapshot',
  'task-blocked',
];

const references = (payments: Payment[]) => payments.map(({ reference }) => reference).sort();

async function expectHistoryKept(runtime: Runtime, { sessions, heads }: Recorded) {
  for (const [id, { events }] of Object.entries(sessions))
    expect((await eventsOf(runtime.session(id))).slice(0, events.length), id).toEqual(events);
  expect(await runtime.audit.verify({ anchors: heads })).toMatchObject({ ok: true, problems: [] });
}

async function finishSessions(runtime: Runtime) {
  // The id of a message that was accepted by the old release is still used up.
  await runtime.session('queued').send(plan(pay('charge', 'queued-1')), { id: 'queued-1' });
  for (const [id, { asks, output }] of Object.entries(ENDINGS)) {
    const session = runtime.session(id);
    if (asks) {
      const { requests } = await session.settled();
      expect(requests, id).toMatchObject([{ kind: asks[0] }]);
      await session.answer(requests[0].id, asks[1]);
    }
    expect(await session.settled(), id).toMatchObject({ status: 'completed', output });
  }
  await runtime.budgets.set('tight', { tokens: 1_000_000 });
  expect(await runtime.session('capped').settled()).toMatchObject({ status: 'completed' });
}

async function finishBoard(runtime: Runtime, { sessions }: Recorded) {
  const desk = runtime.board('desk');
  const task = await desk.claim({ role: 'printer', worker: 'office' });
  expect(task?.id).toBe('print');
  await desk.finish('print', String(task?.lease.token), { result: 'Printed.' });
  const log = runtime.session('board:desk');
  const printed = await eventOf(log, 'task.ended', sessions[log.id].state.seq);
  await eventOf(log, 'task.ended', printed.seq);
  expect((await desk.finished()).items).toMatchObject(
    ['blocked', 'print', 'done'].map((id) => ({ id, status: 'done' })),
  );
}

async function finishSchedule(runtime: Runtime) {
  const runs = async () => (await runtime.schedules.get('yearly')).runs;
  // The latest of the slots that have passed since, and the run that the old release made.
  await expect
    .poll(async () => (await runs()).slice(-2), { timeout: 30_000 })
    .toMatchObject([{ status: 'completed' }, { status: 'completed' }]);
  expect(new Date((await runs())[0].slot).toISOString()).toMatch(/-01-01T00:00:00/);
}

test('this release has left its stores for later ones: npm run fixtures', () => {
  const { version } = JSON.parse(readFileSync(new URL('../../package.json', import.meta.url), 'utf8'));
  expect(versions).toContain(version);
});

for (const version of versions) {
  onEachStore(`a store that ${version} wrote`, (newDb, kind) => {
    async function copy() {
      const { store, recorded } = readFixture(version, kind as Kind);
      const db = await newDb();
      if (kind === 'sqlite') writeFileSync(db, store);
      else await query(db, store.toString());
      return { db, recorded };
    }

    test('reads back as it was recorded', async () => {
      const { db, recorded } = await copy();
      const runtime = await openRuntime({ db, worker: false });

      await expectHistoryKept(runtime, recorded);
      expect(Object.keys(recorded.sessions)).toEqual(expect.arrayContaining(Object.keys(ENDINGS)));
      for (const [id, { state }] of Object.entries(recorded.sessions))
        expect(await runtime.session(id).state(), id).toMatchObject(state);
      expect(recorded.sessions.asleep.state).toMatchObject({ status: 'waiting', wakeAt: expect.any(Number) });
      expect(recorded.sessions['doubt-asked'].state.requests).toMatchObject([{ kind: 'in_doubt' }]);
      expect(recorded.sessions['doubt-leased'].state).toMatchObject({ status: 'running', requests: [] });

      expect(await runtime.budgets.get('team')).toMatchObject(recorded.budget);
      expect(recorded.budget.spentUsd).toBeGreaterThan(0);
      expect(await runtime.session('trunk').checkpoints()).toMatchObject([{ name: 'paid' }]);
      expect(await runtime.memory('user:1').recall('zurich')).toMatchObject([{ id: 'city', text: 'Lives in Zürich.' }]);
      expect(await runtime.prompts.get('clerk', 'live')).toMatchObject({ version: 1, template: 'Version one.' });
      expect(await runtime.prompts.save('clerk', 'Version two.')).toMatchObject({ version: 2 });
      expect(await text((await runtime.files('workspace')).read(NOTE.path))).toBe(NOTE.content);

      const app = createApp(runtime, { log: { level: 'silent' } });
      const me = (headers = {}) => app.fetch(new Request('http://localhost/v1/me', { headers }));
      expect((await me()).status).toBe(401);
      expect(await (await me({ authorization: `Bearer ${API_KEY}` })).json()).toMatchObject({
        name: 'desk',
        role: 'operator',
      });
    });

    test('finishes all of its work, and repeats no effect', async () => {
      const { db, recorded } = await copy();
      const payments = [...recorded.payments];
      const errors: unknown[] = [];
      const agents = agentsOf({ payments, pay: (payment) => payments.push(payment) });
      const runtime = await openRuntime({ db, agents, onError: (error) => errors.push(error) });

      await finishSessions(runtime);
      await finishBoard(runtime, recorded);
      await finishSchedule(runtime);

      expect(references(recorded.payments)).toEqual(PAID_BEFORE);
      expect(references(payments.slice(recorded.payments.length))).toEqual(PAID_AFTER);
      expect(new Set(payments.map(({ key }) => key)).size).toBe(payments.length);
      expect((await runtime.requests()).items).toEqual([]);
      const budget = await runtime.budgets.get('team');
      expect(budget.spentUsd).toBeGreaterThan(recorded.budget.spentUsd);
      expect(budget.reservedUsd).toBe(0);
      await expectHistoryKept(runtime, recorded);
      expect(errors).toEqual([]);
    });
  });
}
